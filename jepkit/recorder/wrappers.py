"""A wrapper for each kind of callable, which is of that same kind."""

import inspect
import sys
from collections.abc import AsyncGenerator, Callable, Generator
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import Any

from hjs.capture import MAX_SIZE, Captured
from jepkit.recorder.rehearsal import Recorded
from jepkit.recorder.scope import Scope, Suspended
from jepkit.recorder.span import NOTHING, Span

Function = Callable[..., Any]
Begin = Callable[[tuple[Any, ...], dict[str, Any]], Span]


def inside(span: Span) -> Scope:
    return Scope(span, (), span.labels, span.batches)


def wrap(function: Function, begin: Begin) -> Function:
    for kind, wrapper in (
        (inspect.isasyncgenfunction, _async_generator),
        (inspect.isgeneratorfunction, _generator),
        (inspect.iscoroutinefunction, _coroutine),
    ):
        if kind(function) or kind(type(function).__call__):
            return wrapper(function, begin)
    return _function(function, begin)


def bound(function: Function, here: Scope) -> Function:
    """`function`, with the parents and labels of `here` wherever it runs, and in no batch."""

    def called(*args: Any, **kwargs: Any) -> Any:
        with Scope(here.span, here.links, here.labels, ()):
            return function(*args, **kwargs)

    async def awaited(*args: Any, **kwargs: Any) -> Any:
        with Scope(here.span, here.links, here.labels, ()):
            return await function(*args, **kwargs)

    return awaited if inspect.iscoroutinefunction(function) else called


def _function(function: Function, begin: Begin) -> Function:
    # A plain decorator hides the kind of the function under it, whose work is yet to come.
    decorated = inspect.unwrap(function)
    streams: dict[type, Callable[[Function, Begin], Function]] = {}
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
            return _awaited(span, lambda: result)
        if streams and (stream := streams.get(type(result))):
            return stream(lambda: result, lambda *_: span)()
        _returned(span, result)
        return result

    return traced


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
    # Nothing but its function's name says that the text from get_password() is a secret.
    if type(result) in (str, bytes) and span.scribe.rules.is_secret(span.what["action"]):
        span.keep("output", span.capture(result, span.what["action"]))
        span.finish()
    else:
        span.finish(result)


def _generator(function: Function, begin: Begin) -> Function:
    def traced(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        with _Stream(begin(args, kwargs)) as stream:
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

    return traced


def _async_generator(function: Function, begin: Begin) -> Function:
    async def traced(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        with _Stream(begin(args, kwargs)) as stream:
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


class _Stream:
    """Collects what a generator yields, up to the size of one value, and finishes its span."""

    def __init__(self, span: Span) -> None:
        self.scope = Suspended(inside(span))
        self.result: object = NOTHING
        self._span = span
        self._items: list[object] = []
        self._caveats: set[str] = set()
        self._room = MAX_SIZE

    def note(self, item: object) -> None:
        if self._room <= 0:
            self._caveats.add("truncated")
        elif type(item) is str:  # redacted at the end, when its neighbours are known
            self._items.append(item)
            self._room -= len(item) + 1
        else:
            captured = self._span.capture(item, room=self._room)
            self._items.append(captured.value)
            self._caveats.update(captured.caveats)
            self._room -= captured.size

    def __enter__(self) -> "_Stream":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        output: dict[str, object] = {"yielded": self._without_split_secrets()}
        if self.result is not NOTHING:
            output["returned"] = self.result
        value, caveats, size = self._span.capture(output)
        self._span.keep("output", Captured(value, tuple(sorted({*caveats, *self._caveats})), size))
        self._span.finish(error=error)

    def _without_split_secrets(self) -> list[object]:
        """A model streams text in small pieces. If together they hold a secret, they are joined."""
        pieces = [item for item in self._items if type(item) is str]
        if len(pieces) > 1 and "redacted" in self._span.capture(text := "".join(pieces)).caveats:
            self._caveats.add("inexact")
            return [text, *(item for item in self._items if type(item) is not str)]
        return self._items
