"""What timestamps prove of when a ledger's events existed."""

import math
from bisect import bisect_left
from collections.abc import Iterable
from hashlib import sha256
from typing import TYPE_CHECKING, NamedTuple

from jep.errors import Fault
from jep.ledger.checkpoint import Checkpoint
from jepkit.audit.options import Options
from jepkit.audit.report import Finding, Report
from jepkit.duration import spelled
from jepkit.text import moment

if TYPE_CHECKING:
    from jep.ledger.timestamp import Timestamp


class Anchor(NamedTuple):
    name: str
    size: int
    timestamp: "Timestamp"


def check_token(
    name: str, head: Checkpoint, token: bytes, options: Options, report: Report
) -> Anchor | None:
    from jep.ledger import timestamp  # slow to import, and many ledgers have no anchor

    roots = [*options.tsa_roots, *timestamp.default_roots()]
    try:
        return Anchor(name, head.size, timestamp.verify(token, sha256(head.note).digest(), roots))
    except Fault as fault:
        advice = "; if you trust that authority, give its root with --tsa-root"
        message = f"anchor {name}: {fault}{advice if fault.indeterminate else ''}"
        report.fault(Fault(fault.code, message, fault.indeterminate), "anchors")
        return None


class Timeline:
    """Each event's first anchor, and how long after its claimed time that came."""

    def __init__(self, anchors: list[Anchor], options: Options, report: Report, now: float) -> None:
        self._anchors = sorted(anchors, key=lambda anchor: anchor.size)
        self._limit = options.max_anchor_delay
        self._report = report
        self._longest: tuple[float, int] | None = None
        self._firsts: list[Anchor] = []
        for anchor in sorted(anchors, key=lambda anchor: (anchor.timestamp.latest, -anchor.size)):
            if not self._firsts or anchor.size > self._firsts[-1].size:
                self._firsts.append(anchor)
        self._sizes = [anchor.size for anchor in self._firsts]
        self._times = [anchor.timestamp.latest.timestamp() for anchor in self._firsts] + [now]

    def take(self, claimed: Iterable[tuple[int, int]]) -> None:
        """Take positions, each with its event's `when`."""
        for position, when in claimed:
            first = bisect_left(self._sizes, position)
            delay = self._times[first] - when
            if self._longest is None or delay > self._longest[0]:
                self._longest = delay, position
            if self._limit is not None and delay > self._limit:
                anchored = first < len(self._sizes)
                state = "was first anchored" if anchored else "still has no trusted anchor"
                message = f"it {state} more than {spelled(self._limit)} after its claimed time"
                self._report.add([Finding(position, "ERR_ANCHOR_DELAY", message, "anchors")])

    def conclude(self, size: int, first: int = 1) -> None:
        """`first` is the first position whose time was taken."""
        report, anchored = self._report, self._sizes[-1] if self._sizes else 0
        report.details["anchors"] = [
            {"name": name, "size": covered, **timestamp.to_dict()}
            for name, covered, timestamp in self._anchors
        ]
        report.details["anchored"] = anchored
        report.details["unanchored"] = max(size - anchored, 0)
        report.details["longest_anchor_delay"] = None
        report.protections["anchors"] = bool(anchored)
        report.protections["max_anchor_delay"] = self._limit is not None
        if anchored:
            report.ran("anchors")
            report.unproven.append("That no authority's certificate was revoked: this is offline.")
        # The JSON form lists every anchor.
        for _, covered, timestamp in self._firsts[:1] + self._firsts[1:][-2:]:
            by = moment(math.ceil(timestamp.latest.timestamp()))
            report.proven.append(f"Events 1 to {covered} existed by {by} ({timestamp.authority}).")
        if anchored < size:
            refused = any(finding.check == "anchors" for finding in report.findings)
            cause = "no trusted anchor covers them" if refused else "not anchored yet"
            report.unproven.append(f"When events {anchored + 1} to {size} existed: {cause}.")
        if self._longest:
            delay, position = max(self._longest[0], 0), self._longest[1]
            report.details["longest_anchor_delay"] = {"seconds": round(delay), "position": position}
            so_far = "" if position <= anchored else " so far"
            among = f" from event {first} on" if first > 1 else ""
            report.unproven.append(
                f"That events are as old as they claim. The longest delay before an anchor{among} "
                f"is {spelled(delay)}{so_far}, at position {position}."
            )
