import asyncio

import pytest

from jepkit import Attempts, Exhausted, JepError
from tests.support.cli import jepkit
from tests.support.recording import written


def loop(recorder, **options):
    return Attempts(recorder, "coder", "fix", **{"limit": 3, "escalate_to": "on-call"} | options)


def ends(path):
    return [event for event in written(path) if event.what.get("phase") == "end"]


def test_it_stops_at_the_first_success(recorder, path):
    seen = []
    for attempt in loop(recorder, on_exhausted=seen.append):
        with attempt:
            seen.append(repr(attempt.previous))
            if attempt.number < 2:
                raise KeyError("no")
    assert seen == ["None", "KeyError('no')"]
    first, second = ends(path)
    assert [(e.what["attempt"], e.what["status"]) for e in (first, second)] == [
        (1, "failed"),
        (2, "success"),
    ]
    assert first.hash in written(path)[2].parents
    assert len(written(path)) == 4


def test_exhaustion_is_committed_before_the_hook_is_called(recorder, path):
    seen = []

    def page(exhausted):
        seen.append((exhausted.escalated_to, written(path)[-1].hash))

    with pytest.raises(Exhausted, match="3 times") as raised, recorder.batch():
        for attempt in loop(recorder, on_exhausted=page):
            with attempt:
                raise ValueError(attempt.number)
    escalation = written(path)[-1]
    assert seen == [("on-call", escalation.hash)]
    assert (escalation.what["to"], escalation.what["attempts"]) == ("on-call", 3)
    assert escalation.parents == {ends(path)[2].hash: "caused-by"}
    assert raised.value.__cause__.args == (3,)
    assert "1 loop ran out of attempts" in jepkit("stats", path).out
    assert "escalated to on-call" in jepkit("log", path).out


def test_an_async_hook_is_awaited(recorder):
    seen = []

    async def page(exhausted):
        seen.append(exhausted.attempts)

    async def work():
        async for attempt in loop(recorder, on_exhausted=page):
            with attempt:
                await asyncio.sleep(0)
                raise ValueError

    with pytest.raises(Exhausted):
        asyncio.run(work())
    assert seen == [3]
    with pytest.raises(TypeError, match="async for"):
        next(iter(loop(recorder, on_exhausted=page)))


@pytest.mark.parametrize("error", [JepError("wait"), KeyboardInterrupt(), KeyError()])
def test_what_is_not_the_step_s_failure_is_not_retried(recorder, path, error):
    retry_on = ValueError if isinstance(error, KeyError) else Exception
    with pytest.raises(type(error)):
        for attempt in loop(recorder, retry_on=retry_on):
            with attempt:
                raise error
    assert len(written(path)) == 2


def test_misuse_is_refused(recorder):
    with pytest.raises(RuntimeError, match="with attempt"):
        list(loop(recorder))
    for options in {"limit": 0}, {"limit": float("inf")}, {"escalate_to": " "}:
        with pytest.raises(ValueError):
            loop(recorder, **options)
