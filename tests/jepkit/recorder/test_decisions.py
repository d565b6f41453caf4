import hashlib
import subprocess
import sys
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pytest

import jep
from jep.ledger import Entry
from tests.support.recording import outline, written


def ancestors(event, events):
    found = set(event.parents)
    for earlier in reversed(events):
        if earlier.hash in found:
            found.update(earlier.parents)
    return found


def test_a_decision(recorder, path, look):
    with recorder.decision("planner") as decision:
        decision.read(b"one", "https://x.test/1", datetime(2026, 1, 1, tzinfo=UTC))
        with recorder.trace("planner", "step"):
            decision.read("två")
            look()
        decision.asked("m", tier="cheap", input_tokens=3, cost=Decimal("1e-7"), prompt="private")
        decision.asked("m", prompt="kept", response="yes", store_prompt=True)
        decision.did("ship")
    _, first, _, second, *later = events = written(path)
    assert first.what["document"] == "sha256:" + hashlib.sha256(b"one").hexdigest()
    assert (first.what["fetched_at"], first.value("source")) == (1767225600, "https://x.test/1")
    assert second.value("content") == "två"
    for event in later:
        assert {first.hash, second.hash} <= ancestors(event, events)
    *_, unstored, stored, end = later
    assert (unstored.what["cost"], unstored.what["input_tokens"]) == (1e-7, 3)
    assert "value" not in unstored.evidence["input"]
    assert "cost" not in stored.what
    assert [stored.value("input"), stored.value("output")] == ["kept", "yes"]
    assert end.value("output") == "ship"


def test_the_example_fails_because_of_a_failure_and_a_document(path):
    example = Path(__file__).parents[3] / "examples" / "coding_agent.py"
    subprocess.run([sys.executable, example, path], check=True, capture_output=True)
    assert list(path.parent.iterdir()) == [path]
    events = written(path)
    behind = [event for event in events if event.hash in ancestors(events[-1], events)]
    assert outline(path)[-1] == ("run_tests", "failed")
    assert [e.what["action"] for e in behind if e.what.get("status") == "failed"] == ["fetch"]
    assert sum(event.what["type"] == "jepkit.read" for event in behind) == 2


def test_spans_from_callbacks(recorder, path):
    outer = recorder.start("graph", "run", side_effect="read_only", at=1000)
    inner = recorder.start("graph", "ask", type="jepkit.model", parent=outer, what={"model": "m"})
    assert recorder.current() is None
    inner.describe({"cost": 1.0, "nested": {"\U0001f600": 1e21, "\ue000": 2}})
    inner.attach({"trace": [1]})
    assert inner.finish("hi") is inner.finish("again")
    outer.finish(status="cancelled", at=1002.5)
    start, asked, answered, end = written(path)
    assert asked.parents.keys() == {start.hash}
    assert (answered.what["model"], answered.evidence.keys()) == ("m", {"trace", "output"})
    assert jep.canonicalize(answered.fields) == inner.end.event.json
    assert (start.fields["when"], end.fields["when"]) == (1000, 1002)
    assert (end.what["duration_us"], end.what["status"]) == (2_500_000, "cancelled")
    with pytest.raises(ValueError, match="Unix seconds"):
        recorder.start("graph", "run", at=1.8e18)


def test_single_events_of_any_verb(recorder, path):
    recorder.stamp("a", {"config": "c1"})
    claim = recorder.record("a", {"type": "x.claim"}, evidence={"text": "t"}, at=5)
    verdict = {"verification_scope": "human_review", "result": "ok"}
    recorder.record("b", verdict, verb="V", after=[(claim, "verified-by")], required=True)
    with pytest.raises(jep.Fault, match="ref"):
        recorder.record("b", verdict, verb="V")
    first, second = written(path)
    assert (first.what, first.value("text")) == ({"type": "x.claim", "config": "c1"}, "t")
    assert second.parents == {claim.hash: "verified-by"}


def test_a_start_shares_a_transaction_with_its_admission(recorder, path):
    key = recorder.ledger.signer("ann")
    approval = jep.sign(jep.judgment("ann", {"action": "approve"}, ext={}), key)
    allowed, ran = [False, True], []

    def gate(span):
        def spend(transaction):
            transaction.add([Entry(approval.json, key.public)])
            if not allowed.pop(0):
                recorder.record("gate", {"action": "refuse"})
                raise PermissionError
            span.depends_on(approval, recorder.record("tool", {"action": "note"}))

        span.admit_if(spend, sync=True)

    pay = recorder.trace("tool", "pay", before=[gate])(lambda: ran.append(outline(path)))
    with pytest.raises(PermissionError):
        pay()
    assert outline(path) == [("refuse", None)]
    pay()
    assert ran == [[("refuse", None), ("approve", None), ("note", None), ("pay", "started")]]
    assert approval.hash in written(path)[3].parents


def test_usage_reported_as_text_is_recorded_as_numbers(recorder, path):
    with recorder.decision("a") as decision:
        decision.asked("m", input_tokens="310", cost="0.0004")
    what = written(path)[1].what
    assert (what["input_tokens"], what["cost"]) == (310, 0.0004)


def test_a_path_is_no_document(recorder):
    with recorder.decision("a") as decision, pytest.raises(TypeError, match="bytes or its text"):
        decision.read(Path("page.html"))


def test_a_documents_times_may_be_dates_or_text(recorder, path):
    with recorder.decision("a") as decision:
        for moment in date(2026, 1, 1), "2026-01-01", "2026-01-01T01:00+01:00", 1767225600.5:
            decision.read(b"text", effective_at=moment)
        for wrong in "soon", float("nan"), []:
            with pytest.raises(ValueError, match="a time is"):
                decision.read(b"text", effective_at=wrong)
    assert [event.what["effective_at"] for event in written(path)[1:-1]] == [1767225600] * 4
