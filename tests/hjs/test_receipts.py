import json
from types import SimpleNamespace

import pytest
from nacl.signing import SigningKey

import hjs
import jep
from tests.support.chains import KEY, KEYS, NOWHERE, OTHER_KEY, draft, sheet_examples, signed


@pytest.fixture
def given(shared):
    """The published examples, which all concern one event."""
    record, ext, manifest, receipt, bundle = sheet_examples(shared / "spec/hjs.md")[:5]
    event = jep.Event(jep.canonicalize(bundle["jep_event"]))
    return SimpleNamespace(
        record=record, ext=ext, manifest=manifest, receipt=receipt, bundle=bundle, event=event
    )


def verdict(result):
    assert bool(result) == result.to_dict()["valid"] == (result.status == "valid")
    return " ".join([result.status, *(error.code for error in result.errors)])


def test_the_published_check_value():
    record = hjs.behavior_record("did:example:agent-minimal", "decision", created_at=1743398400)
    value = "ff438b247159ad77180afef645c6f3bc307cd4fd6aab5797ae9237c02878158b"
    assert hjs.record_digest(record) == f"sha256:{value}"
    assert hjs.record_digest(record | {"unknown": None}) != hjs.record_digest(record)


@pytest.mark.parametrize(
    "edit",
    [
        {"hjs_record": 1},
        {"record_type": "hjs-behavior-record"},
        {"agent": {"id": ""}},
        {"action": "decision"},
        {"evidence": []},
        {"event_hash": None},
        {"jep_event_hash": NOWHERE},
    ],
)
def test_a_malformed_record(given, edit):
    result = hjs.validate_record(given.event, given.record | edit)
    assert verdict(result) == "invalid HJS_ERR_RECORD_SCHEMA"


def test_binding_is_as_published_and_may_be_critical(given):
    unsigned = hjs.bind_record(draft("1"), given.record, critical=True)
    assert (unsigned["ext"], unsigned["ext_crit"]) == (given.ext, [hjs.RECEIPT])
    assert jep.validate(jep.sign(unsigned, KEY), KEYS, extensions=hjs.HANDLERS)


def test_a_record_edited_withheld_or_unbound(given):
    event, record = given.event, given.record
    assert hjs.validate_record(event, record).scopes == ["record_structure", "record_binding"]
    for arguments, expected in [
        ((event, record | {"created_at": 0}), "invalid ERR_DIGEST_MISMATCH"),
        ((event, None), "indeterminate ERR_REF_UNRESOLVED"),
        ((signed("1"), record), "invalid ERR_EXTENSION_SCHEMA_INVALID"),
        ((signed("1", what=NOWHERE, ext=given.ext), record), "invalid ERR_DIGEST_MISMATCH"),
    ]:
        assert verdict(hjs.validate_record(*arguments)) == expected


def test_a_records_evidence(given):
    def check(evidence):
        return hjs.validate_record(given.event, given.record, evidence)

    digest = given.record["evidence"]["inputs"][0]["digest"]
    assert "evidence_binding" in check({digest: "hi"}).scopes
    assert verdict(check({digest: b"ho"})) == "invalid ERR_DIGEST_MISMATCH"
    assert verdict(check({})) == "indeterminate ERR_REF_UNRESOLVED"


def test_the_published_manifest(given):
    event, digest = given.event, hjs.record_digest(given.record)
    uris = {event.hash: "https://depot.example/e2", digest: "https://depot.example/r1"}
    built = hjs.manifest(event, [event], records=[given.record], uris=uris, created_at=1790000002)
    assert built == given.manifest
    for record, expected in [
        (given.record, "valid"),
        (json.dumps(given.record, indent=2), "valid"),
        (given.record | {"more": 1}, "invalid ERR_DIGEST_MISMATCH"),
        (b"{", "invalid ERR_DIGEST_MISMATCH"),
    ]:
        assert (
            verdict(hjs.validate_manifest(built, {event.hash: event, digest: record})) == expected
        )
    withheld = hjs.validate_manifest(built, {event.hash: event})
    assert (withheld.status, withheld.scopes) == ("indeterminate", ["manifest_structure"])


def test_a_manifests_evidence():
    event, digest = signed("1"), jep.digest(b"hi")
    built, material = hjs.manifest(event, evidence=[digest]), {event.hash: event, digest: b"hi"}
    assert hjs.validate_manifest(built, material)
    built["evidence"] += [{"digest": "md5:00"}, "some other shape"]
    expected = "indeterminate ERR_HASH_ALG_UNSUPPORTED ERR_REF_UNRESOLVED"
    assert verdict(hjs.validate_manifest(built, material)) == expected
    with pytest.raises(jep.Fault, match="by digest"):
        hjs.manifest(event, evidence=["hi"])


@pytest.mark.parametrize(
    "edit",
    [{"profile": "x"}, {"root_event": NOWHERE}, {"events": []}, {"records": [1]}, {"evidence": 1}],
)
def test_a_malformed_manifest(given, edit):
    result = hjs.validate_manifest(given.manifest | edit, {})
    assert verdict(result) == "invalid HJS_ERR_MANIFEST_SCHEMA"


def test_the_published_receipt_and_bundle(given):
    assert hjs.validate_receipt(given.receipt).scopes == ["receipt_structure"]
    report = hjs.validate_bundle(given.bundle).to_dict()
    assert report["scopes"] == ["receipt_structure", "event_hash_binding"]
    assert (report["jep_event_hash"], report["signature_verified"]) == (given.event.hash, False)
    assert hjs.bundle(given.event, given.bundle["archive_receipt"]) == given.bundle
    key = jep.PublicKey("k", bytes(SigningKey(bytes(32)).verify_key))
    keys = jep.Keys({"k": key.jwk()})
    assert hjs.validate_event(given.bundle["jep_event"], keys).signature_verified


@pytest.mark.parametrize(
    ("edit", "code"),
    [
        ({"more": float("nan")}, "RECEIPT_INPUT"),
        ({"profile": "jep-profile:hjs-archive:1"}, "RECEIPT_SCHEMA"),
        ({"archive_actor": None}, "RECEIPT_SCHEMA"),
        ({"jep_event_hash": NOWHERE.upper()}, "RECEIPT_SCHEMA"),
        ({"receipt_time": True}, "RECEIPT_SCHEMA"),
        ({"redaction_manifest": {"mode": "none"}}, "RECEIPT_SCHEMA"),
        ({"selective_disclosure_manifest": []}, "RECEIPT_SCHEMA"),
        ({"archive_actor": " "}, "RECEIPT_INPUT"),
        ({"jep_event_hash": "sha256:00"}, "RECEIPT_INPUT"),
        ({"jep_event_hash": "md5:00"}, "RECEIPT_INPUT"),
        ({"archive_time": -1}, "RECEIPT_INPUT"),
        ({"jep_event_hash": NOWHERE}, "EVENT_HASH_MISMATCH"),
    ],
)
def test_receipt_codes(given, edit, code):
    result = hjs.validate_receipt(given.receipt | edit, given.event)
    assert (verdict(result), list(result.scopes)) == (f"invalid HJS_ERR_{code}", [])


def test_a_receipt_is_for_exact_bytes():
    event, resigned = signed("1"), signed("1", key=OTHER_KEY)
    receipt = hjs.archive_receipt(event, "depot", retention_policy="7y")
    bundle = hjs.bundle(event, receipt)
    assert hjs.validate_bundle(bundle)
    (error,) = hjs.validate_bundle(bundle | {"jep_event": resigned.fields}).to_dict()["errors"]
    assert (error["code"], error["expected"]) == ("HJS_ERR_EVENT_HASH_MISMATCH", resigned.hash)
    for broken in bundle | {"jep_event": None}, bundle | {"type": "x"}, []:
        assert verdict(hjs.validate_bundle(broken)) == "invalid HJS_ERR_BUNDLE_SCHEMA"
    assert verdict(hjs.validate_receipt(receipt, [])) == "invalid HJS_ERR_RECEIPT_INPUT"
    with pytest.raises(jep.Fault):
        hjs.bundle(resigned, receipt)


def test_an_archives_check_of_an_event():
    event = signed("1")
    assert hjs.validate_event(event, KEYS, signature=event.fields["sig"])
    for result, expected in [
        (hjs.validate_event([], KEYS), "HJS_ERR_INPUT"),
        (hjs.validate_event(event, KEYS, signature="x"), "HJS_ERR_SIGNATURE_MISMATCH"),
        (hjs.validate_event(event.fields | {"when": 2}, KEYS), "ERR_SIGNATURE_INVALID"),
    ]:
        assert (verdict(result), result.signature_verified) == (f"invalid {expected}", False)
