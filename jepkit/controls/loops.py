"""Bounded loops: every attempt is recorded, and the last failure goes to a person."""

import inspect
from collections.abc import AsyncIterator, Callable, Iterator

from jep.errors import JepError
from jepkit.event_types import ESCALATION
from jepkit.recorder import Record, Recorder, Span


class Exhausted(Exception):
    """No attempt succeeded. `event` is the escalation, and `__cause__` the last failure."""

    event: Record | None = None

    def __init__(self, action: str, attempts: int, escalated_to: str) -> None:
        super().__init__(action, attempts, escalated_to)
        self.action, self.attempts, self.escalated_to = action, attempts, escalated_to

    def __str__(self) -> str:
        return f"{self.action} failed {self.attempts} times, and goes to {self.escalated_to}"


class Attempt:
    """A block that succeeds by ending, and fails by raising. `previous` is the last failure."""

    span: Span | None = None
    error: BaseException | None = None

    def __init__(self, loop: "Attempts", last: "Attempt | None") -> None:
        self.number: int = last.number + 1 if last else 1
        self.previous = last.error if last else None
        self._retry_on = loop.retry_on
        self._block = loop.recorder.trace(
            loop.agent,
            loop.action,
            after=[last.span] if last and last.span else [],
            before=[lambda span: span.describe({"attempt": self.number, "limit": loop.limit})],
        )

    def __enter__(self) -> Span:
        if self.span:
            raise RuntimeError("an attempt can be made only once")
        self.span = self._block.__enter__()
        return self.span

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        self._block.__exit__(kind, error, traceback)
        self.error = error
        return isinstance(error, self._retry_on) and _is_the_step_s_own(error)


def _is_the_step_s_own(error: Exception) -> bool:
    """Not a failure to record, a wait for approval, or the pause of a LangGraph interrupt."""
    pauses = any(kind.__name__ == "GraphBubbleUp" for kind in type(error).__mro__)
    return not (pauses or isinstance(error, JepError))


class Attempts:
    """`for attempt in Attempts(...):` and in it `with attempt:`, until one ends without raising.

    After `limit` failures it records an escalation to the person `escalate_to`, calls
    `on_exhausted` with an `Exhausted`, and raises that. For an async hook use `async for`.
    """

    def __init__(
        self,
        recorder: Recorder,
        agent: str,
        action: str,
        *,
        limit: int,
        escalate_to: str,
        on_exhausted: Callable[[Exhausted], object] = lambda _: None,
        retry_on: type[Exception] | tuple[type[Exception], ...] = Exception,
    ) -> None:
        if type(limit) is not int or limit < 1:
            raise ValueError("limit must be a whole number of attempts, at least 1")
        if not isinstance(escalate_to, str) or not escalate_to.strip():
            raise ValueError("escalate_to must name a person")
        if not callable(on_exhausted):
            raise TypeError("on_exhausted must be a function")
        self.recorder, self.agent, self.action = recorder, agent, action
        self.limit, self.retry_on = limit, retry_on
        self._escalate_to, self._hook = escalate_to, on_exhausted

    def __iter__(self) -> Iterator[Attempt]:
        if inspect.iscoroutinefunction(self._hook):
            raise TypeError("on_exhausted is async, so loop with `async for`")
        try:
            yield from self._attempts()
        except Exhausted as exhausted:
            self._hook(exhausted)
            raise

    async def __aiter__(self) -> AsyncIterator[Attempt]:
        try:
            for attempt in self._attempts():
                yield attempt
        except Exhausted as exhausted:
            if inspect.isawaitable(result := self._hook(exhausted)):
                await result
            raise

    def _attempts(self) -> Iterator[Attempt]:
        attempt = None
        for _ in range(self.limit):
            yield (attempt := Attempt(self, attempt))
            if attempt.span is None:
                raise RuntimeError("make each attempt in a `with attempt:` block")
            if attempt.error is None:
                return
        assert attempt and attempt.span
        exhausted = Exhausted(self.action, self.limit, self._escalate_to)
        what = {"action": self.action, "attempts": self.limit, "to": self._escalate_to}
        # Not `required`: the person must hear of it even if the ledger cannot be written.
        exhausted.event = self.recorder.record(
            self.agent, what | {"type": ESCALATION}, after=[(attempt.span, "caused-by")]
        )
        self.recorder.scribe.journal.settle()
        raise exhausted from attempt.error
