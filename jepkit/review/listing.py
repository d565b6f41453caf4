"""`log`: a filtered page of calls and other events."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from jep.errors import JepError
from jep.ledger import index
from jep.ledger.view import END
from jepkit.review import calls
from jepkit.review.item import Item
from jepkit.review.source import Source
from jepkit.review.summary import Summary, when_of
from jepkit.review.verdict import Checked, Shown

STATUSES = ("success", "failed", "cancelled", "unfinished", "started")
LIMIT = 50
EFFECTS = ("mutates", "external_call", "unspecified")  # which the side effect "any" stands for


@dataclass(frozen=True, kw_only=True)
class Filter:
    """All that is given must hold. Times are Unix seconds, from `since` to just before `until`."""

    actor: str | None = None
    engagement: str | None = None
    status: str | None = None
    side_effect: str | None = None
    type: str | None = None
    since: float | None = None
    until: float | None = None

    def __post_init__(self) -> None:
        if self.status not in (None, *STATUSES):
            raise JepError(f"a status is one of {', '.join(STATUSES)}; not {self.status!r:.80}")
        if self.since is not None and self.until is not None and self.since > self.until:
            raise JepError("the period ends before it begins: --since is later than --until")

    def admits(self, item: Item) -> bool:
        """By the event's own claims. Any start passes for unfinished."""
        when = when_of(item)
        return (
            self.actor in (None, item.identity[0])
            and all(item.what.get(name) == value for name, value in self._labels())
            and (self.side_effect != "any" or item.what.get("side_effect") in EFFECTS)
            and self._stated_status in (None, calls.status_of(item))
            and (self.since is None or (when is not None and when >= self.since))
            and (self.until is None or (when is not None and when < self.until))
        )

    def candidates(self, source: Source, first: int, last: int, reverse: bool) -> Iterator[Item]:
        terms: list[bytes | index.Range] = [index.label(*label) for label in self._labels()]
        if self.actor is not None:
            terms.append(index.actor(self.actor))
        if self.since is not None or self.until is not None:
            since, until = (None if at is None else int(at) for at in (self.since, self.until))
            terms.append(index.period(since, until))
        if not source.state:  # an edit could hide an event from an index made of it just now
            return source.find(first=first, last=last, reverse=reverse)
        searches = [
            source.find(*choice, *terms, first=first, last=last, reverse=reverse)
            for choice in product(*self._alternatives())
        ]
        return heapq.merge(*searches, key=lambda item: item.position, reverse=reverse)

    def _alternatives(self) -> Iterator[list[bytes]]:
        """Lists of terms, of which a match has one each."""
        # jep-agent-sdk states starts and successes in members that are not indexed.
        if (status := self._stated_status) and status not in ("started", "success"):
            yield [index.label("status", word) for word in calls.SPELLINGS[status]]
        if self.side_effect == "any":
            yield [index.label("side_effect", effect) for effect in EFFECTS]

    @property
    def _stated_status(self) -> str | None:
        return "started" if self.status == "unfinished" else self.status

    def _labels(self) -> list[tuple[str, str]]:
        effect = None if self.side_effect == "any" else self.side_effect
        labels = {"engagement": self.engagement, "side_effect": effect, "type": self.type}
        return [(name, value) for name, value in labels.items() if value is not None]


class Log(Checked):
    events: list[Summary]
    """In the order of their positions."""
    more: dict[str, int] | None
    """If the limit cut the list: the `before` or `after` that gives the next page."""


def log(
    source: Source,
    filter: Filter | None = None,
    *,
    limit: int | None = LIMIT,
    before: int | None = None,
    after: int | None = None,
    starts: bool = False,
) -> Log:
    """The latest events that pass `filter` or, with `after`, the earliest after that position.

    A finished call is listed once, by its end, unless `starts` is true.
    """
    wanted, shown, reverse = filter or Filter(), Shown(source), after is None
    events: list[Summary] = []
    more = None
    last = END if before is None else before - 1
    for item in wanted.candidates(source, (after or 0) + 1, last, reverse):
        if not wanted.admits(item):
            if item.suspect:  # the edit may be what keeps it off the list
                shown.count(item)
            continue
        end = calls.end_of(source, item)
        if end and (wanted.status == "unfinished" or (not starts and wanted.admits(end))):
            continue
        if limit and len(events) >= limit:
            more = {"before" if reverse else "after": events[-1]["position"]}
            break
        events.append(shown.summary(item))
    return {**shown.checked(), "events": events[::-1] if reverse else events, "more": more}
