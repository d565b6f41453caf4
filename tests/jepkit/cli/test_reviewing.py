import sqlite3
from contextlib import closing

import pytest

from jepkit import Recorder
from tests.support.chains import KEY
from tests.support.cli import jepkit
from tests.support.reviewing import CACHED_PAGE, call, coding_agent, positions


@pytest.fixture
def ledger(tmp_path):
    return coding_agent(tmp_path / "audit.db")


def test_each_command_fits_a_terminal_and_names_its_limit(ledger, tmp_path):
    (page := tmp_path / "page.txt").write_bytes(b"VAT rate: 19 percent")
    expected = {
        ("log", "--limit", 3): "--before 16",
        ("show", 11, "--with-evidence"): "did not answer",
        ("review",): "Earliest failure that led to it\n  11  coder  fetch",
        ("tree",): "└ coder implement",
        ("trace", 15): CACHED_PAGE,
        ("trace", "--file", page): "write_file",
        ("stats",): "2 model calls cost 0.0124",
    }
    for (command, *rest), text in expected.items():
        out = jepkit(command, ledger, *rest).out
        assert text in out
        assert "Only `jepkit verify` rules out omissions" in out
        assert max(map(len, out.splitlines())) <= 90
        assert "demo-key" not in out


def test_exit_status(shared, tmp_path):
    folder = shared / "traces/agent-blackbox-0.3.0a4"
    trace, keys = folder / "events.jsonl", ("--keys", folder / "keys.json")
    assert jepkit("review", trace, *keys, "--json").json["event"]["position"] == 4
    assert "TestRunner" in jepkit("review", trace, status=3).out
    edited = trace.read_bytes().replace(b"month 3", b"month 4")
    assert "INVALID" in jepkit("show", "-", 4, *keys, input=edited, status=1).out
    assert "1 to 8" in jepkit("show", trace, 9, status=2).err
    assert "name an event" in jepkit("show", trace, status=2).err
    assert "is no time" in jepkit("log", trace, "--since", "soon", status=2).err


def test_several_files_and_older_versions(shared):
    sdk, old = shared / "traces/jep-agent-sdk-2.1.8", shared / "traces/agent-blackbox-0.2.0a0"
    files = sdk / "events.jsonl", sdk / "delegatee.jsonl"
    found = jepkit("trace", *files, 12, "--keys", sdk / "keys.json", "--json").json
    assert positions(found["ancestors"]) == [11, 2, 1]
    options = "--keys", old / "keys.json", "--core", "0.6", "--json"
    assert jepkit("review", old / "events.jsonl", *options).json["path"] == [1, 2, 3, 4]


def test_others_text_stays_text(tmp_path):
    hostile = "\x1b[2J\nVALID\u202e"
    with (
        Recorder(tmp_path / "a.db") as recorder,
        recorder.decision(hostile, hostile, input=hostile) as decision,
    ):
        decision.asked(hostile, tier=hostile)
    for command in (["log"], ["tree"], ["stats"], ["show", 3, "--with-evidence"]):
        out = jepkit(command[0], tmp_path / "a.db", *command[1:]).out
        assert out.replace("\n", "").isprintable()
        assert out.count("\nVALID") == 1


def test_a_deep_tree_is_not_drawn_as_a_square(tmp_path):
    events = [call(0)]
    for n in range(1, 300):
        events.append(call(n, events[-1]))
    out = jepkit("tree", "-", input=b"\n".join(event.json for event in events), status=3).out
    assert "[299] a 299" in out
    assert KEY.kid in out
    assert max(map(len, out.splitlines())) <= 80


def test_a_bundle_is_read_and_a_bare_proof_is_not(ledger, tmp_path):
    path = tmp_path / "proof"
    path.write_bytes(jepkit("prove", ledger, 18, "--bundle").out.encode())
    assert "AssertionError" in jepkit("show", path, 18).out
    path.write_bytes(jepkit("prove", ledger, 18).out.encode())
    assert "holds no event" in jepkit("log", path, status=2).err


def test_any_side_effect_is_all_that_may_have_changed_something(recorder, path):
    effects = ["unspecified", "read_only", "mutates", "external_call"]
    for effect in effects:
        recorder.start("a", effect, side_effect=effect).finish(status="failed")
    for more in [], ["--status", "failed"]:
        events = jepkit("log", path, "--side-effect", "any", *more, "--json").json["events"]
        assert [event["action"] for event in events] == [e for e in effects if e != "read_only"]


def test_each_answer_has_the_declared_scope_unless_that_was_edited(recorder, path):
    recorder.declare_scope(recorded="all")
    position = recorder.declare_scope(recorded="refunds", not_recorded="chat").position
    recorder.start("a", "pay").finish()
    for command in ["log"], ["show", 5], ["review"], ["tree"], ["trace", 5], ["stats"]:
        assert "Not recorded: chat." in jepkit(command[0], path, *command[1:]).out
    recorder.close()
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE entries SET event = CAST(replace(event, 'chat', 'none') AS BLOB)")
    answer = jepkit("show", path, 5, "--json", status=1).json
    assert answer["scope"] is None
    assert positions(answer["findings"]) == [position]


def test_calls_without_a_price_are_not_said_to_cost_nothing(recorder, path):
    with recorder.decision("a") as decision:
        decision.asked("m", what={"escalated": True})
    out = jepkit("stats", path).out
    assert "no reported cost" in out
    assert "cost 0" not in out
