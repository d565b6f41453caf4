"""Where the marks of the graph and the plots go. The templates turn them into SVG."""

from collections.abc import Sequence
from itertools import pairwise
from math import ceil
from typing import NamedTuple

from jepkit.review.incident import Review
from jepkit.review.summary import Summary
from jepkit.review.totals import Hour

_ROW = 46
_WIDEST_ARC = 84
_COLUMNS = 48
_FEWEST_COLUMNS = 12
_HOUR = 3600


class Dot(NamedTuple):
    event: Summary
    y: int
    failing: bool
    cut: bool
    """Some of its parents are left out."""


class Arc(NamedTuple):
    path: str
    failing: bool
    broken: bool
    label: str


class Graph(NamedTuple):
    x: int
    height: int
    dots: list[Dot]
    arcs: list[Arc]


def graph(incident: Review, unfollowed: Sequence[Summary]) -> Graph:
    """One row for each event, in order of position, with an arc to each of its parents."""
    nodes = [each for each in (incident["event"], *incident["ancestors"]) if each]
    events = {each["position"]: each for each in (*unfollowed, *nodes)}
    rows = {position: _ROW * row + _ROW // 2 for row, position in enumerate(sorted(events))}
    path, earliest = incident["path"], incident["earliest_failure"]
    failing = path[path.index(earliest["position"]) :] if earliest else []
    steps = set(pairwise(failing))
    links = [(each["position"], edge) for each in nodes for edge in each["parents"]]
    cut = {child for child, edge in links if edge["position"] not in (None, *rows)}
    drawn = [(child, at, edge) for child, edge in links if (at := edge["position"]) in rows and at]
    reach = max((_bulge(rows[child] - rows[at]) for child, at, _ in drawn), default=0)
    x, arcs = 14 + reach * 3 // 4, []
    for child, parent, edge in drawn:
        top, bottom = rows[parent], rows[child]
        out = x - _bulge(bottom - top)
        curve = f"M{x} {top}C{out} {top} {out} {bottom} {x} {bottom}"
        label = f"{child} {edge['relation'] or 'refers to'} {parent}"
        arcs.append(Arc(curve, (parent, child) in steps, bool(edge["gap"]), label))
    dots = [Dot(events[at], y, at in failing, at in cut) for at, y in rows.items()]
    return Graph(x, _ROW * len(rows), dots, sorted(arcs, key=lambda arc: arc.failing))


def _bulge(distance: int) -> int:
    between = abs(distance) // _ROW - 1
    return min(18 + 9 * between, _WIDEST_ARC) if between > 0 else 0


class Column(NamedTuple):
    start: int
    calls: int
    failed: int


class Timeline(NamedTuple):
    hours: int
    """In each column."""
    end: int
    columns: list[Column]


def timeline(hours: Sequence[Hour]) -> Timeline:
    """Equal periods, empty ones too, so that distance is time."""
    first = min(hours[0]["start"], hours[-1]["start"] - (_FEWEST_COLUMNS - 1) * _HOUR)
    span = (hours[-1]["start"] - first) // _HOUR + 1
    width = ceil(span / _COLUMNS) * _HOUR
    columns = [Column(start, 0, 0) for start in range(first, hours[-1]["start"] + 1, width)]
    for hour in hours:
        start, calls, failed = columns[index := (hour["start"] - first) // width]
        columns[index] = Column(start, calls + hour["calls"], failed + hour["failed"])
    return Timeline(width // _HOUR, columns[-1].start + width, columns)
