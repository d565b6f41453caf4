"""The level that controls and framework integrations build on."""

from collections.abc import Iterable, Mapping, Sequence
from types import EllipsisType
from typing import TYPE_CHECKING, Unpack, get_args

from jep.canonical import Json
from jep.event import judgment
from jep.shape import check_shape
from jepkit.event_types import CALL
from jepkit.recorder import carry, scope
from jepkit.recorder.labels import Kind, Labels, SideEffect, checked, one_of
from jepkit.recorder.record import Record
from jepkit.recorder.scope import Scope
from jepkit.recorder.scribe import Scribe
from jepkit.recorder.span import NOTHING, Call, Span, links_to
from jepkit.recorder.trace import Hook, Trace

if TYPE_CHECKING:
    from jepkit.recorder.scope import Link, Source
    from jepkit.recorder.span import Further

    Parent = Source | str | EllipsisType | None
    After = Source | str | Iterable[Further | str]  # further parents; a text is a token


class LowerLevel:
    """`parent` is the enclosing call unless it is a span, an event, a token, or None for none.

    Times are Unix seconds. Members of `what` are redacted, but stand in clear.
    """

    scribe: Scribe

    def start(
        self,
        agent: str,
        action: str,
        *,
        type: str = CALL,
        kind: Kind = "agent",
        side_effect: SideEffect = "unspecified",
        input: object = NOTHING,
        what: Json | None = None,
        parent: "Parent" = ...,
        after: "After" = (),
        at: float | None = None,
        before: Sequence[Hook] = (),
        **labels: Unpack[Labels],
    ) -> Span:
        """Begin a call that `Span.finish` ends, on any thread. Sets no context variable."""
        call = self._call(type, agent, action, kind, side_effect, after, labels)
        hooks = (lambda span: span.describe(what), *before) if what else before
        return Trace(self, Span, call, before=hooks).begin(self._scope(parent), input, call, at)

    def record(
        self,
        agent: str,
        what: Json,
        *,
        verb: str = "J",
        evidence: Mapping[str, object] | None = None,
        parent: "Parent" = ...,
        after: "After" = (),
        at: float | None = None,
        required: bool = False,
        **labels: Unpack[Labels],
    ) -> Record:
        """Record one event. Its first parent is its `ref`, and so the target of a V or T event.

        A `required` event is committed at once, or else this raises. Any other is treated like
        the end of a read-only call.
        """
        call = Call(self.actor(agent), {}, checked(labels), self._further(after))
        span = Span(self.scribe, call, self._scope(parent), at)
        span.attach(evidence or {})
        span.describe(what)
        target = "sha256:" + "0" * 64 if span.links() else None
        check_shape(judgment(call.who, span.what, ref=target) | {"verb": verb})
        record = span.emit({}, verb)
        if required:
            self.scribe.journal.require(record)
        else:
            self.scribe.journal.settle(span.batches)
        return record

    def stamp(self, agent: str, what: Json) -> None:
        """Put these members in the `what` of each later event of `agent`, such as `config`."""
        who = self.actor(agent)
        stamps = self.scribe.stamps
        stamps[who] = stamps.get(who, {}) | self.scribe.members(what, frozenset())

    def _call(
        self,
        type: str,
        agent: str,
        action: str | None,
        kind: str,
        side_effect: str,
        after: "After",
        labels: Labels,
    ) -> Call:
        what = {
            "type": self.scribe.label(type),
            "actor_kind": one_of("kind", kind, get_args(Kind)),
            "side_effect": one_of("side_effect", side_effect, get_args(SideEffect)),
        }
        if action is not None:
            what["action"] = self.scribe.label(action)
        return Call(self.actor(agent), what, checked(labels), self._further(after))

    def actor(self, agent: str) -> str:
        """The `who` of an agent's events."""
        if not isinstance(agent, str):
            raise TypeError('agent must be a name, as in @recorder.trace(agent="planner")')
        if agent in ("", self.scribe.origin):
            raise ValueError("agent must not be empty, or the ledger's own name")
        return self.scribe.label(agent)

    def _further(self, after: "After") -> "tuple[Link, ...]":
        parents: list[Further] = []
        for each in after if isinstance(after, Iterable) and type(after) is not str else [after]:
            if isinstance(each, str):
                parents += (parent for parent, _ in carry.unpack(self.scribe, each)[0])
            else:
                parents.append(each)
        return links_to(parents)

    def _scope(self, parent: "Parent") -> Scope:
        here = scope.current()
        if parent is ...:
            return here
        if parent is None:
            return Scope(None, (), here.labels, here.batches)
        if isinstance(parent, str):
            links, labels = carry.unpack(self.scribe, parent)
            return Scope(None, links, here.labels | labels, here.batches)
        if isinstance(parent, Span):
            return Scope(parent, (), here.labels | parent.labels, here.batches)
        handed = isinstance(parent, Record) and parent.unsigned["verb"] == "D"
        relation = "delegated-from" if handed else "derived-from"
        return Scope(None, links_to([parent], relation), here.labels, here.batches)
