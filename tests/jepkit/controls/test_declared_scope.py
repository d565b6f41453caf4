import pytest

from jep.ledger import read
from jepkit import Recorder
from jepkit.controls import scope
from jepkit.exporting import export
from tests.support.cli import jepkit


def test_it_is_written_only_when_it_changes(location):
    with Recorder(location) as recorder:
        first = recorder.declare_scope(recorded=["payments", "mail"], not_recorded="chat")
    with Recorder(location) as recorder:
        assert recorder.declare_scope(recorded=["mail", "payments"], not_recorded=["chat"]) == first
        second = recorder.declare_scope(recorded="payments", on_request="mail")
        recorder.record("agent", {"type": "jepkit.scope", "recorded": ["everything"]})
        for bad in ({}, {"recorded": [1]}, {"recorded": "a" * 9000}):
            with pytest.raises((TypeError, ValueError)):
                recorder.declare_scope(**bad)
    assert second.position == first.position + 1
    with read(location) as view:
        assert scope.latest(view) == second


def test_every_report_shows_the_latest(tmp_path):
    ledger, folder = tmp_path / "audit.db", tmp_path / "export"
    with Recorder(ledger) as recorder:
        assert "no scope was declared" in jepkit("verify", ledger).out
        recorder.declare_scope(recorded="old")
        recorder.declare_scope(recorded="db at postgres://u:hunter2@h", not_recorded="chat\x1b[2J")
    export(ledger, folder)
    assert "hunter2" not in (folder / "events.jsonl").read_text()
    for target in ([ledger], [folder], [folder / "events.jsonl", "--keys", folder / "keys.json"]):
        assert "Not recorded: chat\\x1b[2J" in jepkit("verify", *target).out
    assert jepkit("verify", folder, "--json").json["scope"]["not_recorded"] == ["chat\x1b[2J"]
