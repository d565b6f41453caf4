"""Gathering the events of one decision. Only those that verify are counted."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from jep.errors import Fault, JepError
from jep.ledger import index
from jepkit.controls.approval.rule import ANSWER, ON_BEHALF, is_a
from jepkit.event_types import DECISION
from jepkit.review import calls
from jepkit.review.item import Item
from jepkit.review.verdict import Shown


@dataclass(eq=False)
class Step:
    """A call with both its events, or a single event, which is then its own `end`."""

    first: Item
    end: Item | None
    outer: "Step | None" = None
    inner: "list[Step]" = field(default_factory=list)

    @property
    def type(self) -> object:
        return self.first.what.get("type")

    @property
    def items(self) -> list[Item]:
        return [self.first, self.end] if self.end and self.end is not self.first else [self.first]

    @property
    def status(self) -> str | None:
        return calls.status_of(self.end) if self.end else "unfinished"

    def outward(self) -> "Iterator[Step]":
        """This step and those around it."""
        step: Step | None = self
        while step:
            yield step
            step = step.outer


class Dossier:
    """`blocks` are the decision and its continuations, and `steps` all that lies inside them.

    `later` are the decisions that supersede, correct or appeal it. Each is in the order of writing.
    """

    def __init__(self, shown: Shown, first: Item) -> None:
        self.shown, self._seen = shown, {first.position}
        self.unverified: set[int] = set()
        self.whole = shown.source.kind in ("ledger", "export")  # others may leave events out
        self.blocks, self.later, self.steps = [self._step(first)], list[Step](), list[Step]()
        for block in self.blocks:  # which grow while they are read
            self._follow(block)
        pending = list(self.blocks)
        for step in pending:
            if step.first.what.get("status") == "started" or step.first.fields["verb"] == "D":
                step.inner = [self._step(child, step) for child in self._inside(step.first)]
                pending += step.inner
                self.steps += step.inner
        for steps in self.blocks, self.later, self.steps:
            steps.sort(key=lambda step: step.first.position)

    def of_type(self, type: str) -> list[Step]:
        return [step for step in self.steps if step.type == type]

    def own(self, type: str) -> list[Step]:
        """What the decider itself stated: not a nested decision, and not another actor."""
        return [
            step
            for step in self.of_type(type)
            if step.outer in self.blocks and step.first.identity[0] == step.outer.first.identity[0]
        ]

    def _follow(self, block: Step) -> None:
        for item in self.shown.source.find(index.label("topic", block.first.hash)):
            if not self._is_new(item) or item.what.get("phase") == "end":
                continue
            if (earlier := earlier_of(self.shown, item)) and earlier.hash == block.first.hash:
                self._seen.add(item.position)
                continues = item.what.get("relation") == "continues"
                (self.blocks if continues else self.later).append(self._step(item))

    def _inside(self, start: Item) -> Iterator[Item]:
        for child in self.shown.source.children(start):
            same_ledger = child.fields.get("aud") == start.fields.get("aud")
            if self._is_new(child) and same_ledger and inside(child):
                self._seen.add(child.position)
                yield child

    def _is_new(self, item: Item) -> bool:
        if not verified(self.shown, item):
            self.unverified.add(item.position)
        return item.position not in self._seen and item.position not in self.unverified

    def _step(self, first: Item, outer: Step | None = None) -> Step:
        if calls.status_of(first) != "started":
            return Step(first, first, outer)
        end = calls.end_of(self.shown.source, first)
        return Step(first, end if end and verified(self.shown, end) else None, outer)


def inside(item: Item) -> bool:
    """Whether it lies in the call that its `ref` names, and does not end or merely follow that."""
    return item.links[0].relation in ON_BEHALF and item.what.get("phase") != "end"


def raise_first_finding(shown: Shown) -> None:
    """For an answer that has no place for findings."""
    for finding in shown.checked()["findings"]:
        place = f"event {finding['position']}: " if finding["position"] else ""
        doubtful = finding["severity"] == "indeterminate"
        raise Fault(finding["code"], place + finding["message"], doubtful)


def verified(shown: Shown, item: Item) -> bool:
    """Whether to count it. What is wrong with it goes into the answer's findings."""
    shown.count(item)
    return not item.faults and not item.bad


def require_verified(shown: Shown, item: Item) -> Item:
    if not verified(shown, item):
        fault = (*item.faults, *shown.source.judge.doubts)[0]
        raise Fault(fault.code, f"event {item.position} does not verify: {fault}", not item.bad)
    return item


def parents_of(shown: Shown, item: Item) -> list[Item]:
    """Those that are here, are what the event pins, and verify."""
    found = [(parent, exact) for _, parent, exact in shown.source.parents(item) if parent]
    return [parent for parent, exact in found if verified(shown, parent) and exact]


def earlier_of(shown: Shown, item: Item) -> Item | None:
    """The decision that this one continues, supersedes, corrects or appeals."""
    if item.what.get("type") != DECISION or "relation" not in item.what:
        return None
    named = (parent for parent in parents_of(shown, item) if parent.hash == item.what.get("topic"))
    return next((parent for parent in named if parent.what.get("type") == DECISION), None)


def decision_of(shown: Shown, item: Item) -> Item:
    """The first event of the decision that `item` is, continues, lies in or answers."""
    named = require_verified(shown, item).position
    while item.what.get("type") != DECISION or item.what.get("phase") == "end":
        link = item.links[0] if item.links else None
        _, outer, exact = shown.source.resolve(link) if link else (None, None, False)
        if outer:
            require_verified(shown, outer)
        leads_on = (
            link and link.digest and (link.relation in ON_BEHALF or is_a(ANSWER, item.fields))
        )
        if not (outer and exact and leads_on):
            raise JepError(
                f"event {named} is no part of a decision: "
                f"`jepkit log --type {DECISION}` lists those"
            )
        item = outer
    while item.what.get("relation") == "continues" and (earlier := earlier_of(shown, item)):
        item = earlier
    return item


def decisions(shown: Shown, reverse: bool = False) -> Iterator[Item]:
    """The first event of each decision that verifies."""
    for item in shown.source.find(index.label("type", DECISION), reverse=reverse):
        what = item.what
        begins = what.get("phase") != "end" and what.get("relation") != "continues"
        if (item.suspect or begins) and verified(shown, item) and what.get("type") == DECISION:
            yield item
