"""The recorder's public interface."""

import functools
import os
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from types import EllipsisType
from typing import TYPE_CHECKING, ParamSpec, Self, TypeVar, Unpack

from hjs.redaction import Redaction
from jep.errors import JepError
from jep.files import StrPath
from jep.keys import Keys
from jep.ledger import Ledger
from jepkit.controls.approval.approvers import Approvers
from jepkit.duration import Duration
from jepkit.event_types import CALL, DECISION, HANDOFF
from jepkit.recorder import carry, lifetime, scope
from jepkit.recorder.arguments import Binder
from jepkit.recorder.blocks import block
from jepkit.recorder.journal import Batch, log
from jepkit.recorder.labels import Kind, Labels, SideEffect, checked
from jepkit.recorder.lower import LowerLevel
from jepkit.recorder.record import Record
from jepkit.recorder.scope import Scope
from jepkit.recorder.scribe import Scribe
from jepkit.recorder.span import NOTHING, Span
from jepkit.recorder.trace import Hook, SubjectFrom, Trace
from jepkit.recorder.wrappers import bound, wraps

if TYPE_CHECKING:
    from jepkit.controls.approval.presented import Presented
    from jepkit.controls.configuration import Parts
    from jepkit.controls.envelope import Envelope, Terms
    from jepkit.controls.scope import Declared, Topics
    from jepkit.recorder.anchors import Anchorer
    from jepkit.recorder.lower import After
    from jepkit.recorder.scope import Source

P = ParamSpec("P")
R = TypeVar("R")


class Recorder(LowerLevel):
    """Records calls as signed events in a ledger, which is made if it does not exist.

    `location` is a path or a postgresql:// URL. `sync=False` gives up only safety against power
    loss. `anchor_every` has the head timestamped by `tsa` in the background and at close.
    `approvers` is a file with the public keys of those who may approve gated calls.
    Safe for threads, tasks and forks. It closes by itself when the process ends.
    """

    def __init__(
        self,
        location: StrPath,
        *,
        sync: bool = True,
        approvers: StrPath | Keys | None = None,
        redact: Redaction | None = None,
        anchor_every: Duration | None = None,
        tsa: str | Sequence[str] = (),
        tsa_root: StrPath | None = None,
        **labels: Unpack[Labels],
    ) -> None:
        defaults, rules = checked(labels), redact or Redaction()
        if not isinstance(rules, Redaction):
            raise TypeError("redact takes a jepkit.Redaction")
        self._approvers = None if approvers is None else Approvers(approvers)
        self._anchorer: Anchorer | None = None
        if anchor_every is not None:
            from jepkit.recorder import anchors

            self._anchorer = anchors.Anchorer(anchor_every, tsa, tsa_root, rules)
        elif tsa or tsa_root:
            raise ValueError("tsa and tsa_root need anchor_every")
        self.ledger = Ledger(location, sync=sync)
        try:
            self.scribe = Scribe(self.ledger, rules, defaults)
        except BaseException:
            self.ledger.close()
            raise
        where = location if "://" in str(location) else Path(location).absolute()
        listed = self._approvers.source if self._approvers else None
        self._reopen = functools.partial(
            type(self), where, sync=sync, approvers=listed, redact=rules, **labels
        )
        self.handle = uuid.uuid4().hex
        lifetime.OPEN[self.handle] = self
        if self._anchorer:
            self._anchorer.start(self.ledger)

    def trace(
        self,
        agent: str,
        action: str | None = None,
        *,
        kind: Kind = "agent",
        side_effect: SideEffect = "unspecified",
        input: object = NOTHING,
        after: "After" = (),
        subject_from: SubjectFrom | None = None,
        requires_approval: bool | int = False,
        approval_expires_in: Duration = "24h",
        rate_limit: str | None = None,
        before: Sequence[Hook] = (),
        **labels: Unpack[Labels],
    ) -> Trace[Span]:
        """Record each call of a function, as a decorator, or one block, with `with`.

        `action` defaults to the function's name, and `input` is a block's. `after` names further
        parents. `subject_from` is a parameter's name, or a function of the arguments by name.
        `requires_approval` is True or a number of people, and `rate_limit` is like "10/hour".
        Each of `before` gets the span ahead of its start, and stops the call by raising.
        """
        call = self._call(CALL, agent, action, kind, side_effect, after, labels)
        binder = Binder
        if rate_limit is not None:
            from jepkit.controls.rate_limit import RateLimit

            before = (*before, RateLimit.parse(rate_limit))
        if requires_approval:
            from jepkit.controls.approval.arguments import ExactBinder
            from jepkit.controls.approval.gate import Gate

            gate = Gate(self.ledger, self._approvers, requires_approval, approval_expires_in)
            before, binder = (*before, gate), ExactBinder
        return Trace(self, Span, call, input, subject_from, before, binder)

    def approval(
        self, *tokens: str | bytes, key: str | None = None
    ) -> "AbstractContextManager[Presented]":
        """A block in which `tokens` may admit one gated call. Its value has the approver's `edits`.

        Under an idempotency `key`, a repeated call raises with the same request and, once it has
        run, raises `AlreadyRun`.
        """
        from jepkit.controls.approval.presented import presenting

        return presenting(self.scribe.origin, tokens, key)

    def declare_scope(
        self, *, recorded: "Topics" = (), on_request: "Topics" = (), not_recorded: "Topics" = ()
    ) -> "Declared":
        """State, in clear and in the ledger's name, what it covers. A repeat writes nothing."""
        from jepkit.controls.scope import declare

        return declare(self.scribe, recorded, on_request, not_recorded)

    def decision(
        self,
        agent: str,
        action: str = "decide",
        *,
        kind: Kind = "agent",
        side_effect: SideEffect = "unspecified",
        input: object = NOTHING,
        after: "After" = (),
        **terms: "Unpack[Terms]",
    ) -> "Trace[Envelope]":
        """A block that records what it read, which model it asked, and what it did.

        Beside labels it takes the terms of its envelope, such as `risk`, `about` and `supersedes`.
        """
        from jepkit.controls.envelope import Envelope, unfold

        labels, links, before = unfold(self, agent, terms)
        further = (*links, *self._further(after))
        call = self._call(DECISION, agent, action, kind, side_effect, further, labels)
        return Trace(self, Envelope, call, input, before=before)

    def configure(self, agent: str, **parts: "Unpack[Parts]") -> str:
        """Pin an agent's configuration, and return the hash that its events name from now on."""
        from jepkit.controls.configuration import configure

        return configure(self, agent, **parts)

    def handoff(
        self,
        to: str,
        task: str,
        *,
        agent: str | None = None,
        input: object = NOTHING,
        after: "After" = (),
        **labels: Unpack[Labels],
    ) -> Record:
        """Record, as a D event, that `agent` hands `task` to another. `task` stands in clear.

        `agent` defaults to that of the enclosing call. Pass the result to `context` or `carry`.
        """
        span = self.current() if agent is None else None
        if span is None and agent is None:
            raise ValueError("a handoff outside a traced call needs agent=")
        what = {"type": HANDOFF, "action": "handoff", "delegatee": to, "scope": task}
        what |= {"actor_kind": span.what["actor_kind"] if span else "agent"}
        evidence = {} if input is NOTHING else {"input": input}
        who = span.who if span else str(agent)
        return self.record(who, what, verb="D", evidence=evidence, after=after, **labels)

    @block
    def context(
        self,
        parent: "Source | str | EllipsisType | None" = ...,
        *,
        after: "After" = (),
        **labels: Unpack[Labels],
    ) -> Iterator[None]:
        """A block whose calls get these labels and parents. It records nothing itself.

        `parent` is a span, an event, a token from `carry`, or None for none.
        """
        base = self._scope(parent)
        links = base.links + self._further(after)
        with Scope(base.span, links, base.labels | checked(labels), base.batches):
            yield

    def carry(self, parent: "Source | EllipsisType" = ...) -> str:
        """A token for `context` in another process or service: the enclosing call, or `parent`."""
        return carry.pack(self.scribe, self._scope(parent))

    def bind(self, function: Callable[P, R]) -> Callable[P, R]:
        """`function`, to run on another thread as if it were called here, outside any batch."""
        return wraps(function, bound(function, scope.current()))

    def current(self) -> Span | None:
        """The innermost call of this ledger that is running here."""
        span = scope.current().span
        return span and span.nearest(self.scribe.origin)

    @block
    def batch(self) -> Iterator[None]:
        """Let this context's read-only events wait for one commit, at the end of the block."""
        journal, here, batch = self.scribe.journal, scope.current(), Batch()
        journal.batches.add(batch)
        try:
            with Scope(here.span, here.links, here.labels, (*here.batches, batch)):
                yield
        finally:
            journal.batches.discard(batch)
            journal.settle(here.batches)

    @property
    def anchor_error(self) -> str | None:
        """Why the latest attempt to anchor failed, if it did."""
        return self._anchorer.error if self._anchorer else None

    def close(self) -> None:
        """Commit what waits, anchor, and release the ledger. Raises if any write had failed."""
        if lifetime.OPEN.pop(self.handle, None) is None:
            return
        try:
            self.scribe.journal.close()
        finally:
            if self._anchorer:
                self._anchorer.close()
            self.ledger.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            self.close()
        except JepError as failure:
            if not isinstance(error, Exception | KeyboardInterrupt):
                raise
            log.error("%s", failure)  # the block's own exception stands

    def __reduce__(self) -> tuple[object, ...]:
        return lifetime.unpickle, (self.handle, self._reopen, os.getpid(), self.scribe.stamps)
