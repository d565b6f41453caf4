"""Evidence files as people bring them."""

import gzip
import json

import pytest

import hjs
import jep
from jepkit import JepError, Options, Recorder, export, review
from jepkit import verify as verify_ledger
from tests.support.chains import KEYS, signed
from tests.support.reviewing import ask
from tests.support.traces import found, verify, write_trace

ASKED = jep.digest(b"asked")
TEXT = gzip.compress(b'{"rows": []}')


def with_file(tmp_path, name, data, digest=ASKED):
    (tmp_path / name).write_bytes(data)
    call = signed("call", ext={hjs.EVIDENCE_REFS: {"input_digest": digest}})
    return verify(write_trace(tmp_path / "trace", call), evidence=[tmp_path / name])


@pytest.mark.parametrize(
    ("text", "expected"), [("asked", []), ("edited", [(1, "DIGEST_MISMATCH")])]
)
def test_compressed_json_is_unpacked(tmp_path, text, expected):
    packed = gzip.compress(json.dumps({ASKED: text}).encode())
    assert found(with_file(tmp_path, "e.json.gz", packed)) == expected


@pytest.mark.parametrize("name", ["e.json", "e.json.gz", "e.txt"])
@pytest.mark.parametrize(("text", "state"), [("asked", "at hand"), ("edited", "altered")])
def test_show_reads_what_verify_reads(tmp_path, name, text, state):
    data = json.dumps({ASKED: text}).encode()
    report = with_file(tmp_path, name, gzip.compress(data) if name.endswith("gz") else data)
    options = Options(keys=KEYS, evidence=[tmp_path / name])
    shown = ask(tmp_path / "trace", review.show, 1, options=options)
    assert (shown["status"], shown["evidence"][0]["state"]) == (report.status, state)


@pytest.mark.parametrize("name", ["rows.json.gz", "rows.tar.gz"])
def test_an_event_may_sign_the_archive_itself(tmp_path, name):
    report = with_file(tmp_path, name, TEXT, jep.digest(TEXT))
    assert report and report.details["evidence"]["matched"] == 1


def test_a_damaged_archive_is_not_called_a_forgery(tmp_path):
    with pytest.raises(JepError, match=r"e\.json\.gz is compressed and damaged"):
        with_file(tmp_path, "e.json.gz", TEXT[:-9])


def test_the_evidence_of_an_export_may_be_compressed(tmp_path):
    ledger, packed = tmp_path / "audit.db", tmp_path / "evidence.jsonl.gz"
    with Recorder(ledger) as recorder:
        recorder.trace(agent="clerk")(lambda order: "paid")("A-17")
    items = export(ledger, tmp_path / "full", evidence="restricted").evidence
    export(ledger, tmp_path / "bare")
    packed.write_bytes(gzip.compress((tmp_path / "full/evidence.jsonl").read_bytes()))
    report = verify_ledger(tmp_path / "bare", options=Options(evidence=[packed]))
    assert report and report.details["evidence"]["matched"] == items == 2
