"""A wrapper for each kind of callable, which is of that same kind."""

import functools
import inspect
import sys
import types
import weakref
from collections.abc import AsyncGenerator, Callable, Generator
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import Any

from jepkit.recorder.rehearsal import Recorded
from jepkit.recorder.scope import Scope
from jepkit.recorder.span import Span
from jepkit.recorder.streams import Recording, Stream

Function = Callable[..., Any]
Begin = Callable[[tuple[Any, ...], dict[str, Any]], Span]
Open = Callable[[tuple[Any, ...], dict[str, Any]], Stream]

_CACHE_METHODS = ("cache_clear", "cache_info")  # of functools.cache, and not in its `__dict__`
_UNNAMED = (str, bytes, int, tuple, list)  # results with no names of their own to judge by


def inside(span: Span) -> Scope:
    return Scope(span, (), span.labels, span.batches)


def wrap(function: Function, begin: Begin) -> Function:
    if streaming := _streaming(function):
        return streaming(function, lambda args, kwargs: _recording(begin(args, kwargs)))
    if _is(inspect.iscoroutinefunction, function):
        return _coroutine(function, begin)
    return _function(function, begin)


def wraps(function: Function, wrapper: Function) -> Function:
    carried = (*functools.WRAPPER_ASSIGNMENTS, *_CACHE_METHODS)
    return functools.update_wrapper(wrapper, function, carried)


def bound(function: Function, here: Scope) -> Function:
    """`function`, with the parents and labels of `here` wherever it runs, and in no batch."""

    def there() -> Scope:
        return Scope(here.span, here.links, here.labels, ())

    def called(*args: Any, **kwargs: Any) -> Any:
        with there():
            return function(*args, **kwargs)

    async def awaited(*args: Any, **kwargs: Any) -> Any:
        with there():
            return await function(*args, **kwargs)

    if streaming := _streaming(function):
        return streaming(function, lambda *_: Stream(there()))
    return awaited if _is(inspect.iscoroutinefunction, function) else called


def _is(kind: Callable[[object], bool], function: Function) -> bool:
    return kind(function) or kind(type(function).__call__)


def _streaming(function: Function) -> Callable[[Function, Open], Function] | None:
    if _is(inspect.isasyncgenfunction, function):
        return _async_generator
    return _generator if _is(inspect.isgeneratorfunction, function) else None


def _recording(span: Span) -> Recording:
    return Recording(span, inside(span))


def _function(function: Function, begin: Begin) -> Function:
    # A plain decorator hides the kind of the function under it, whose work is yet to come.
    decorated = inspect.unwrap(function)
    streams: dict[type, Callable[[Function, Open], Function]] = {}
    if inspect.isgeneratorfunction(decorated) or inspect.isasyncgenfunction(decorated):
        streams = {GeneratorType: _generator, AsyncGeneratorType: _async_generator}

    def traced(*args: Any, **kwargs: Any) -> Any:
        try:
            span = begin(args, kwargs)
        except Recorded as recorded:
            return recorded.result
        try:
            with inside(span):
                result = function(*args, **kwargs)
        except BaseException as error:
            span.finish(error=error)
            raise
        if type(result) is CoroutineType:  # isinstance would ask a proxy, which may raise
            return _in_place_of(result, span, lambda take: _awaited(span, take))
        if streams and (stream := streams.get(type(result))):
            return _in_place_of(
                result, span, lambda take: stream(take, lambda *_: _recording(span))()
            )
        _returned(span, result)
        return result

    return traced


def _in_place_of(work: Any, span: Span, follow: Callable[[Function], Any]) -> Any:
    """What `follow` makes to run a coroutine or generator, which it gets from its argument."""

    def take() -> Any:
        dropped.detach()
        return work

    def cancel() -> None:  # before its first step, none of the follower's own code can run
        if type(work) is CoroutineType and inspect.getcoroutinestate(work) == inspect.CORO_CREATED:
            work.close()
        span.finish(status="cancelled")

    follower = follow(take)
    follower.__name__, follower.__qualname__ = work.__name__, work.__qualname__
    dropped = weakref.finalize(follower, cancel)
    dropped.atexit = False
    return follower


def _coroutine(function: Function, begin: Begin) -> Function:
    async def traced(*args: Any, **kwargs: Any) -> Any:
        try:
            span = begin(args, kwargs)
        except Recorded as recorded:
            return recorded.result
        return await _awaited(span, lambda: function(*args, **kwargs))

    return traced


async def _awaited(span: Span, call: Function) -> Any:
    try:
        with inside(span):
            result = await call()
    except BaseException as error:
        span.finish(error=error)
        raise
    _returned(span, result)
    return result


def _returned(span: Span, result: object) -> None:
    if span.output_name and type(result) in _UNNAMED:
        span.keep("output", span.capture(result, span.output_name))
        span.finish()
    else:
        span.finish(result)


def _generator(function: Function, open: Open) -> Function:
    def traced(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        with open(args, kwargs) as stream:
            generator = function(*args, **kwargs)
            step, given = generator.send, None
            while True:
                try:
                    with stream.scope:
                        item = step(given)
                except StopIteration as stop:
                    stream.result = stop.value
                    return stop.value
                stream.note(item)
                try:
                    step, given = generator.send, (yield item)
                except BaseException as thrown:  # GeneratorExit too: that is how close() works
                    step, given = generator.throw, thrown

    flags = getattr(getattr(function, "__code__", None), "co_flags", 0)
    return types.coroutine(traced) if flags & inspect.CO_ITERABLE_COROUTINE else traced


def _async_generator(function: Function, open: Open) -> Function:
    async def traced(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        with open(args, kwargs) as stream:
            generator = function(*args, **kwargs)
            pending = _first_step(generator)
            while True:
                try:
                    with stream.scope:
                        item = await pending
                except StopAsyncIteration:
                    return
                stream.note(item)
                try:
                    pending = generator.asend((yield item))
                except BaseException as thrown:
                    pending = generator.athrow(thrown)

    return traced


def _first_step(generator: AsyncGenerator[Any, Any]) -> Any:
    """Start `generator` unknown to the event loop, whose shutdown would race the wrapper."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(firstiter=None, finalizer=lambda _: None)
    try:
        return generator.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)
