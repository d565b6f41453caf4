import json
import re

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

import hjs
import jac
import jep
from tests.support.chains import KEY, KEYS, NOWHERE, draft, sheet_examples, signed, trace_events


def test_the_published_example(shared):
    digests = {"input": hjs.input_digest([7]), "output": hjs.output_digest("bay-4")}
    event = hjs.attach_evidence(draft("1"), **digests)
    assert event["ext"] == sheet_examples(shared / "spec/hjs.md")[5]
    assert hjs.read_evidence(event) == digests


def test_digests_agree_with_agent_blackbox(shared):
    folder = shared / "traces/agent-blackbox-0.3.0a4"
    events = trace_events(folder / "events.jsonl")
    evidence = json.loads((folder / "evidence.json").read_bytes())
    listed = {digest for event in events for _, digest in hjs.digests(event.fields)}
    assert listed == {hjs.output_digest(text) for text in evidence.values()}
    assert hjs.digests(events[3].fields) == [
        ("input", hjs.input_digest(("test_sorter",), {})),
        ("error", hjs.error_digest(TypeError("cannot compare month 'May' with month 3"))),
    ]
    assert hjs.output_digest({"steps": ["read catalogue", "write sorter", "run tests"]}) in listed
    assert hjs.output_digest(None) == hjs.output_digest(b"null")


def test_every_kind_of_digest_is_listed_once():
    record, (a, b) = hjs.behavior_record("a", "decision"), map(jep.digest, [b"a", b"b"])
    digest = hjs.record_digest(record)
    event = draft(
        "1", what=digest, ext={"x-jepkit.evidence.v1": {"items": [{"name": "n", "digest": a}]}}
    )
    jac.attach_digest(hjs.bind_record(event, record), b, kind="hjs-behavior-record")
    assert hjs.digests(event) == [("n", a), ("record", digest), ("parent record", b)]
    assert hjs.digests(draft("1", what=NOWHERE)) == [("what", NOWHERE)]
    assert hjs.digests(draft("1")) == []


def test_a_value_given_in_place_of_its_digest_is_refused_and_not_echoed():
    with pytest.raises(jep.Fault) as caught:
        hjs.attach_evidence(draft("1"), input="hunter2")
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("name", "body"),
    [
        (hjs.EVIDENCE_REFS, {"output_digest": "sha256:00"}),
        (hjs.RECEIPT, {"profile": "HJS-Core-1", "record_type": "r", "record_digest": "x"}),
        (hjs.RECEIPT, {"profile": "other", "record_type": "r", "record_digest": NOWHERE}),
        (hjs.PRIVACY, {"mode": "secret"}),
        (hjs.PRIVACY, {"mode": "plaintext", "rotation_requested": 1}),
        (hjs.RETENTION, {"expires_at": "soon"}),
        (hjs.RETENTION, {"expires_at": 1, "metadata_only": "yes"}),
    ],
)
def test_handlers_refuse(name, body):
    result = jep.validate(signed("1", ext={name: body}), KEYS, extensions=hjs.HANDLERS)
    assert [error.code for error in result.errors] == ["ERR_EXTENSION_SCHEMA_INVALID"]


def test_intent_extensions_are_the_published_ones(shared):
    event = hjs.attach_privacy(draft("1"), "digest_only")
    hjs.attach_retention(event, 1790086400, metadata_only=True)
    assert event["ext"] == sheet_examples(shared / "spec/hjs.md")[6]


def test_privacy_modes():
    assert hjs.private_who("ann", "plaintext") == "ann"
    assert hjs.private_who("ann", "digest_only", salt="s") == jep.digest(b"ann:s")
    first, second = (hjs.private_who("ann", "ephemeral_did") for _ in range(2))
    assert first != second and re.fullmatch("did:hjs:tmp:[0-9a-f]{32}", first)
    key = jep.PublicKey.from_jwk(KEY.public_jwk(), "k")
    public = Ed25519PublicKey.from_public_bytes(key.raw)
    der = public.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
    for given in key, KEY.public_jwk():
        assert hjs.private_who("ann", "pubkey_hash", key=given) == jep.digest(der)


@pytest.mark.parametrize("mode", ["digest_only", "pubkey_hash", "private"])
def test_privacy_never_falls_back_to_the_identity(mode):
    with pytest.raises(ValueError, match=mode):
        hjs.private_who("ann", mode)
