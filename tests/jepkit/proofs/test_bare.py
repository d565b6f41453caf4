"""Proofs and receipts that come alone."""

import json
from dataclasses import replace

import cbor2
import pytest

import jep
from jep.database import DamagedError
from jep.errors import Fault, JepError
from jep.ledger import Checkpoint, Entry, Ledger, checkpoint, custody, merkle, receipt
from jep.ledger.copying import copy
from jep.ledger.proofs import Inclusion
from tests.support.proofs import Firm, codes
from tests.support.stores import sql


@pytest.fixture(params=["proof", "receipt"])
def prove(request, firm):
    def prove(position):
        with firm.prover() as prover:
            if request.param == "receipt":
                return prover.inclusion_receipt(position)
            return prover.inclusion(position).encode()

    return prove


@pytest.fixture(params=["proof", "receipt"])
def growth(request, firm):
    def growth(old):
        with firm.prover() as prover:
            if request.param == "receipt":
                return prover.consistency_receipt(old)
            return prover.consistency(old).encode()

    return growth


def forked(firm):
    """The head of a history that shares the first entries and has the same size."""
    copy(firm.location, firm.folder / "fork.db")
    with Ledger(firm.folder / "fork.db") as fork:
        fork.signer("one")
        firm.ledger.signer("another")
        return fork.head()


def test_each_event_and_no_other(firm, prove):
    for position in range(1, 19):
        proof = prove(position)
        assert firm.verify(proof, position).status == "valid"
        assert firm.verify(proof, position % 18 + 1).status == "invalid"


def test_an_indented_event_is_the_same_and_an_edited_one_is_not(firm, prove):
    saved = json.dumps(dict(reversed(json.loads(firm.entry(7)).items())), indent=2)
    assert firm.verify(prove(7), b"\xef\xbb\xbf" + saved.replace("\n", "\r\n").encode())
    assert not firm.verify(prove(7), firm.entry(7).replace(b"success", b"failed"))


def test_trust_comes_from_outside_the_proof(firm, prove, tmp_path, monkeypatch):
    proof, nobody = prove(7), jep.Keys()
    assert firm.verify(proof, 7, keys=nobody).details["ledger"]["trusted_through"] == "JEPKIT_HOME"
    [own] = firm.keys
    impostor = jep.Keys.of([jep.SigningKey.generate(own.kid).public])
    assert not firm.verify(proof, 7, keys=impostor)
    revoked = jep.Keys.of([replace(own, revoked=True)])
    assert codes(firm.verify(proof, 7, keys=revoked)) == {"ERR_KEY_REVOKED"}
    monkeypatch.setenv("JEPKIT_HOME", str(tmp_path / "stranger"))
    assert firm.verify(proof, 7)
    report = firm.verify(proof, 7, keys=nobody)
    assert (report.status, report.proven) == ("indeterminate", [])


def test_after_a_rotation_only_the_newest_key_is_conclusive(firm, prove):
    firm.cosign()
    before = prove(7)
    custody.rotate_ledger_key(firm.ledger)
    both = jep.Keys.of(each.key for each in firm.registry().succession)
    assert codes(firm.verify(prove(7), 7)) == {"ERR_KEY_UNRESOLVED"}
    assert firm.verify(prove(7), 7, keys=both)
    assert codes(firm.verify(before, 7, keys=both)) == {"ERR_LEDGER_KEY_SUPERSEDED"}


def test_the_actor_is_checked_only_if_pinned(firm, prove):
    report = firm.verify(prove(7), 7)
    assert report.checks["cryptographic"] == "not_checked"
    assert "who signed it" in " ".join(report.unproven)
    everyone = jep.Keys.of(firm.registry().signers())
    assert firm.verify(prove(7), 7, keys=everyone).checks["actor_binding"] == "pass"
    for kid in "clerk-of-acme#1", "clerk-of-acme#other":
        wrong = jep.Keys.of([*firm.keys, jep.SigningKey.generate(kid).public])
        assert not firm.verify(prove(7), 7, keys=wrong)


def test_expect_applies_or_is_refused(firm, prove):
    earlier, fork = firm.ledger.head(), forked(firm)
    assert firm.verify(prove(7), 7, expect=[firm.ledger.head()]).protections["kept_head"]
    for other in fork, replace(earlier, origin="another"):
        assert codes(firm.verify(prove(7), 7, expect=[other])) == {"ERR_HEAD_MISMATCH"}
    with pytest.raises(JepError, match="--expect cannot be checked"):
        firm.verify(prove(7), 7, expect=[earlier])


def test_what_cannot_be_checked_is_refused(firm, prove):
    head = firm.ledger.head()
    for options in (
        {"tsa_roots": [object()]},
        {"max_anchor_delay": 0},
        {"since": head},
        {"expect": [head], "exact": True},
        {"approvers": jep.Keys()},
        {"evidence": ["x"]},
    ):
        with pytest.raises(JepError, match="cannot be checked on this"):
            firm.verify(prove(7), 7, **options)
    with pytest.raises(JepError, match="--event"):
        firm.verify(prove(7))
    with pytest.raises(JepError, match="--event cannot"):
        firm.verify(firm.location, 7)


def test_a_cut_proof_is_invalid(firm, prove):
    assert firm.verify(prove(7)[:-20], 7).status == "invalid"


def test_a_receipt_never_claims_a_position_on_its_own(firm):
    with firm.prover() as prover:
        protected, header, _, signature = cbor2.loads(prover.inclusion_receipt(18)).value
    _, _, hashes = cbor2.loads(header[396][-1][0])
    moved = {396: {-1: [cbor2.dumps([4, 3, hashes])]}}
    edited = cbor2.dumps(cbor2.CBORTag(18, [protected, moved, None, signature]))
    report = firm.verify(edited, 18)
    assert report
    assert "position" not in " ".join(report.proven)
    assert "neither size nor index" in " ".join(report.unproven)
    with pytest.raises(JepError, match="--witness cannot"):
        firm.verify(edited, 18, witnesses=[firm.cosign()])


def test_only_a_receipt_needs_the_private_key(firm, tmp_path, monkeypatch):
    monkeypatch.setenv("JEPKIT_HOME", str(tmp_path / "stranger"))
    with firm.prover() as prover:
        assert firm.verify(prover.inclusion(7).encode(), 7)
        with pytest.raises(JepError, match="private key"):
            prover.inclusion_receipt(7)


def test_growth(firm, growth):
    old = firm.ledger.head()
    assert firm.verify(growth(old), expect=[old])
    fork = forked(firm)
    shown = firm.ledger.head()
    firm.work("acme")
    assert firm.verify(growth(old), expect=[old, firm.ledger.head()])
    assert codes(firm.verify(growth(shown), expect=[fork])) == {"ERR_HEAD_MISMATCH"}
    with pytest.raises(Fault, match="does not begin with that head"):
        growth(fork)
    for kept in [], [shown]:
        with pytest.raises(JepError, match="give that with --expect"):
            firm.verify(growth(old), expect=kept)


def test_a_head_signed_anew_with_another_key_is_not_believed(firm):
    with firm.prover() as prover:
        proof = prover.inclusion(7)
    head, key = proof.head, jep.SigningKey.generate("thief")
    forged = Checkpoint.parse(checkpoint.sign(head.origin, head.size, head.root, key))
    assert not firm.verify(Inclusion(6, proof.hashes, forged).encode(), 7)


@pytest.mark.parametrize(
    "edit",
    [
        "SET event = (SELECT event FROM entries WHERE position = 6) WHERE position = 7",
        "SET event = x'7b' WHERE position = 7",
        "SET hashes = zeroblob(128) WHERE position = 8",
    ],
)
def test_nothing_is_proven_of_a_damaged_ledger(firm, prove, edit):
    sql(str(firm.location), f"UPDATE entries {edit}")
    with pytest.raises(DamagedError):
        prove(7)


def test_nothing_is_proven_of_a_forged_event_under_a_good_head(firm, prove):
    forged = firm.entry(7).replace(b"success", b"failed")
    position = firm.ledger.append([Entry(forged, firm.ledger.signer("clerk-of-acme").public)])
    with pytest.raises(DamagedError, match="not valid"):
        prove(position)


def test_the_head_is_flushed_before_it_is_handed_out(firm, prove, monkeypatch):
    flushed = []
    monkeypatch.setattr("jep.sqlite.SQLite.flush", lambda store: flushed.append(store.name))
    prove(7)
    assert flushed == [str(firm.location)]


def test_on_each_store(tmp_path, location):
    firm = Firm(tmp_path, location)
    with firm.recorder:
        firm.work("acme")
    with firm.prover() as prover:
        assert firm.verify(prover.inclusion(5).encode(), 5)


def test_a_pinned_actor_cannot_pose_as_a_ledger(firm):
    key, leaf = firm.ledger.signer("clerk-of-acme"), merkle.leaf_hash(b"{}")
    head = Checkpoint.parse(checkpoint.sign("clerk-of-acme", 1, leaf, key))
    keys = jep.Keys.of([*firm.keys, key.public])
    for proof in Inclusion(0, [], head).encode(), receipt.sign(-1, (1, 0), [], leaf, key):
        assert codes(firm.verify(proof, b"{}", keys=keys)) == {"ERR_KEY_UNRESOLVED"}
