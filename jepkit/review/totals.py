"""`stats`: a fold over the events, which can be continued as a ledger grows."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from decimal import Decimal
from typing import TypedDict

from jep.errors import Fault
from jep.event import without_signature
from jep.ledger import Checkpoint
from jepkit.event_types import ESCALATION, READ
from jepkit.review import calls
from jepkit.review.item import Item, text
from jepkit.review.source import Source
from jepkit.review.summary import Usage, action_of, dropped_by, usage_of, when_of
from jepkit.review.verdict import Checked, Verdicts

_HOUR = 3600


class Outcomes(TypedDict):
    calls: int
    success: int
    failed: int
    cancelled: int
    unfinished: int


class Group(Outcomes):
    name: str | None


class Hour(Outcomes):
    start: int
    """Unix seconds. A call belongs to the hour in which it claims to have ended, if it did."""


class Spend(TypedDict):
    """Sums of what providers reported. `unpriced` calls reported no cost, and add nothing."""

    name: str | None
    calls: int
    input_tokens: float | None
    """None if no call reported any."""
    output_tokens: float | None
    cost: float
    unpriced: int


class Escalations(Spend):
    changed: int
    unchanged: int


class Stats(Checked):
    events: int
    """Those counted: neither invalid nor a repetition."""
    own_events: int
    reads: int
    handoffs: int
    exhausted_loops: int
    dropped: int
    """What integrations say that they could not record."""
    calls: Outcomes
    by_actor: list[Group]
    by_action: list[Group]
    by_side_effect: list[Group]
    by_hour: list[Hour]
    models: Spend
    by_model: list[Spend]
    by_tier: list[Spend]
    escalations: Escalations


@dataclass
class _Spending:
    calls: int = 0
    input_tokens: float | None = None
    output_tokens: float | None = None
    cost: Decimal = Decimal(0)
    unpriced: int = 0

    def add(self, usage: Usage) -> None:
        self.calls += 1
        self.input_tokens = _plus(self.input_tokens, usage["input_tokens"])
        self.output_tokens = _plus(self.output_tokens, usage["output_tokens"])
        self.cost += Decimal(str(usage["cost"] or 0))
        self.unpriced += usage["cost"] is None

    def named(self, name: str | None = None) -> Spend:
        return Spend(
            name=name,
            calls=self.calls,
            input_tokens=self.input_tokens,
            output_tokens=self.output_tokens,
            cost=float(self.cost),
            unpriced=self.unpriced,
        )


class Totals:
    """Keep one, and `update` it with each new snapshot: it reads only what was added.

    It starts over unless the head extends the last one, and is trusted as that was. What it has
    counted is not read again, so a later edit to the stored copy is for `verify` to find.
    """

    def __init__(self) -> None:
        self._start_over()

    def _start_over(self) -> None:
        self._head: Checkpoint | None = None
        self._doubts: list[str] = []
        self._verdicts = Verdicts()
        self._counts = Counter[str]()
        self._outcomes: dict[str, dict[str | int | None, Counter[str]]] = defaultdict(
            lambda: defaultdict(Counter)
        )
        self._spending: dict[str, dict[str | None, _Spending]] = defaultdict(
            lambda: defaultdict(_Spending)
        )
        self._open: set[int] = set()
        self._ended_early: set[int] = set()

    def update(self, source: Source) -> Stats:
        state, doubts = source.state, [fault.code for fault in source.judge.doubts]
        same = self._head and state and state.extends(self._head, source.view)
        if not same or doubts != self._doubts:
            self._start_over()
        first, self._head = self._head.size + 1 if self._head else 1, None  # until it is done
        for item in source.everything(first):
            self._verdicts.count(item)
            if not item.bad and not self._is_repeated(source, item):
                self._add(source, item)
        self._head, self._doubts = state.head if state else None, doubts
        return self._stats(source)

    def _is_repeated(self, source: Source, item: Item) -> bool:
        """A trace may hold an event twice, and it still happened once."""
        if source.kind != "trace":
            return False
        namesakes = source.namesakes(*map(str, item.identity))
        first = next((each for each in namesakes if not each.bad), item)
        if without_signature(first.fields) != without_signature(item.fields):
            cause = f"it has the identity of the event at {first.position}, and other content"
            self._verdicts.fault(Fault("ERR_EVENT_ID_CONFLICT", cause), item.position)
        return first.position != item.position

    def _add(self, source: Source, item: Item) -> None:
        status = calls.status_of(item)
        self._counts["events"] += 1
        if source.is_own(item):
            self._counts["own"] += 1
        elif item.what.get("type") == READ:
            self._counts["reads"] += 1
        elif item.what.get("type") == ESCALATION:
            self._counts["exhausted_loops"] += 1
        elif dropped := dropped_by(item):
            self._counts["dropped"] += dropped
        elif item.fields["verb"] == "D":
            self._counts["handoffs"] += 1
        elif status == "started":
            if item.position not in self._ended_early:
                self._open.add(item.position)
                self._tally(item, None, "unfinished")
        else:
            if usage := usage_of(item):
                self._spend(usage)
            if status:
                self._end(item, calls.start_of(source, item), status)

    def _end(self, item: Item, start: Item | None, status: str) -> None:
        if start and start.position in self._open:
            self._open.remove(start.position)
            self._tally(start, None, "unfinished", -1)
        elif start and start.position > item.position:
            self._ended_early.add(start.position)
        self._tally(item, start, status)

    def _tally(self, item: Item, start: Item | None, outcome: str, step: int = 1) -> None:
        groups = {
            "all": None,
            "actor": item.identity[0],
            "action": action_of(item, start),
            "side_effect": text(item.what.get("side_effect")),
            "hour": (when_of(item) or 0) // _HOUR * _HOUR,
        }
        for grouping, name in groups.items():
            self._outcomes[grouping][name][outcome] += step

    def _spend(self, usage: Usage) -> None:
        for grouping, name in ("all", None), ("model", usage["model"]), ("tier", usage["tier"]):
            self._spending[grouping][name].add(usage)
        if usage["escalated"]:
            self._spending["escalated"][None].add(usage)
            self._counts["changed"] += usage["changed"] is True
            self._counts["unchanged"] += usage["changed"] is False

    def _stats(self, source: Source) -> Stats:
        counts = self._counts
        hours = ((int(at or 0), each) for at, each in self._outcomes["hour"].items())
        return {
            **self._verdicts.conclude(source),
            "events": counts["events"],
            "own_events": counts["own"],
            "reads": counts["reads"],
            "handoffs": counts["handoffs"],
            "exhausted_loops": counts["exhausted_loops"],
            "dropped": counts["dropped"],
            "calls": _outcomes(self._outcomes["all"][None]),
            "by_actor": self._groups("actor"),
            "by_action": self._groups("action"),
            "by_side_effect": self._groups("side_effect"),
            "by_hour": [{"start": at, **_outcomes(n)} for at, n in sorted(hours) if n.total()],
            "models": self._spending["all"][None].named(),
            "by_model": self._spends("model"),
            "by_tier": self._spends("tier"),
            "escalations": {
                **self._spending["escalated"][None].named(),
                "changed": counts["changed"],
                "unchanged": counts["unchanged"],
            },
        }

    def _groups(self, grouping: str) -> list[Group]:
        groups: list[Group] = [
            {"name": text(name), **_outcomes(counts)}
            for name, counts in self._outcomes[grouping].items()
            if counts.total()
        ]
        return sorted(groups, key=lambda each: (-each["failed"], -each["calls"], str(each["name"])))

    def _spends(self, grouping: str) -> list[Spend]:
        spends = (spending.named(name) for name, spending in self._spending[grouping].items())
        return sorted(spends, key=lambda each: (-each["cost"], str(each["name"])))


def stats(source: Source) -> Stats:
    return Totals().update(source)


def _plus(total: float | None, reported: float | None) -> float | None:
    return total if reported is None else (total or 0) + reported


def _outcomes(counts: Counter[str]) -> Outcomes:
    return {
        "calls": counts.total(),
        "success": counts["success"],
        "failed": counts["failed"],
        "cancelled": counts["cancelled"],
        "unfinished": counts["unfinished"],
    }
