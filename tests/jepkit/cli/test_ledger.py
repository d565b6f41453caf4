"""Keeping and anchoring a ledger from the command line, judged by other people's tools."""

import json
from datetime import datetime

import pytest

import jep
from jep.ledger import Ledger, statements
from jepkit import Recorder
from jepkit.evidence import erase
from tests.support.cli import jepkit
from tests.support.core import reference_result
from tests.support.ledgers import add, entry
from tests.support.stores import sql
from tests.support.tsa import openssl, openssl_authority


@pytest.fixture
def path(tmp_path):
    with Ledger(tmp_path / "audit.db") as ledger:
        add(ledger, 2)
    return tmp_path / "audit.db"


@pytest.fixture
def tsa(tmp_path):
    with openssl_authority(tmp_path / "tsa") as authority:
        yield authority


def anchor(location, tsa, *more, status=0):
    return jepkit(
        "anchor", location, "--tsa", tsa.url, "--tsa-root", tsa.root, *more, status=status
    )


def test_an_auditor_needs_only_the_first_key_and_a_head(location, tmp_path, tsa):
    with Ledger(location) as ledger:
        add(ledger, 2)
    (keys := tmp_path / "keys.json").write_text(jepkit("keys", location).out)
    (head := tmp_path / "head").write_text(jepkit("head", location).out, encoding="utf-8")
    jepkit("rotate", location)
    assert anchor(location, tsa, "--json").json["size"] == 5
    jepkit("export", location, folder := tmp_path / "export")
    given = "--keys", keys, "--expect", head, "--tsa-root", tsa.root, "--max-anchor-delay", "1h"
    report = jepkit("verify", folder, *given, "--json", home=tmp_path / "auditor").json
    assert (report["anchored"], report["ledger"]["trusted_through"]) == (5, "--keys")
    files = "-in anchors/000001.tsr -data anchors/000001.checkpoint"
    assert b"Verification: OK" in openssl(folder, f"ts -verify {files} -CAfile", tsa.root)


@pytest.mark.parametrize(
    ("behaviour", "status"),
    [("hang", 2), ("reject", 2), ("garbage", 1), ("other_nonce", 1), ("other_digest", 1)],
)
def test_a_bad_authority_gets_nothing_stored(path, tsa, behaviour, status):
    tsa.behaviour = behaviour
    run = anchor(path, tsa, "--timeout", 0.3 if behaviour == "hang" else 30, status=status)
    assert "not anchored" in run.err
    assert sql(path, "SELECT id FROM kept_heads") == []


def test_one_authority_s_failure_does_not_stop_the_next(path, tsa, tmp_path):
    with openssl_authority(tmp_path / "stranger") as stranger:
        run = anchor(path, tsa, "--tsa", stranger.url, "--tsa", tsa.url, "--json", status=3)
    assert (len(run.json["anchors"]), len(run.json["failures"])) == (2, 1)
    assert "--tsa-root" in run.err


def test_timestamp_agrees_with_the_real_tokens(shared):
    for case in json.loads((shared / "tsa/cases.json").read_text()):
        folder = shared / "tsa" / case["name"]
        files = {"--tsa-root": folder / "root.pem", "--untrusted": folder / "untrusted.pem"}
        options = [part for pair in files.items() if pair[1].exists() for part in pair]
        options += "--digest", case["imprint"] or "00" * 32, "--json"
        valid = case["expected"] == "valid"
        run = jepkit("timestamp", folder / case["token"], *options, status=0 if valid else 1)
        if valid:
            assert datetime.fromisoformat(run.json["time"]) == datetime.fromisoformat(
                case["gen_time"]
            )


def test_the_reference_validator_accepts_every_event_of_the_ledger(path, tmp_path):
    service = jep.SigningKey.generate("service#1")
    (trace := tmp_path / "trace.jsonl").write_bytes(entry(service, who="client").data)
    (keys := tmp_path / "service.json").write_text(json.dumps(service.public_jwk()))
    jepkit("append", path, trace, "--keys", keys, "--any-actor")
    with Recorder(path) as recorder:
        recorder.trace("team#é", "greet", subject_from="name")(lambda name: name)("Ann")
    assert erase(path, subjects=["Ann"]).items
    for change in (["rotate", "agent"], ["rotate"], ["revoke", "agent"]):
        jepkit(change[0], path, *change[1:])
    jepkit("export", path, folder := tmp_path / "export", "--with-evidence")
    jwks, lines = (
        json.loads((folder / "keys.json").read_text()),
        (folder / "events.jsonl").read_bytes(),
    )
    for line in lines.splitlines():
        assert reference_result(line, jwks)["status"] == "valid"
    kinds = {v for v in vars(statements).values() if isinstance(v, str) and v.startswith("jepkit.")}
    assert len(kinds) == 7
    assert kinds <= {json.loads(line)["what"].get("type") for line in lines.splitlines()}
    jepkit("verify", folder)


def test_an_actor_rotates_a_key_that_it_keeps_itself(path, tmp_path):
    old, new = jep.SigningKey.generate("alice#1"), jep.SigningKey.generate("alice#2")
    with Ledger(path) as ledger:
        ledger.append([entry(old)])
        (pins := tmp_path / "pins.json").write_text(jepkit("keys", path, "--all").out)
        old.save(tmp_path / "old.jwk")
        (tmp_path / "new.json").write_text(json.dumps(new.public_jwk()))
        assert "no private key" in jepkit("rotate", path, "alice", status=2).err
        jepkit("rotate", path, "--old", tmp_path / "old.jwk", "--new", tmp_path / "new.json")
        ledger.append([entry(new)])
    assert jepkit("verify", path, "--keys", pins, "--json").json["protections"]["pinned_actors"]


def test_keys_lists_no_other_ledger_s_key(path):
    with Ledger(path) as ledger:
        ledger.append([entry(jep.SigningKey.generate(f"jepkit/{'0' * 32}#1"))])
    assert list(jepkit("keys", path, "--all").json) == [f"{ledger.origin}#1", "agent#1"]


def test_commands_refuse_a_missing_ledger_or_key(path, tmp_path):
    missing = tmp_path / "missing.db"
    for command in ("head", "keys", "rotate"):
        assert "no such ledger" in jepkit(command, missing, status=2).err
    assert not missing.exists()
    assert "private key" in jepkit("rotate", path, home=tmp_path / "empty", status=2).err
    jepkit("export", path, "postgresql://user:secret@127.0.0.1/db", cwd=tmp_path, status=2)
    assert list(tmp_path.iterdir()) == [path]
