import asyncio
import contextlib
import dataclasses
import functools
import gc
import inspect
import time
import types
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

from hjs import sealed
from hjs.evidence import read_evidence
from jepkit import Recorder
from tests.support.recording import outline, written


def test_a_call_is_recorded_before_it_runs_and_when_it_ends(recorder, path):
    @recorder.trace(agent="billing", kind="tool", side_effect="mutates", engagement="e1")
    def refund(order, items, *more, dry=False, **options):
        assert outline(path) == [("refund", "started")]
        items.clear()
        time.sleep(0.002)
        return "done"

    assert refund("A-17", [1], 2, note="n") == "done"
    start, end = written(path)
    assert start.value("input") == {
        "order": "A-17",
        "items": [1],
        "more": [2],
        "note": "n",
        "dry": False,
    }
    assert end.value("output") == "done"
    assert end.what.pop("duration_us") >= 2000
    assert end.what == start.what | {"status": "success", "phase": "end"}
    assert start.what == {
        "type": "jepkit.call",
        "action": "refund",
        "actor_kind": "tool",
        "engagement": "e1",
        "side_effect": "mutates",
        "status": "started",
    }
    assert (end.fields["who"], end.fields["aud"]) == ("billing", recorder.ledger.origin)
    assert end.fields["ref"]["hash"] == start.hash
    assert read_evidence(end.fields).keys() == {"input", "output"}


def test_a_read_only_call_is_one_event_unless_another_starts_inside(recorder, path, look):
    @recorder.trace("a", side_effect="read_only")
    def inner():
        assert outline(path)[1:] == [("outer", "started")]

    look(1)
    with recorder.trace("a", "outer", side_effect="read_only", input=7) as span:
        inner()
        span.output(8)
    single, start, child, end = written(path)
    assert "phase" not in single.what
    assert single.evidence.keys() == {"input", "output"}
    assert child.parents.keys() == end.parents.keys() == {start.hash}
    assert (start.value("input"), end.value("output")) == (7, 8)


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (KeyError("k"), "failed"),
        (SystemExit(2), "failed"),
        (SystemExit(0), "cancelled"),
        (KeyboardInterrupt(), "cancelled"),
    ],
)
def test_an_exception_passes_unchanged(recorder, path, error, status):
    with pytest.raises(type(error)) as raised, recorder.trace("a"):
        raise error
    assert raised.value is error
    end = written(path)[-1]
    assert (end.what["status"], end.what["error_type"]) == (status, type(error).__name__)
    assert end.value("error")["message"] == str(error)


def test_an_end_names_the_failure_that_it_passed_on(recorder, path):
    @recorder.trace("a", side_effect="read_only")
    def fail():
        raise OSError

    with pytest.raises(RuntimeError), recorder.trace("a"):
        with contextlib.suppress(OSError):
            fail()
        try:
            fail()
        except OSError as error:
            raise RuntimeError from error
    start, _, cause, end = written(path)
    assert end.parents == {start.hash: "derived-from", cause.hash: "caused-by"}


def test_signatures_and_bad_arguments_are_the_functions_own(recorder):
    def add(a: int, /, b: int = 2) -> int:
        """Adds."""

    traced = recorder.trace("a")(add)
    assert (inspect.signature(traced), traced.__doc__) == (inspect.signature(add), "Adds.")
    for args, kwargs in [((), {}), ((1, 2, 3), {}), ((1, 2), {"b": 3}), ((), {"a": 1})]:
        with pytest.raises(TypeError) as own:
            add(*args, **kwargs)
        with pytest.raises(TypeError) as raised:
            traced(*args, **kwargs)
        assert raised.value.args == own.value.args


def test_methods_and_other_callables(recorder, path):
    trace = recorder.trace("a", side_effect="read_only")

    class Shop:
        @trace
        def price(self, item):
            return item

        @trace
        @classmethod
        def make(cls, item):
            return item

        @trace
        @staticmethod
        def helper(item):
            return item

    partial = trace(functools.partial(lambda first, item: item, 0))
    assert [Shop().price(1), Shop.make(2), Shop().helper(3), partial(4)] == [1, 2, 3, 4]
    assert [event.value("input") for event in written(path)] == [{"item": n} for n in (1, 2, 3, 4)]


def test_a_repr_that_is_itself_traced_ends(path, look):
    class Odd:
        def __repr__(self):
            look(self)
            return "odd"

    look(Odd())
    assert written(path)[-1].value("output") == "odd"


def test_tasks_keep_their_own_parents(recorder, path, look):
    @recorder.trace("a")
    async def branch(name):
        await asyncio.sleep(0)
        look(name)
        if name == "slow":
            await asyncio.sleep(60)

    @recorder.trace("a")
    async def main():
        slow = asyncio.create_task(branch("slow"))
        await asyncio.gather(branch("x"), branch("y"))
        slow.cancel()
        await asyncio.wait([slow])

    assert inspect.iscoroutinefunction(main)
    asyncio.run(main())
    events = {event.hash: event for event in written(path)}
    looks = [event for event in events.values() if event.what["action"] == "look"]
    assert len(looks) == 3
    for event in looks:
        parent = events[event.fields["ref"]["hash"]]
        assert parent.value("input")["name"] == event.value("output")
        assert events[parent.fields["ref"]["hash"]].what["action"] == "main"
    assert outline(path)[-2] == ("branch", "cancelled")


def test_a_coroutine_behind_a_plain_function_ends_when_it_is_done(recorder, path):
    traced = recorder.trace("a")(lambda: asyncio.sleep(0, "late"))
    assert asyncio.run(traced()) == "late"
    assert written(path)[-1].value("output") == "late"


def test_a_generator_keeps_its_protocol_and_its_context(recorder, path, look):
    @recorder.trace("a")
    def talk():
        with recorder.context(engagement="inner"):
            got = yield [1]
            look("inside")
            try:
                yield got
            except KeyError:
                yield "caught"
        return "bye"

    assert inspect.isgeneratorfunction(talk)
    generator = talk()
    next(generator).append(2)
    look("outside")
    assert (generator.send(5), generator.throw(KeyError())) == (5, "caught")
    with pytest.raises(StopIteration, match="bye"):
        next(generator)
    start, outside, inside, end = written(path)
    assert not outside.parents
    assert "engagement" not in outside.what
    assert (inside.parents.keys(), inside.what["engagement"]) == ({start.hash}, "inner")
    assert end.value("output") == {"yielded": [[1], 5, "caught"], "returned": "bye"}


def test_a_generator_that_is_dropped_cleans_up_and_is_cancelled(recorder, path, look):
    @recorder.trace("a")
    def endless():
        try:
            yield 1
        finally:
            look()

    next(endless())
    gc.collect()
    assert outline(path) == [("endless", "started"), ("look", "success"), ("endless", "cancelled")]


def test_an_async_generator(recorder, path, look, caplog):
    @recorder.trace("a")
    async def talk():
        try:
            yield (yield 1)
        except KeyError:
            yield "caught"
        finally:
            await asyncio.sleep(0)
            look("inside")

    async def main():
        generator = talk()
        assert await anext(generator) == 1
        look("outside")
        assert (await generator.asend(2), await generator.athrow(KeyError())) == (2, "caught")
        await generator.aclose()
        assert [item async for item in talk()] == [1, None]
        await anext(left_open := talk())
        return left_open

    assert inspect.isasyncgenfunction(talk)
    asyncio.run(main())
    start, outside, inside, *_ = events = written(path)
    assert (outside.parents, inside.parents.keys()) == ({}, {start.hash})
    ends = [event.what["status"] for event in events if "phase" in event.what]
    assert ends == ["cancelled", "success", "cancelled"]
    assert not caplog.records


def test_a_block_that_ends_out_of_turn_leaves_nothing_behind(recorder, path, look):
    def untraced():
        with recorder.trace("a"):
            yield

    next(generator := untraced())
    with recorder.trace("b"):
        generator.close()
    look()
    assert not written(path)[-1].parents


def test_the_innermost_label_wins(path):
    with Recorder(path, engagement="all", classification="internal", retention="30d") as recorder:

        @recorder.trace("a", side_effect="read_only", subject_from="customer")
        def find(customer): ...

        find(17)
        with recorder.context(engagement="block", classification="restricted", retention=60):
            find(customer="ann")
            with recorder.trace("a", engagement="call", subject="bob", input=1):
                find(None)
        key = recorder.ledger.secret("subject")
    seen = [
        (
            event.what["engagement"],
            body["classification"],
            body["expires_at"] - event.fields["when"],
            body["subject"],
        )
        for event in written(path)
        if (body := event.fields["ext"].get(sealed.EXTENSION))
    ]
    assert seen == [
        ("all", "internal", 30 * 86400, sealed.subject_digest(key, "17")),
        ("block", "restricted", 60, sealed.subject_digest(key, "ann")),
        *[("call", "restricted", 60, sealed.subject_digest(key, "bob"))] * 2,
    ]


@pytest.mark.parametrize(
    "options",
    [
        {"side_effect": "readonly"},
        {"kind": "robot"},
        {"classification": "top"},
        {"retention": "soon"},
        {"capture": "none"},
        {"engagment": "typo"},
        {"subject_from": "nobody"},
        {"after": ["sha256:00"]},
        {"agent": ""},
    ],
)
def test_a_wrong_option_is_refused_at_once(recorder, options):
    with pytest.raises((TypeError, ValueError)):
        recorder.trace(**{"agent": "a"} | options)(lambda: None)


def test_parents_across_threads_and_services(recorder, path, look):
    with recorder.trace("a", engagement="e", subject="ann") as span, ThreadPoolExecutor() as pool:
        pool.submit(recorder.bind(look), "thread").result()
        token = recorder.carry()
        handoff = recorder.handoff("b", "review", input={"file": "x"})
        handed = recorder.carry(handoff)
    with Recorder(path) as service:
        for parent in token, handed:
            with service.context(parent), service.trace("b", side_effect="read_only", input=1):
                pass
    with recorder.context(after=[span]):
        look()
    start, thread, delegation, end, served, delegated, later = written(path)
    assert thread.parents.keys() == served.parents.keys() == {start.hash}
    assert served.what["engagement"] == "e"
    assert len({e.fields["ext"][sealed.EXTENSION]["subject"] for e in (thread, served)}) == 1
    assert (delegation.fields["verb"], delegation.what["delegatee"]) == ("D", "b")
    assert delegated.parents == {delegation.hash: "delegated-from"}
    assert later.parents == {end.hash: "depends-on"}
    for damaged in "", token[:-9], "jepkit1.W10":
        with pytest.raises(ValueError, match="not a token"), recorder.context(damaged):
            pass


def test_calls_link_within_a_ledger_only(recorder, path, look, tmp_path):
    with (
        Recorder(path) as same,
        Recorder(tmp_path / "other.db") as other,
        same.batch(),
        same.trace("a", side_effect="read_only"),
        other.trace("b"),
    ):
        look()
    start, inner, _ = written(path)
    assert inner.parents.keys() == {start.hash}
    assert not written(tmp_path / "other.db")[0].parents


def test_a_block_may_be_entered_with_async_with(recorder, path, look):
    async def main():
        async with recorder.trace("a", "outer"):
            look()
            raise ValueError

    with pytest.raises(ValueError):
        asyncio.run(main())
    start, inner, end = written(path)
    assert start.hash in inner.parents
    assert end.what["status"] == "failed"


def test_a_bound_coroutine_function_keeps_its_parent(recorder, path, look):
    async def work():
        look()

    with recorder.trace("a"), ThreadPoolExecutor(1) as pool:
        pool.submit(asyncio.run, recorder.bind(work)()).result()
    start, inner, _ = written(path)
    assert start.hash in inner.parents


def test_further_parents_may_be_one_step_or_tokens(recorder, path):
    first, second = (recorder.record("a", {"n": n}) for n in range(2))
    tokens = [recorder.carry(first), recorder.carry(second)]
    for after in first, tokens[0], tokens:
        recorder.record("a", {"n": 2}, after=after)
    parents = [set(event.parents) for event in written(path)[2:]]
    assert parents == [{first.hash}, {first.hash}, {first.hash, second.hash}]


def test_a_result_that_cannot_be_looked_at_is_returned(look):
    dead = weakref.proxy(set())
    assert look(dead) is dead


def test_a_generator_under_a_plain_decorator_is_recorded_to_its_end(recorder, path):
    def plain(function):
        return functools.wraps(function)(lambda: function())

    @recorder.trace("a")
    @plain
    def numbers():
        yield 1
        raise ValueError

    @recorder.trace("a")
    @plain
    async def letters():
        yield "a"

    async def drain():
        return [each async for each in letters()]

    with pytest.raises(ValueError):
        list(numbers())
    assert asyncio.run(drain()) == ["a"]
    ends = [(end.what["status"], end.value("output")["yielded"]) for end in written(path)[1::2]]
    assert ends == [("failed", [1]), ("success", ["a"])]


def test_an_exception_that_cannot_be_assigned_to_passes_every_block(recorder, path, look):
    @dataclasses.dataclass(frozen=True)
    class Frozen(Exception):
        code: int

    with pytest.raises(Frozen), recorder.batch(), recorder.context(engagement="e"):
        look()
        raise Frozen(1)
    with pytest.raises(Frozen), recorder.approval():
        raise Frozen(2)
    assert len(written(path)) == 1
    look()
    assert "engagement" not in written(path)[1].what


def test_a_context_may_decorate_a_recursive_function(recorder, path, look):
    @recorder.context(engagement="e")
    def count(n):
        return n and look(count(n - 1))

    count(2)
    look()
    assert [event.what.get("engagement") for event in written(path)] == ["e", "e", None]


def test_a_group_with_a_failure_among_interrupts_is_a_failure(recorder, path):
    for first in ValueError(), SystemExit(0):
        recorder.start("a", "x").finish(error=BaseExceptionGroup("", [first, KeyboardInterrupt()]))
    assert [status for _, status in outline(path)[1::2]] == ["failed", "cancelled"]


def test_a_cached_function_keeps_its_methods(recorder):
    cached = recorder.trace("a")(functools.cache(lambda n: n))
    cached(1)
    assert cached.cache_info().currsize == 1
    cached.cache_clear()
    assert cached.cache_info().currsize == 0


def test_a_generator_based_coroutine_can_be_awaited(recorder):
    @recorder.trace("a")
    @types.coroutine
    def pause():
        yield
        return 7

    async def main():
        return await pause()

    assert asyncio.run(main()) == 7


@pytest.mark.filterwarnings("error")
def test_work_that_a_plain_function_returned_is_cancelled_if_it_never_starts(recorder, path):
    def numbers():
        yield 1

    async def main():
        task = asyncio.create_task(recorder.trace("a")(lambda: asyncio.sleep(0))())
        assert task.get_coro().__name__ == "sleep"
        task.cancel()
        await asyncio.wait([task])

    asyncio.run(main())
    recorder.trace("a")(functools.wraps(numbers)(lambda: numbers()))().close()
    gc.collect()
    assert sorted(status for _, status in outline(path)) == ["cancelled"] * 2 + ["started"] * 2


def test_a_bound_generator_keeps_its_labels_after_the_block(recorder, path):
    @recorder.trace("a", side_effect="read_only")
    def numbers():
        yield 1

    @recorder.trace("a", side_effect="read_only")
    async def letters():
        yield "a"

    async def drain(stream):
        return [each async for each in stream]

    with recorder.context(engagement="e"):
        first, second = recorder.bind(numbers)(), recorder.bind(letters)()
    assert (list(first), asyncio.run(drain(second))) == ([1], ["a"])
    assert [event.what.get("engagement") for event in written(path)] == ["e", "e"]


def test_a_failure_to_close_does_not_replace_the_blocks_exception(path, monkeypatch, caplog):
    with pytest.raises(KeyError), Recorder(path) as recorder:
        monkeypatch.setattr(recorder.ledger, "append", lambda entries: 1 / 0)
        with recorder.trace("a", side_effect="read_only"):
            raise KeyError
    assert "could not record" in caplog.text
