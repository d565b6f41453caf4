"""One call, from its start to its end."""

import time
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

import jac
import jep
from hjs.capture import Captured
from jep.canonical import Json
from jep.errors import JepError
from jep.ledger import Transaction
from jep.ledger.store import SLOTS
from jepkit.recorder.failures import exceptions_in, status_of
from jepkit.recorder.journal import log
from jepkit.recorder.labels import Status, one_of
from jepkit.recorder.record import Pinned, Record
from jepkit.recorder.scope import Scope
from jepkit.recorder.scribe import Scribe, Sealed
from jepkit.recorder.secrecy import Secrecy

if TYPE_CHECKING:
    from jepkit.recorder.scope import Link, Source

    Further = Source | Link  # a further parent, with a relation unless that is "depends-on"

NOTHING: Any = object()  # no value, where None is one

MAX_PARENTS = 1000

_RECENT = 64  # how many of its inner calls' failures a call remembers


class Call(NamedTuple):
    """What is known of a call before it is made, checked and redacted."""

    who: str
    what: Json
    labels: dict[str, Any]
    links: "tuple[Link, ...]" = ()


class Span(Secrecy):
    """A call being recorded. It touches no context variable, and may finish on any thread.

    `start` and `end` are its events, once they exist. `arguments` are the call's, unredacted.
    """

    start: Record | None = None
    end: Record | None = None
    outer: "Span | None" = None
    enclosing: "Span | None" = None  # the nearest outer span in the same ledger
    decisions: "tuple[Span, ...]" = ()  # those around this span, itself included
    last_read: Record | None = None
    arguments: Any = None
    receiver: object = None  # a method's object, which is not recorded
    output_name = ""  # a secret name, if the function has one
    _output: Captured | None = None
    _evidence: tuple[Sealed, ...] = ()
    _earlier: tuple[Sealed, ...] = ()  # the evidence of the start
    _further: "tuple[Link, ...]" = ()
    _checks: tuple[Callable[[Transaction], object], ...] = ()
    _sync: bool | None = None
    _failures: tuple[tuple[BaseException, Record], ...] = ()

    def __init__(self, scribe: Scribe, call: Call, scope: Scope, at: float | None = None) -> None:
        self.scribe = scribe
        self.who = call.who
        self.what = call.what
        self.labels = scope.labels | call.labels if call.labels else scope.labels
        self.batches = scope.batches
        self._links = scope.links + call.links
        self._began = time.time() if at is None else _moment(at)
        self._clock = time.perf_counter_ns() if at is None else None
        if outer := scope.span:
            self.outer, self._secrets = outer, outer.secrets
            if outer := outer.nearest(scribe.origin):
                self.enclosing, self.decisions = outer, outer.decisions
                self._links = ((outer, "derived-from"), *self._links, *outer.reads())

    def output(self, value: object) -> None:
        """Set what a `with` block produced. A traced function's result is set for it."""
        self._output = self.capture(value)

    def depends_on(self, *parents: "Further | BaseException") -> None:
        """Name further parents, for this call's next event.

        An exception that this call caught stands for the inner call that raised it.
        """
        if len(self._further) + len(parents) > MAX_PARENTS:
            raise ValueError(f"an event can have at most {MAX_PARENTS} further parents")
        for parent in parents:
            sources = self._raisers(parent) if isinstance(parent, BaseException) else [parent]
            self._further += links_to(sources)

    def describe(self, what: Json) -> None:
        """Add members to the `what` of this call's events from now on. They stand in clear."""
        self.what = self.what | self.scribe.members(what, self.secrets)

    def attach(self, evidence: Mapping[str, object]) -> None:
        """Add named evidence to this call's next event."""
        if len(self._evidence) + len(evidence) > SLOTS - 2:  # the output and the error need two
            raise ValueError(f"an event can have at most {SLOTS - 2} named items of evidence")
        if len(evidence) > 1:
            self.capture(dict(evidence))  # a secret named in one item may stand bare in another
        for name, value in evidence.items():
            self.keep(name, self.capture(value, name))

    def admit_if(self, check: Callable[[Transaction], object], sync: bool | None = None) -> None:
        """Run `check` in the ledger transaction that commits the start. Use it from `before`.

        If `check` raises, nothing of the transaction is kept and the call does not run.
        """
        self._checks += (check,)
        self._sync = self._sync or sync

    def finish(
        self,
        output: object = NOTHING,
        *,
        error: BaseException | None = None,
        status: Status | None = None,
        at: float | None = None,
    ) -> Record:
        """Record the end, once. A failed write is logged and raised at the next call or close."""
        if self.end:
            return self.end
        if error is not None and not isinstance(error, BaseException):
            raise TypeError(f"error is an exception, not a {type(error).__name__}")
        ended = time.time() if at is None else _moment(at)
        if at is None and self._clock is not None:
            elapsed = (time.perf_counter_ns() - self._clock) // 1000
        else:
            elapsed = max(0, round((ended - self._began) * 1e6))
        outcome: Json = {"status": "success", "duration_us": elapsed}
        if output is not NOTHING:
            self._output = self.capture(output)
        if self._output:
            self.keep("output", self._output)
        if error is not None:
            outcome["status"] = status_of(error)
            outcome["error_type"] = self.scribe.label(type(error).__name__)
            if self.receiver is not None:  # a client's errors tend to quote its credentials
                self.meet(self.receiver)
            self.keep("error", self.capture(error))
            self._further += links_to(self._raisers(error), "caused-by")
        if status is not None:
            outcome["status"] = one_of("status", status, get_args(Status))
        end = self._write_end(outcome, ended)
        if error is not None and self.enclosing:
            self.enclosing._remember(error, end)
        self.arguments = self.receiver = self._output = None
        self._failures = ()
        read_only = self.what["side_effect"] == "read_only"
        self.scribe.journal.settle(self.batches if read_only else ())
        return end

    # The rest is for the recorder's own modules.

    def nearest(self, origin: str) -> "Span | None":
        """This span or the nearest around it that belongs to the ledger `origin`."""
        return self if self.scribe.origin == origin else self.outer and self.outer.nearest(origin)

    def keep(self, name: str, value: Captured, labels: dict[str, Any] | None = None) -> None:
        self._evidence += (self.scribe.seal(name, value, labels or self.labels),)

    def reads(self) -> "list[Link]":
        """The latest read of each decision around here. Each read links to the one before."""
        return [(span.last_read, "depends-on") for span in self.decisions if span.last_read]

    def begin(self) -> None:
        """Do what must come before the call runs. Raises if the call must not run."""
        journal = self.scribe.journal
        if self._checks:
            self.links()  # opens the enclosing call, outside the transaction
            journal.admit(self.who, self._checks, self.opened, self._sync)
        elif self.what["side_effect"] != "read_only":
            journal.require(self.opened())
        elif self.enclosing and not self.enclosing.start:
            self.links()
            journal.settle(self.batches)
        else:
            return
        if self._clock is not None:
            self._clock = time.perf_counter_ns()

    def opened(self) -> Record:
        """The event that inner calls link to: the start, which is made now if it is missing."""
        if first := self.start or self.end:
            return first
        links = self.links()
        with self.scribe.journal.ordering:
            if first := self.start or self.end:
                return first
            what = self.what | {"status": "started"}
            self._earlier, self._evidence, self._further = self._evidence, (), ()
            self.start = self.scribe.write(
                self.who, what, self._began, self.labels, links, self._earlier
            )
            return self.start

    def emit(self, what: Json, verb: str = "J") -> Record:
        """Make this span one event, with neither a start nor an outcome."""
        links = self.links()
        self.end = self.scribe.write(
            self.who, self.what | what, self._began, self.labels, links, self._evidence, verb
        )
        return self.end

    def links(self) -> list[tuple[jac.Parent, str]]:
        """The parents of this span's first event. Those that have no event yet get one."""
        return self._parents((*self._links, *self._further))

    def _parents(self, links: "Iterable[Link]") -> list[tuple[jac.Parent, str]]:
        """The events that `links` stand for, each once."""
        events: dict[tuple[str, str], tuple[jac.Parent, str]] = {}
        for source, relation in links:
            parent: jac.Parent
            if isinstance(source, Span):
                inside = source is self.enclosing
                parent = source.opened() if inside else source.end or source.opened()
            else:
                parent = source
            if type(parent) is not Record or parent.journal is not self.scribe.journal:
                try:
                    parent = Pinned(parent.identity, parent.hash)
                except JepError as failure:  # another recorder's, which must not fail this call
                    log.error("a parent is left out: %s", failure)
                    continue
            events.setdefault(parent.identity, (parent, relation))
        return list(events.values())

    def _write_end(self, outcome: Json, when: float) -> Record:
        further = (*self._further, *self.reads()) if self.decisions else self._further
        later = self._parents(further) if further else []
        whole = self._parents((*self._links, *further)) if self._links and not self.start else later
        with self.scribe.journal.ordering:
            if self.end is None:
                what = self.what | outcome
                if self.start:
                    what["phase"] = "end"
                    whole = [(self.start, "derived-from"), *later]
                self.end = self.scribe.write(
                    self.who, what, when, self.labels, whole, self._evidence, "J", self._earlier
                )
                self._links = self._further = self._evidence = self._earlier = ()
            return self.end

    def _remember(self, error: BaseException, end: Record) -> None:
        with self.scribe.journal.ordering:
            if not self.end:
                self._failures = (*self._failures[-_RECENT:], (error, end))

    def _raisers(self, error: BaseException) -> list[Record]:
        """The inner calls whose exception is `error`, or is wrapped in it."""
        wrapped = exceptions_in(error)
        return [end for failure, end in self._failures if id(failure) in wrapped]


def links_to(parents: "Iterable[Further]", relation: str = "depends-on") -> "tuple[Link, ...]":
    """Raises now what would otherwise be raised when the event is written."""
    links = tuple(each if isinstance(each, tuple) else (each, relation) for each in parents)
    for source, name in links:
        one_of("a relation", name, jac.RELATIONS)
        if not isinstance(source, Span | Record | Pinned | jep.Event):
            raise TypeError(f"a parent is a span or an event, not {type(source).__name__}")
    return links


def _moment(at: float) -> float:
    if not 0 <= at < 2**33:
        raise ValueError("a time must be in Unix seconds")
    return at
