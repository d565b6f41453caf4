import asyncio
import sys
import threading
from contextlib import suppress
from decimal import Decimal

import pytest

import jep
from jepkit import Policy, Recorder, Redaction, review
from jepkit.evidence import erase
from jepkit.review.replay import replay
from tests.support.cli import jepkit
from tests.support.recording import written
from tests.support.stores import sql


def replayed(path, rule, **options):
    with review.open(path) as source:
        found = replay(source, rule, values=True, **options)
    return [(each["result"], each["cause"]) for each in found["decisions"]]


def length(case):
    return len(case.documents[0].data)


def decide(recorder, document="four", outcome=4, **terms):
    with recorder.decision("judge", **terms) as decision:
        if document is not None:
            decision.read(document)
        decision.did(outcome)


def test_same_different_and_each_way_of_not_knowing(recorder, path):
    decide(recorder)
    decide(recorder, b"\xff\x00\xfe\x01", 4.0)
    decide(recorder, "a", True)
    decide(recorder, None)
    decide(recorder, "password=hunter2")
    decide(recorder, "gone")
    decide(recorder, capture="digest")
    decide(recorder, classification="restricted")
    decide(recorder, outcome={"api_key": "k"})
    with recorder.decision("judge") as decision:
        decision.read("four"), decision.asked("model"), decision.did(4)
    erase(path, digests=[jep.digest(b"gone")])
    results = replayed(path, length, up_to="confidential")
    assert [result for result, _ in results] == ["same", "same", "different", *["cannot tell"] * 7]
    causes = ["nothing was cited", "redacted", "erased", "not stored", "withheld", "redacted"]
    for (_, cause), expected in zip(results[3:], [*causes, "a model was sampled"], strict=True):
        assert cause.endswith(expected)


def test_an_outcome_that_this_recorder_kept_in_clear_is_compared_in_clear(path):
    with Recorder(path, redact=Redaction(keep=["page_token"])) as recorder:
        decide(recorder, outcome={"page_token": "abc"})
    assert replayed(path, lambda case: {"page_token": "abc"})[0][0] == "same"
    assert replayed(path, lambda case: {"page_token": "xyz"})[0][0] == "different"


def test_what_was_read_after_the_outcome_is_not_given(recorder, path):
    decide(recorder, outcome=1)
    decide(recorder, "later news", "noted", continues=written(path)[0].hash)
    assert replayed(path, lambda case: len(case.documents)) == [("same", None)]


def test_the_rule_gets_the_pinned_configuration_or_a_newer_one(recorder, path):
    hashes = []
    for factor in 1, 2:
        hashes.append(recorder.configure("judge", settings={"factor": factor}))
        decide(recorder, outcome=4 * factor)

    def rule(case):
        return length(case) * case.settings.pop("factor")

    for name, expected in (None, "ss"), ("latest", "ds"), (hashes[0], "sd"):
        assert "".join(r[0] for r, _ in replayed(path, rule, configuration=name)) == expected


@pytest.fixture
def stock(recorder):
    """A traced tool, called twice in a decision. `stock.runs` counts its real runs."""

    @recorder.trace("store", side_effect="mutates")
    def take(item, count=1):
        take.runs += 1
        return take.runs

    take.runs = 0
    with recorder.decision("judge") as decision:
        decision.read("order")
        decision.did([take("nail"), take("nail")])
    return take


def test_recorded_results_stand_in_for_tools(stock, path):
    async def rule(case):
        return stock(item="nail"), case.call("take", item="nail", count=1)

    before = len(written(path))
    assert replayed(path, rule) == [("same", None)]
    assert (stock.runs, len(written(path))) == (2, before)
    assert stock("nail") == 3


def test_an_async_tool_has_its_stand_in_too(recorder, path):
    @recorder.trace("store")
    async def fetch():
        return next(results)

    results = iter([7])
    with recorder.decision("judge") as decision:
        decision.read("order"), decision.did(asyncio.run(fetch()))
    assert replayed(path, lambda case: fetch()) == [("same", None)]


def test_nothing_else_runs_or_records_whatever_the_rule_does(stock, recorder, path):
    ran = []

    @recorder.trace("store")
    def stream():
        yield ran.append("stream")

    def block():
        with recorder.trace("store", "block"):
            ran.append("block")

    def swallowed(act):
        with suppress(BaseException):
            act()

    def in_a_thread():
        (thread := threading.Thread(target=swallowed, args=[lambda: stock("screw")])).start()
        thread.join()

    before = len(written(path))
    for act in (
        lambda: stock("screw"),
        lambda: [stock("nail") for _ in range(3)],
        lambda: list(stream()),
        lambda: recorder.record("store", {"type": "note"}),
        block,
        in_a_thread,
    ):
        [(result, _)] = replayed(path, lambda case, act=act: swallowed(act) or [1, 2])
        assert result == "cannot tell"
    recorder.close()
    assert (ran, stock.runs, len(written(path))) == ([], 2, before)


def test_a_result_that_is_not_on_record_exactly_is_not_given(recorder, path):
    pair = recorder.trace("store", "pair")(lambda: (1, 2))
    fail = recorder.trace("store", "fail")(lambda: 1 / 0)
    with recorder.decision("judge") as decision, suppress(ZeroDivisionError):
        decision.read("order"), decision.did(None), pair(), fail()
    assert replayed(path, lambda case: pair())[0][1].endswith("a type that JSON lacks")
    assert replayed(path, lambda case: fail())[0][1].endswith("status is failed")


def test_a_rule_that_raises_or_exits_spoils_only_its_decision(recorder, path):
    for document in "four", "exit", "oops":
        decide(recorder, document)
    acts = {"four": lambda: 4, "exit": sys.exit}
    assert replayed(path, lambda case: acts[case.documents[0].text]()) == [
        ("same", None),
        ("cannot tell", "the rule raised SystemExit"),
        ("cannot tell", "the rule raised KeyError"),
    ]


@pytest.mark.parametrize(
    "edit",
    [
        "UPDATE evidence SET sealed = (SELECT sealed FROM evidence ORDER BY place DESC LIMIT 1)",
        "UPDATE entries SET event = CAST(replace(event, 'fetched_at', 'fetched_on') AS BLOB)",
    ],
)
def test_the_rule_is_fed_nothing_that_was_edited(recorder, path, edit):
    decide(recorder)
    sql(path, edit)
    with review.open(path) as source:
        found = replay(source, fed := [].append)
    assert (found["status"], found["counts"]["cannot tell"], fed.__self__) == ("invalid", 1, [])


def test_the_command_takes_code_from_the_command_line_only(recorder, path, tmp_path):
    (tmp_path / "planted.py").write_text("open('ran', 'w')")
    (tmp_path / "acts.py").write_text(
        "import jepkit\njepkit.Recorder('audit.db').trace('a')(open)('ran', 'w')"
    )
    (tmp_path / "agent.py").write_text(
        "import jepkit\nrecorder = jepkit.Recorder('audit.db')\n"
        "recorder.configure('judge', prompt='new'), recorder.declare_scope(recorded='all')\n"
        "def right(case): print('noise'); return 4\n"
        "def wrong(case): return 'PRIVATE'\n"
        "def broken(case): raise ValueError('PRIVATE')\n"
    )
    recorder.configure("judge", rule="planted:run")
    decide(recorder, rule="planted:run")
    before = len(written(path))

    def run(rule, *options, status):
        return jepkit("replay", path, "--rule", rule, *options, cwd=tmp_path, status=status)

    assert run("agent:right", "--json", status=0).json["counts"]["same"] == 1
    assert "PRIVATE" not in run("agent:wrong", status=1).out + run("agent:broken", status=3).out
    assert "PRIVATE" in run("agent:wrong", "--with-evidence", status=1).out
    assert "as it is imported" in run("acts:rule", status=2).err
    assert "cannot load" in run("agent:absent", status=2).err
    assert "no such decision" in run("agent:right", "--action", "other", status=2).err
    assert not sql(path, "SELECT 1 FROM entries WHERE CAST(event AS TEXT) LIKE '%jepkit.scope%'")
    assert not (tmp_path / "ran").exists() and len(written(path)) == before
    assert sql(
        path, 'SELECT 1 FROM entries WHERE CAST(event AS TEXT) LIKE \'%"purpose":"replay"%\''
    )


def test_the_rule_gets_the_decision_s_own_policy_unless_another_is_asked_for(recorder, path):
    recorder.configure("judge", policies=[Policy("limit", "1", "legal", "2020-01-01", 1)])
    decide(recorder, outcome=2, policy=Policy("limit", "2", "legal", "2020-01-01", 2))
    for name, expected in (None, "same"), ("latest", "different"):
        assert replayed(path, lambda c: c.policy("limit"), configuration=name)[0][0] == expected


@pytest.mark.parametrize(
    ("then", "now", "expected"),
    [
        (object(), object(), "cannot tell"),
        (iter([1]), iter([2]), "cannot tell"),
        ({"held": {8, 0}}, {"held": {0, 8}}, "same"),
        (dict.fromkeys([8, 0]).keys(), {0, 8}, "cannot tell"),
        ({8, 0}, {8, 1}, "different"),
        ([8, 0], [0, 8], "different"),
        (Decimal(1), Decimal(1), "same"),
        (Decimal(1), Decimal(2), "different"),
    ],
)
def test_no_verdict_rests_on_a_repr_or_on_a_set_s_order(recorder, path, then, now, expected):
    decide(recorder, outcome=then)
    assert replayed(path, lambda case: now)[0][0] == expected


def test_a_model_that_was_asked_after_the_outcome_leaves_no_doubt(recorder, path):
    decide(recorder)
    with recorder.decision("judge", continues=written(path)[0].hash) as later:
        later.asked("summarizer")
    assert replayed(path, length) == [("same", None)]
