"""The answers on honest records."""

import json
from contextlib import suppress

import pytest

import jac
import jep
from jepkit import Recorder, review
from jepkit.audit import Options
from jepkit.evidence import erase
from jepkit.exporting import export
from jepkit.importing import append
from jepkit.review import Filter
from tests.support.chains import KEY, NOWHERE, draft
from tests.support.reviewing import (
    CACHED_PAGE,
    ask,
    ask_trace,
    call,
    codes,
    coding_agent,
    positions,
)


@pytest.fixture
def ledger(tmp_path):
    return coding_agent(tmp_path / "audit.db")


def producer(shared, name, **options):
    folder = shared / "traces" / name
    return folder / "events.jsonl", Options(keys=jep.Keys.load(folder / "keys.json"), **options)


def test_the_coding_agent_is_explained_in_each_store(location):
    found = ask(coding_agent(location), review.review)
    nodes = {each["position"]: each for each in [found["event"], *found["ancestors"]]}
    assert found["status"] == "valid"
    assert found["event"]["error_type"] == "AssertionError"
    assert found["earliest_failure"]["error_type"] == "TimeoutError"
    assert [nodes[at]["action"] for at in found["path"]] == [
        *["plan", "handoff", "implement", "fetch", "fetch", "implement", "run_tests"]
    ]
    assert CACHED_PAGE in {each["digest"] for each in found["documents"]}
    assert {each["state"] for each in found["evidence"]} == {"at hand"}
    assert found["gaps"] == []


def test_an_export_gives_the_answers_of_its_ledger(ledger, tmp_path):
    export(ledger, tmp_path / "out")
    questions = [(review.log,), (review.tree,), (review.stats,), (review.trace, 15)]
    for question in [*questions, (review.relied_on, CACHED_PAGE)]:
        assert ask(tmp_path / "out", *question) == ask(ledger, *question) | {"kind": "export"}


def test_a_document_leads_to_all_that_relied_on_it_and_back(ledger):
    found = ask(ledger, review.relied_on, CACHED_PAGE)
    assert (found["cited_by"], positions(found["events"])) == ([12], [12, 13, 14, 15, 16, 18])
    for position in (4, 5, 7, 11, 12, 13, 15, 16, 18):
        documents = {each["digest"] for each in ask(ledger, review.trace, position)["documents"]}
        assert (CACHED_PAGE in documents) == (position >= 12)


def test_what_an_engagement_changed_is_one_row_a_call(ledger):
    changes = Filter(engagement="ticket-212", side_effect="mutates")
    [row] = ask(ledger, review.log, changes)["events"]
    assert (row["action"], row["status"], row["start"]) == ("write_file", "success", 14)
    assert positions(ask(ledger, review.log, changes, starts=True)["events"]) == [14, 15]


def test_names(ledger):
    row = ask(ledger, review.show, 5)["summary"]
    for name in (row["id"], row["id"][9:], row["hash"], row["hash"][7:19].upper(), "5"):
        assert ask(ledger, review.show, name)["summary"] == row
    for name in ("0", "19", "nobody", "", "9" * 5000):
        with pytest.raises(jep.JepError, match="no event"):
            ask(ledger, review.show, name)


def test_an_id_of_two_actors_is_ambiguous(tmp_path):
    events = [jep.sign(draft("same", who=who), KEY) for who in "ab"]
    with pytest.raises(jep.JepError, match=r"several events \(1, 2\)"):
        ask_trace(tmp_path, events, review.show, "same")


def test_filters_and_pages_agree_with_the_calls_that_were_made(tmp_path):
    made, ledger = [], tmp_path / "audit.db"
    with Recorder(ledger, sync=False) as recorder:
        for n in range(400):
            actor, effect = f"agent-{n % 3}", ["mutates", "read_only"][n % 4 == 1]
            at, status = 1_800_000_000 + n * 50, ["success", "failed", "cancelled"][n % 7 % 3]
            span = recorder.start(actor, str(n), side_effect=effect, engagement=f"e{n % 5}", at=at)
            if n % 40:
                span.finish(status=status, at=at)
            status = status if n % 40 else "unfinished"
            made.append((n, at, {actor, effect, f"e{n % 5}", status}))
    cases = [{"status": name} for name in ("success", "failed", "cancelled", "unfinished")]
    cases += [{"actor": "agent-1", "engagement": "e2"}, {"side_effect": "read_only"}]
    with review.open(ledger) as source:
        for case in cases:
            wanted = Filter(**case, since=1_800_001_000, until=1_800_019_000)
            expected = [
                str(n)
                for n, at, labels in made
                if labels >= set(case.values()) and wanted.since <= at < wanted.until
            ]
            for first in ({"before": None}, {"after": 0}):
                rows, page = [], {"more": first}
                while page["more"]:
                    page = review.log(source, wanted, limit=7, **page["more"])
                    rows = rows + page["events"] if "after" in first else page["events"] + rows
                assert [row["action"] for row in rows] == expected != []
        calls = review.stats(source)["calls"]
    assert calls.pop("calls") == 400
    assert calls == {name: sum(name in labels for *_, labels in made) for name in calls}


def test_times_are_utc_unless_they_say_otherwise():
    assert review.moment_of("1970-01-02") == 86400
    assert review.moment_of("1970-01-02T02:00+02:00") == 86400
    assert review.moment_of("1h") - review.moment_of("2h") == pytest.approx(3600, abs=5)
    with pytest.raises(jep.JepError, match="is no time"):
        review.moment_of("yesterday")


def test_an_exception_that_was_passed_on_is_one_failure(tmp_path):
    with (
        Recorder(tmp_path / "a.db") as recorder,
        suppress(KeyError),
        recorder.trace("a", "outer"),
        recorder.trace("a", "inner"),
    ):
        raise KeyError
    found = ask(tmp_path / "a.db", review.review)
    assert found["event"]["action"] == found["earliest_failure"]["action"] == "inner"
    [outer] = found["passed_on_by"]
    named = ask(tmp_path / "a.db", review.review, outer["start"])
    assert (named["event"]["action"], named["earliest_failure"]["action"]) == ("outer", "inner")


def test_no_failure_is_a_clean_answer(tmp_path):
    found = ask_trace(tmp_path, [call(1)], review.review)
    assert (found["status"], found["event"]) == ("valid", None)


def test_totals_continue_and_notice_another_ledger(tmp_path):
    totals, ledger = review.Totals(), tmp_path / "a.db"
    with Recorder(ledger) as recorder:
        with recorder.decision("router") as decision:
            for _ in range(3):
                decision.asked("small", tier="cheap", cost=0.1, input_tokens=10)
            assert ask(ledger, totals.update)["calls"]["unfinished"] == 1
            decision.asked("large", tier="top", cost=2, what={"escalated": True, "changed": True})
            decision.asked("large", tier="top", what={"escalated": True, "changed": False})
        found = ask(ledger, totals.update)
    assert found == ask(ledger, review.stats)
    assert (found["calls"]["calls"], found["calls"]["unfinished"]) == (6, 0)
    tiers = [(t["name"], t["cost"], t["input_tokens"], t["unpriced"]) for t in found["by_tier"]]
    assert tiers == [("top", 2, None, 1), ("cheap", 0.3, 30, 0)]
    assert [found["escalations"][name] for name in ("calls", "cost", "changed")] == [2, 2, 1]
    other = coding_agent(tmp_path / "other.db")
    assert ask(other, totals.update) == ask(other, review.stats)


def test_evidence_is_opened_only_on_request_and_that_is_recorded(ledger, tmp_path):
    closed = ask(ledger, review.show, 11)
    assert "tax.example" not in json.dumps(closed)
    assert ask(ledger, review.show, 11, evidence="internal") == closed
    opened = ask(ledger, review.show, 11, evidence="confidential")["evidence"]
    assert opened[0]["value"] == {"url": "https://tax.example/vat", "api_key": "[REDACTED]"}
    [access] = ask(ledger, review.log, after=closed["size"])["events"]
    assert (access["own"], access["action"], access["status"]) == (True, "disclose evidence", None)

    export(ledger, tmp_path / "with", evidence="restricted")
    assert ask(tmp_path / "with", review.show, 11, evidence="restricted")["evidence"] == opened
    withheld = ask(tmp_path / "with", review.show, 11, evidence="public")
    assert withheld["evidence"] == closed["evidence"]

    erased = erase(ledger, digests=[opened[0]["digest"]])
    export(ledger, tmp_path / "without")
    for target, state in [(ledger, "at hand"), (tmp_path / "without", "not supplied")]:
        found = ask(target, review.show, 11)
        states = [(each["state"], each["erased_at"]) for each in found["evidence"]]
        assert states == [("erased", erased.recorded_at[0]), (state, None)]
        assert found["status"] == "valid"


def test_agent_blackbox(shared):
    evidence = shared / "traces/agent-blackbox-0.3.0a4/evidence.json"
    trace, options = producer(shared, "agent-blackbox-0.3.0a4", evidence=[evidence])
    found = ask(trace, review.review, options=options)
    assert (found["status"], found["event"]["position"]) == ("valid", 4)
    assert (positions(found["ancestors"]), found["path"]) == ([3, 2, 1], [1, 2, 3, 4])
    assert found["event"]["error_type"] == "TypeError"
    shown = ask(trace, review.show, 4, options=options, evidence="restricted")["evidence"]
    assert [jep.digest(each["value"].encode()) for each in shown] == [e["digest"] for e in shown]
    unkeyed = ask(trace, review.review)
    assert (unkeyed["status"], unkeyed["path"]) == ("indeterminate", [1, 2, 3, 4])


def test_the_sdk_s_calls_in_a_trace_and_in_a_ledger(shared, tmp_path):
    trace, options = producer(shared, "jep-agent-sdk-2.1.8")
    append(tmp_path / "a.db", trace, options=options)
    for target in (trace, tmp_path / "a.db"):
        with review.open(target, options) as source:
            rows = {
                status: [e["action"] for e in review.log(source, Filter(status=status))["events"]]
                for status in ("success", "failed", "unfinished")
            }
            assert rows == {"success": ["count_shelves"], "failed": ["load_font"], "unfinished": []}
            assert review.stats(source)["calls"]["calls"] == 2
            found = review.review(source)
            # The link to the line before gives order, and is no dependency.
            assert (found["event"]["error_type"], len(found["ancestors"])) == ("LookupError", 1)


def test_links_decide_and_not_the_order_of_lines(tmp_path):
    start = call("s", status="started")
    first = call(1, start, status="failed", phase="end")
    second = call(2, first, status="failed")
    lines = [call(3, second, status="failed"), b"", second, first, start, second]
    found = ask_trace(tmp_path, lines, review.review, 1)
    assert (found["earliest_failure"]["position"], found["path"]) == (4, [5, 4, 3, 1])
    tree = ask_trace(tmp_path, lines[:5], review.tree)["events"]
    assert [(each["position"], each["depth"]) for each in tree] == [(4, 0), (3, 1), (1, 2)]
    calls = ask_trace(tmp_path, lines, review.stats)["calls"]
    assert (calls["calls"], calls["unfinished"]) == (3, 0)


def test_gaps(tmp_path):
    broken = jep.sign(jac.attach_break(draft("b"), NOWHERE), KEY)
    start = call("s", status="started")
    last = call("z", broken, call("absent"), start, status="failed")
    found = ask_trace(tmp_path, [broken, start, last], review.review)
    assert [(gap["position"], gap["message"].split()[-1]) for gap in found["gaps"]] == [
        (1, "lost"),
        (2, "end"),
        (3, "here"),
    ]


def test_a_cycle_of_unpinned_links_ends(tmp_path):
    failed = {"status": "failed"}
    events = [
        jep.sign(draft(a, what=failed, ref=jep.reference("a", b)), KEY) for a, b in ["xy", "yx"]
    ]
    assert len(ask_trace(tmp_path, events, review.tree)["events"]) == 2
    assert ask_trace(tmp_path, events, review.review)["path"] == [1, 2]


def test_depth_is_no_limit(tmp_path):
    events = [call(0, status="failed", document=NOWHERE)]
    for n in range(1, 1500):
        events.append(call(n, events[-1], status="failed"))
    everything = list(range(1, 1501))
    assert ask_trace(tmp_path, events, review.review)["path"] == everything
    assert ask_trace(tmp_path, events, review.tree)["events"][-1]["depth"] == 1499
    found = ask_trace(tmp_path, events, review.relied_on, NOWHERE)
    assert (positions(found["events"]), codes(found)) == (everything, set())
