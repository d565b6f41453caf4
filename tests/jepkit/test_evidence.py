import hashlib
import json
import sqlite3
from contextlib import closing

import pytest

from jep.ledger import read
from jepkit import Recorder
from tests.support.cli import jepkit


@pytest.fixture
def ledger(tmp_path):
    path = tmp_path / "audit.db"
    with Recorder(path) as recorder:

        @recorder.trace(agent="clerk", side_effect="read_only")
        def look_up(name):
            return f"file of {name}" + "." * 6000  # spills into overflow pages

        for name, labels in {
            "ada": {"classification": "public"},
            "ben": {"classification": "restricted"},
            "cy": {"retention": "0s"},
            "di": {"retention": "1d", "capture": "digest"},
        }.items():
            with recorder.context(subject=name, **labels):
                look_up(name)
        with recorder.decision("clerk") as decision:
            decision.read(b"the letter", source="post")
    return path


def ciphertexts(path):
    with read(path) as view:
        return {(position, slot): data for position, slot, data in view.evidence(1, view.size)}


def exported(ledger, folder, *options):
    jepkit("export", ledger, folder, "--with-evidence", *options)
    return (folder / "evidence.jsonl").read_text()


def last_what(ledger):
    with read(ledger) as view:
        return json.loads(view.entry(view.size))["what"]


def test_an_export_has_no_content_unless_asked(ledger, tmp_path):
    jepkit("export", ledger, tmp_path / "out")
    assert not any(b"file of" in part.read_bytes() for part in (tmp_path / "out").iterdir())
    assert last_what(ledger)["type"] != "jepkit.access"


def test_exported_evidence_matches_digests_and_the_reading_is_recorded(ledger, tmp_path):
    lines = exported(ledger, tmp_path / "out").splitlines()
    events = (tmp_path / "out/events.jsonl").read_text()
    assert all(hashlib.sha256(line.encode()).hexdigest() in events for line in lines)
    assert "file of ben" in "".join(lines) and "file of di" not in "".join(lines)
    assert json.loads(events.splitlines()[-1])["what"]["type"] == "jepkit.access"
    assert jepkit("verify", tmp_path / "out", "--json").json["evidence"]["matched"] == len(lines)


def test_classification_limits_an_export(ledger, tmp_path):
    text = exported(ledger, tmp_path / "out", "--classification", "internal")
    assert "file of ada" in text and "ben" not in text and "cy" not in text
    assert last_what(ledger)["classification"] == "internal"
    jepkit("verify", tmp_path / "out")


def test_evidence_needs_the_keys(ledger, tmp_path):
    run = jepkit(
        "export", ledger, tmp_path / "out", "--with-evidence", status=2, home=tmp_path / "x"
    )
    assert "private key" in run.err and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("options", "gone"),
    [
        (["--subject", "ben"], "file of ben"),
        (["--expired"], "file of cy"),
        (["--digest", hashlib.sha256(b"the letter").hexdigest()], "the letter"),
    ],
)
def test_erasure_removes_the_bytes_while_a_writer_is_open(ledger, tmp_path, options, gone):
    before = ciphertexts(ledger)
    with Recorder(ledger):
        run = jepkit("erase", ledger, *options)
        on_disk = b"".join(
            part.read_bytes() for part in tmp_path.glob("audit.db*") if "shm" not in part.name
        )
    erased = [before[place] for place in before.keys() - ciphertexts(ledger).keys()]
    assert len(erased) == 2 and "Backups" in run.out
    pieces = [data[start : start + 24] for data in erased for start in range(0, len(data) - 24, 24)]
    assert not any(piece in on_disk for piece in pieces)
    assert "ben" not in json.dumps(last_what(ledger))
    jepkit("verify", ledger)
    text = exported(ledger, tmp_path / "out")
    assert gone not in text and "file of ada" in text
    jepkit("verify", tmp_path / "out")


def test_one_item_is_erased_by_its_digest(ledger, tmp_path):
    line = exported(ledger, tmp_path / "out").splitlines()[0]
    digest = "sha256:" + hashlib.sha256(line.encode()).hexdigest()
    assert jepkit("erase", ledger, "--digest", digest, "--json").json["erased"] == 1
    assert jepkit("erase", ledger, "--digest", digest, "--json").json["erased"] == 0
    jepkit("verify", ledger)


def test_an_edited_expiry_does_not_get_evidence_erased(ledger):
    before = ciphertexts(ledger)
    with closing(sqlite3.connect(ledger)) as db, db:
        db.execute(
            """UPDATE entries SET event = replace(event, '"expires_at":1', '"expires_at":')"""
        )
    jepkit("erase", ledger, "--expired", status=1)
    assert ciphertexts(ledger) == before


@pytest.mark.parametrize("options", [[], ["--digest", "abc"]])
def test_erase_must_be_told_what(ledger, options):
    jepkit("erase", ledger, *options, status=2)
