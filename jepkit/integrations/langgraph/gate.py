"""The approval gate as an interrupt."""

import asyncio
import functools
import inspect
import threading
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeVar, cast

from langgraph.errors import GraphInterrupt

from hjs.sealed import CAVEATS
from jep.canonical import Json, decode
from jep.errors import JepError
from jepkit.controls.approval import exact, rule
from jepkit.controls.approval.arguments import ExactBinder, is_gated
from jepkit.controls.approval.errors import AlreadyRun, ApprovalRefused, ApprovalRequired
from jepkit.controls.approval.messages import Request
from jepkit.evidence import Disclosure
from jepkit.integrations.langgraph.task import Task, result_in
from jepkit.integrations.langgraph.tokens import worth_presenting
from jepkit.recorder import Recorder
from jepkit.recorder.journal import log

P = ParamSpec("P")
R = TypeVar("R")

_POLL = 0.005  # seconds between a coroutine's looks at a lock that it shares with threads
_NESTED = "a call cannot pause for approval while an approved call runs around it or on its thread"

_inside = ContextVar("jepkit.langgraph.gated", default=False)


def interrupt_for_approval(recorder: Recorder) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Put this above `@recorder.trace(..., requires_approval=...)`.

    In a graph, a call then interrupts with its request, and `Command(resume=token)` runs it, with
    the approver's edits. A rejection raises `ApprovalRefused`. When the node runs again the call
    returns its earlier result, or raises `AlreadyRun` if there is none.
    """

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError("a generator cannot pause for approval: it could not be repeated")
        if not is_gated(function):  # it would run at once, under a name that says otherwise
            raise TypeError(
                "interrupt_for_approval goes above @recorder.trace(..., requires_approval=True)"
            )
        target = cast("Callable[..., Any]", function)

        def gated(*args: Any, **kwargs: Any) -> Any:
            if not (task := Task.current()):
                return target(*args, **kwargs)
            if _inside.get() or task.shared.thread == threading.get_ident():
                raise JepError(_NESTED)
            with task.shared.turn:
                try:  # around a plain function, the coroutine never suspends
                    _Call(recorder, task, target, args, kwargs).run().send(None)
                except StopIteration as done:
                    return done.value

        async def gated_coroutine(*args: Any, **kwargs: Any) -> Any:
            if not (task := Task.current()):
                return await target(*args, **kwargs)
            if _inside.get():
                raise JepError(_NESTED)
            while not task.shared.turn.acquire(blocking=False):
                await asyncio.sleep(_POLL)
            try:
                return await _Call(recorder, task, target, args, kwargs).run()
            finally:
                task.shared.turn.release()

        wrapper = gated_coroutine if inspect.iscoroutinefunction(function) else gated
        return cast("Callable[P, R]", functools.wraps(function)(wrapper))

    return decorate


class _Call:
    """The gated calls of a node take turns, and none starts once one has paused the node.

    Otherwise the graph could return its interrupt while an approved call is half done.
    """

    def __init__(
        self,
        recorder: Recorder,
        task: Task,
        function: Callable[..., Any],
        args: tuple[Any, ...],
        kwargs: Json,
    ) -> None:
        self._recorder, self._task, self._function = recorder, task, function
        self._args, self._kwargs = args, kwargs
        # Parallel calls arrive in any order, so a call is known by its arguments. Its object is
        # left out: the effect may change it.
        binder, call = ExactBinder(function), b""
        arguments = binder.bind(args, kwargs)
        arguments.pop(binder.receiver or "self", None)
        with suppress(exact.Inexact):  # the gate will refuse them, and say why
            call = exact.encode((getattr(function, "__qualname__", ""), arguments))
        secret = recorder.ledger.secret("approval")
        self._key = exact.binding(secret, "", "langgraph", (call, task.place_of(call)))

    async def run(self) -> Any:
        task, shared = self._task, self._task.shared
        if shared.paused:
            raise GraphInterrupt(shared.paused)
        shared.thread, outside = threading.get_ident(), _inside.set(True)
        try:
            note = task.note_of(self._key)
            result = result_in(note) if note and "result" in note else await self._pass_gate()
        except Exception:
            if not shared.paused:
                task.decided(self._key)
            raise
        finally:
            shared.thread = None
            _inside.reset(outside)
        task.decided(self._key, result)
        return result

    async def _pass_gate(self) -> Any:
        try:
            return await self._attempt()
        except ApprovalRefused:
            raise
        except ApprovalRequired as pending:
            request = pending.request
        for tokens in worth_presenting(self._task.answers(request), Request.read(request)):
            try:
                return await self._attempt(*tokens)
            except ApprovalRefused as refusal:
                if refusal.code == rule.REJECTED:
                    raise
                log.warning("%s", refusal)
        raise self._task.pause()

    async def _attempt(self, *tokens: str) -> Any:
        try:
            with self._recorder.approval(*tokens, key=self._key) as approval:
                args, kwargs = self._edited(approval.edits)
                result = self._function(*args, **kwargs)
                return await result if inspect.iscoroutinefunction(self._function) else result
        except AlreadyRun as earlier:
            if earlier.status == "success" and (output := self._recorded_output(earlier.position)):
                return output["value"]
            raise

    def _edited(self, edits: Json) -> tuple[tuple[Any, ...], Json]:
        if not edits:
            return self._args, self._kwargs
        bound = inspect.signature(self._function).bind(*self._args, **self._kwargs)
        bound.apply_defaults()
        for name, parameter in bound.signature.parameters.items():
            value = bound.arguments[name]
            if parameter.kind is parameter.VAR_KEYWORD:
                bound.arguments[name] = {key: edits.get(key, item) for key, item in value.items()}
            elif parameter.kind is not parameter.VAR_POSITIONAL:
                bound.arguments[name] = edits.get(name, value)
            elif isinstance(items := edits.get(f"*{name}"), list):
                bound.arguments[name] = tuple(items)
        return bound.args, bound.kwargs

    def _recorded_output(self, position: int) -> Json | None:
        """After a crash only the ledger has the result. It serves if it equals the original."""
        ledger = self._recorder.ledger
        disclosure = Disclosure(ledger, "resume", positions=[position])
        with ledger.transaction() as transaction:
            view = transaction.view
            items = disclosure.open(view, position, decode(view.entry(position)))
        output = next((item.content for item in items if item.name == "output"), None)
        return output if output and output.keys().isdisjoint(CAVEATS) else None
