"""Bundles and selections."""

import json
from base64 import b64encode
from itertools import count

import pytest

import jep
from jep.database import DamagedError
from jep.errors import JepError
from jep.ledger import custody, merkle
from jep.ledger.rules import Rules
from jepkit import audit, importing
from jepkit.evidence import erase
from jepkit.exporting import export_selection
from jepkit.proofs import bundle
from jepkit.proofs.selection import REGISTRY, Selection
from tests.support.proofs import codes
from tests.support.stores import sql

ACME = [3, 4, 5, 6, 7, 14, 15, 16, 17, 18]
_folders = count()


def bundled(firm, position, old=None):
    with firm.prover() as prover:
        return json.loads(bundle.encode(prover.excerpt([position], old)))


def check(firm, document, **options):
    return firm.verify(json.dumps(document, sort_keys=True).encode(), **options)


def positions(listed):
    return [each["position"] for each in listed]


def select(firm, **choice):
    export_selection(firm.location, folder := firm.folder / f"out{next(_folders)}", **choice)
    return folder


def test_every_event_verifies_from_the_first_key_alone(firm, tmp_path, monkeypatch):
    custody.rotate(firm.ledger, "clerk-of-acme")
    firm.anchor()
    custody.rotate_ledger_key(firm.ledger)
    firm.work("acme")
    custody.rotate(firm.ledger, "clerk-of-acme")
    custody.revoke(firm.ledger, "clerk-of-rival")
    erase(
        firm.location,
        digests=[json.loads(firm.entry(9))["ext"]["x-jepkit.evidence.v1"]["items"][0]["digest"]],
    )
    size = firm.work("acme")
    monkeypatch.setenv("JEPKIT_HOME", str(tmp_path / "stranger"))
    for position in range(1, size + 1):
        report = check(firm, bundled(firm, position), tsa_roots=firm.roots)
        assert report, (position, report.findings)
        assert report.details["positions"] == [position]
    assert positions(bundled(firm, 7)["registry"]) == [1, 2, 20]
    assert positions(bundled(firm, size)["registry"]) == [1, 2, 19, 20, 26]
    assert positions(bundled(firm, 9)["registry"]) == [1, 8, 20]
    assert check(firm, bundled(firm, 7), keys=jep.Keys()).status == "indeterminate"


def test_a_pinned_actor_is_followed_through_rotations(firm):
    first = firm.ledger.signer("clerk-of-acme").public
    custody.rotate(firm.ledger, "clerk-of-acme")
    document = bundled(firm, firm.work("acme"))
    assert check(firm, document, keys=jep.Keys.of([*firm.keys, first])).protections["pinned_actors"]
    other = jep.SigningKey.generate(first.kid).public
    assert check(firm, document, keys=jep.Keys.of([*firm.keys, other])).status == "invalid"


def test_an_imported_event_brings_its_rules(firm):
    key = jep.SigningKey.generate("service#1")
    event = jep.sign(jep.judgment("customer", {"claim": "ok"}), key)
    options = audit.Options(keys=jep.Keys.of([key.public]), rules=Rules(any_actor=True))
    size = importing.append(firm.ledger, firm.save("trace", event.json), options=options).size
    document = bundled(firm, size)
    assert "--any-actor" in " ".join(check(firm, document).unproven)
    del document["registry"][-1]
    assert codes(check(firm, document)) == {"ERR_KEY_NOT_BOUND_TO_ACTOR"}


def test_it_takes_the_first_anchor_and_links_it_to_a_later_cosigned_head(firm):
    firm.anchor()
    firm.work("acme")
    firm.anchor()
    firm.work("acme")
    report = check(firm, bundled(firm, 7), tsa_roots=firm.roots, max_anchor_delay=3600)
    assert report
    assert (report.details["ledger"]["size"], report.details["anchored"]) == (18, 18)
    assert check(firm, bundled(firm, 7)).status == "indeterminate"
    witness = firm.cosign()
    report = check(firm, bundled(firm, 7), tsa_roots=firm.roots, witnesses=[witness])
    assert report
    assert (report.details["anchored"], report.details["witnessed"]) == (18, 28)
    assert codes(check(firm, bundled(firm, 28), max_anchor_delay=0)) == {"ERR_ANCHOR_DELAY"}


def test_a_head_that_ends_before_the_event_says_nothing_of_it(firm):
    old = firm.ledger.head()
    firm.anchor()
    witness = firm.cosign()
    document = bundled(firm, firm.work("acme"))
    with firm.prover() as prover:
        links = [b64encode(each).decode() for each in prover.consistency(old).hashes]
    document["heads"] = [head | {"consistency": links} for head in bundled(firm, 7)["heads"]]
    assert "not anchored" in " ".join(check(firm, document, tsa_roots=firm.roots).unproven)
    report = check(firm, document, tsa_roots=firm.roots, witnesses=[witness])
    assert codes(report) == {"ERR_WITNESS_QUORUM"}


def test_expect_needs_a_link_to_the_auditors_head(firm):
    old = firm.ledger.head()
    size = firm.work("acme")
    assert check(firm, bundled(firm, size, old), expect=[old]).protections["kept_head"]
    assert firm.verify(select(firm, engagement="acme", start=old), expect=[old])
    with pytest.raises(JepError, match="--from"):
        check(firm, bundled(firm, size), expect=[old])


def edits(value):
    """Each value that differs from `value` in one place."""
    if isinstance(value, dict):
        yield value | {"approved": True}
        for name, member in value.items():
            yield from (value | {name: edit} for edit in edits(member))
    elif isinstance(value, list):
        for at, member in enumerate(value):
            yield from ([*value[:at], edit, *value[at + 1 :]] for edit in edits(member))
    elif isinstance(value, str):
        yield value[:20] + "AB"[value[20:21] == "A"] + value[21:]
    elif isinstance(value, int):
        yield from (value + 1, value - 1, -value, True, 2**53 - 1)
    yield 0.5


def test_every_edit_of_a_bundle_is_caught(firm):
    firm.anchor()
    firm.work("acme")
    options = {"witnesses": [firm.cosign()], "tsa_roots": firm.roots}
    document = bundled(firm, 7)
    assert check(firm, document, **options)
    [event], [genesis, key] = document["events"], document["registry"]
    changes = [{"events": []}, {"events": [event] * 2}, {"evidence": ["{}"]}]
    changes += [{"registry": each} for each in ([], [genesis], [key], [genesis, key, event])]
    for name in document.keys() - {"bundle"}:
        changes += [{name: edit} for edit in edits(document[name])]
    assert len(changes) > 80
    for change in changes:
        assert not check(firm, document | change, **options), change
    assert not check(firm, document | {"heads": []}, **options).protections["anchors"]
    with pytest.raises(JepError, match="format"):
        check(firm, document | {"bundle": "x-jepkit.bundle.v2"})


def test_a_damaged_anchor_is_not_handed_out(firm):
    firm.anchor()
    sql(str(firm.location), "UPDATE kept_heads SET token = x'3000'")
    with pytest.raises(DamagedError, match="anchor"):
        bundled(firm, 7)


def test_an_engagement_with_nothing_of_any_other(firm):
    firm.anchor()
    witness = firm.cosign()
    folder = select(firm, engagement="acme", evidence="restricted")
    report = firm.verify(folder, tsa_roots=firm.roots, witnesses=[witness])
    assert (report.status, report.kind, report.events) == ("valid", "selection", 10)
    assert "this is a selection" in report.unproven[0]
    assert report.details["evidence"]["withheld"] == 0
    assert list(Selection(folder).entries()) == [(at, firm.entry(at)) for at in ACME]
    assert [at for at, _ in Selection(folder).entries(REGISTRY)] == [1, 2]
    everything = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    assert b"acme-paid" in everything
    secrets = [b"rival", firm.ledger.signer("clerk-of-rival").public_jwk()["x"].encode()]
    for position in range(9, 13):  # 8 and 13 are siblings of chosen leaves
        leaf = merkle.leaf_hash(entry := firm.entry(position))
        secrets += [b64encode(leaf), leaf.hex().encode(), json.loads(entry)["id"].encode()]
    assert [secret for secret in secrets if secret in everything] == []
    access = json.loads(firm.entry(firm.ledger.head().size))["what"]
    assert (access["type"], access["positions"]) == ("jepkit.access", ACME)


def test_no_content_leaves_unasked(firm):
    folder = select(firm, engagement="acme")
    assert not any(b"acme-paid" in p.read_bytes() for p in folder.rglob("*") if p.is_file())


def test_ancestors_and_parents_outside(firm):
    root = firm.recorder.record("a", {"type": "plan"}, engagement="other")
    side = firm.recorder.record("b", {"type": "aside"}, parent=root)
    firm.recorder.record("b", {"type": "unrelated"}, parent=root)
    last = firm.recorder.record("a", {"type": "act"}, after=[side], engagement="new")
    report = firm.verify(folder := select(firm, ancestors=last.hash))
    assert report
    assert [jep.digest(entry) for _, entry in Selection(folder).entries()] == [
        each.hash for each in (root, side, last)
    ]
    report = firm.verify(select(firm, engagement="new"))
    assert (report.status, [note.code for note in report.notes]) == (
        "valid",
        ["ERR_REF_UNRESOLVED"],
    )


def test_long_names_that_begin_alike_are_kept_apart(firm):
    for name in "x" * 170 + "a", "x" * 170 + "b":
        firm.recorder.record("a", {"type": "plan"}, engagement=name)
    assert firm.verify(select(firm, engagement=name)).events == 1


@pytest.mark.parametrize("choice", [{"engagement": "acm"}, {"engagement": "acme", "ancestors": 7}])
def test_no_choice_leaves_no_folder(firm, choice):
    with pytest.raises(JepError):
        export_selection(firm.location, firm.folder / "out", **choice)
    assert not (firm.folder / "out").exists()


def test_every_file_of_a_selection_is_checked_and_may_be_saved_by_an_editor(firm):
    firm.anchor()
    firm.work("rival")
    options = {"witnesses": [firm.cosign()], "tsa_roots": firm.roots}
    folder = select(firm, ancestors=6, evidence="restricted")
    for path in filter(lambda path: path.is_file(), list(folder.rglob("*"))):
        data = path.read_bytes()
        at = data.index(b'"x"') + 8 if path.name == "keys.json" else len(data) // 2
        path.write_bytes(data[:at] + b"AB"[data[at] == ord("A") :][:1] + data[at + 1 :])
        assert firm.verify(folder, **options).status == "invalid", path
        path.unlink()
        assert path.name == "evidence.jsonl" or not firm.verify(folder, **options), path
        saved = b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n") + b"\r\n"
        path.write_bytes(data if path.suffix == ".tsr" else saved)
    assert firm.verify(folder, **options)


def test_an_edited_event_is_named_by_its_position_in_the_ledger(firm):
    events = select(firm, engagement="acme") / "events.jsonl"
    original = events.read_bytes()
    events.write_bytes(original.replace(firm.entry(15), firm.entry(4)))
    assert firm.verify(events.parent).first_bad == 15
    for changed in original + firm.entry(9), original.replace(firm.entry(18), b""):
        events.write_bytes(changed)
        assert firm.verify(events.parent).status == "invalid"


def test_a_selection_cannot_be_relabelled(firm):
    manifest = select(firm, engagement="acme") / "selection.json"
    stated = json.loads(manifest.read_text())
    for chosen in {"engagement": "rival"}, {"engagement": None}, {"ancestors": 9}, {}:
        manifest.write_text(json.dumps(stated | {"chosen": chosen}))
        assert firm.verify(manifest.parent).status == "invalid"
