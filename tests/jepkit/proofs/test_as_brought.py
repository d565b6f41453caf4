"""Proofs, keys and heads as people bring them, and what every report must say."""

import gzip
import json
import sys

import pytest

from jep.errors import JepError
from jep.ledger.rules import Rules
from jepkit import audit
from jepkit.exporting import export, export_selection
from jepkit.proofs import bundle
from tests.support.cli import jepkit


def proofs_of(firm, position):
    with firm.prover() as prover:
        return {
            "bundle": (bundle.encode(prover.excerpt([position])), None),
            "proof": (prover.inclusion(position).encode(), position),
            "receipt": (prover.inclusion_receipt(position), position),
        }


def test_a_proof_may_be_compressed_or_piped(firm):
    event = firm.save("7.event", firm.entry(7))
    for kind, (data, position) in proofs_of(firm, 7).items():
        report = firm.verify(gzip.compress(data), position)
        assert (report.kind, report.status) == (kind, "valid")
        given = ["--event", event] if position else []
        assert jepkit("verify", "-", *given, input=data).out.startswith(f"VALID: {kind}")


def test_a_proof_is_never_judged_as_a_file_of_events(firm):
    proof = firm.save("7.json", proofs_of(firm, 7)["bundle"][0])
    assert "is a bundle" in jepkit("append", firm.folder / "new.db", proof, status=2).err


def test_keys_and_heads_may_be_compressed_or_piped(firm):
    keys = firm.save("keys.json.gz", gzip.compress(firm.keys_file.read_bytes()))
    head = firm.ledger.head().note
    run = jepkit("verify", firm.location, "--keys", keys, "--expect", "-", "--json", input=head)
    assert run.json["protections"]["kept_head"]
    assert run.json["ledger"]["trusted_through"] == "--keys"
    keys.write_bytes(keys.read_bytes()[:-9])
    assert "damaged" in jepkit("verify", firm.location, "--keys", keys, status=2).err


def test_a_closed_standard_input_could_not_run(monkeypatch):
    monkeypatch.setattr(sys, "stdin", None)
    with pytest.raises(JepError, match="closed"):
        audit.verify("-")


def test_a_wrapped_event_is_not_called_forged(firm):
    wrapped = json.dumps({"event": json.loads(firm.entry(7))}).encode()
    with pytest.raises(JepError, match="give the event alone"):
        firm.verify(proofs_of(firm, 7)["proof"][0], wrapped)


def test_an_option_without_effect_is_noted(firm):
    export(firm.location, folder := firm.folder / "export")
    for target in firm.location, folder, proofs_of(firm, 7)["bundle"][0]:
        report = firm.verify(target, rules=Rules("0.6", "sorted-json"), did_key=True)
        noted = [note.message.split()[0] for note in report.notes if "UNUSED" in note.code]
        assert (report.status, noted) == ("valid", ["--core", "--canonical", "--did-key"])
    assert firm.verify(firm.location).notes == []


def test_every_report_shows_the_declared_scope(firm):
    firm.recorder.declare_scope(recorded="payments")
    last = firm.work("audited")
    firm.recorder.declare_scope(recorded="nothing")
    export_selection(firm.location, folder := firm.folder / "part", engagement="audited")
    proofs = proofs_of(firm, last)
    for report in firm.verify(folder), firm.verify(proofs["bundle"][0]):
        assert report and report.details["scope"]["recorded"] == ["payments"]
    forged = firm.verify(proofs["bundle"][0].replace(b"payments", b"all"))
    assert (forged.status, forged.details["scope"]) == ("invalid", None)
    for report in firm.verify(*proofs["proof"]), firm.verify(*proofs_of(firm, 7)["bundle"]):
        assert report and "holds no declared scope" in " ".join(report.unproven)
    watched = firm.verify(firm.location, since=firm.ledger.head())
    assert watched.details["scope"]["recorded"] == ["nothing"]
