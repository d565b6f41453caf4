"""Graph algorithms without recursion, on packed arrays: a few dozen bytes for each event."""

from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, islice
from typing import NamedTuple

_UNRANKED = -1
_LANES = 64  # the questions answered in one sweep: one bit each of an array("Q")


class Question(NamedTuple):
    """Which of the `candidates` descend from any of the `sources`?"""

    sources: Sequence[int]
    candidates: Sequence[int]


class Dependencies:
    """A directed graph over sorted `keys`, with (child, parent) `arcs` sorted by child."""

    def __init__(self, keys: Iterable[int], arcs: Iterable[tuple[int, int]]) -> None:
        self._keys = array("q", keys)
        counts = array("i", [0]) * len(self._keys)
        self._arcs = array("i")
        for child, parent in arcs:
            counts[self._vertex(child)] += 1
            self._arcs.append(self._vertex(parent))
        self._starts = array("i", accumulate(counts, initial=0))
        # `_order` lists vertices after their ancestors, and those of one cycle together.
        # A vertex's rank is the place there of the first of its component.
        self._order = array("i")
        self._ranks = array("i", [_UNRANKED]) * len(self._keys)

    def _vertex(self, key: int) -> int:
        return bisect_left(self._keys, key)

    def _parents(self, vertex: int) -> Sequence[int]:
        return self._arcs[self._starts[vertex] : self._starts[vertex + 1]]

    def _rank(self, key: int) -> int:
        return self._ranks[self._vertex(key)]

    def _rank_ancestors(self, roots: Iterable[int]) -> None:
        """Gabow's path-based search for strong components.

        While a vertex waits on the stack, its entry in `ranks` is -2 minus its place there.
        """
        arcs, starts, order, ranks = self._arcs, self._starts, self._order, self._ranks
        stack, bounds, path, cursors = (array("i") for _ in range(4))

        def enter(vertex: int) -> None:
            ranks[vertex] = -2 - len(stack)
            bounds.append(len(stack))
            stack.append(vertex)
            path.append(vertex)
            cursors.append(starts[vertex])

        for root in roots:
            if ranks[root] == _UNRANKED:
                enter(root)
            while path:
                if cursors[-1] < starts[path[-1] + 1]:
                    parent = arcs[cursors[-1]]
                    cursors[-1] += 1
                    if ranks[parent] == _UNRANKED:
                        enter(parent)
                    elif ranks[parent] < 0:  # a cycle closes
                        while bounds[-1] > -2 - ranks[parent]:
                            bounds.pop()
                    continue
                cursors.pop()
                if stack[bounds[-1]] == path.pop():
                    bottom, rank = bounds.pop(), len(order)
                    while len(stack) > bottom:
                        order.append(stack.pop())
                        ranks[order[-1]] = rank

    def cycles(self, lowest: int) -> Iterator[tuple[int, int, int]]:
        """Each cyclic component's first key from `lowest` on, a parent within it, and its size."""
        vertices = range(self._vertex(lowest), len(self._keys))
        self._rank_ancestors(vertices)
        ranks, order = self._ranks, self._order
        reported = bytearray(len(order))
        for vertex in vertices:
            rank = ranks[vertex]
            for parent in self._parents(vertex):
                if ranks[parent] == rank and not reported[rank]:
                    reported[rank] = True
                    size = bisect_left(order, rank + 1, key=ranks.__getitem__) - rank
                    yield self._keys[vertex], self._keys[parent], size

    def descendants(
        self, candidates: Iterable[int], questions: Iterable[Question]
    ) -> Iterator[tuple[Question, int]]:
        """Each question with each of its candidates that does descend.

        `candidates` are those of all questions. Any order of them gives the same answers, but
        oldest first ranks them below later sources, which then need no sweep.
        """
        self._rank_ancestors(map(self._vertex, candidates))
        undecided = filter(None, map(self._span, questions))
        while batch := list(islice(undecided, _LANES)):
            yield from self._sweep(batch)

    def _span(self, question: Question) -> tuple[int, int, Question] | None:
        """The ranks between which a path from a candidate to a source could lie."""
        low = min((rank for rank in map(self._rank, question.sources) if rank >= 0), default=None)
        high = max(map(self._rank, question.candidates))
        return None if low is None or high < low else (low, high, question)

    def _sweep(self, batch: list[tuple[int, int, Question]]) -> Iterator[tuple[Question, int]]:
        """Pass a bit for each question down from its sources, parents first."""
        low, high = min(span[0] for span in batch), max(span[1] for span in batch)
        ranks = self._ranks
        bits = array("Q", [0]) * (high - low + 1)
        for lane, (*_, question) in enumerate(batch):
            for rank in map(self._rank, question.sources):
                if low <= rank <= high:
                    bits[rank - low] |= 1 << lane
        for vertex in memoryview(self._order)[low:]:
            if ranks[vertex] > high:
                break
            for parent in self._parents(vertex):
                if ranks[parent] >= low:
                    bits[ranks[vertex] - low] |= bits[ranks[parent] - low]
        for lane, (*_, question) in enumerate(batch):
            for key in question.candidates:
                if (rank := self._rank(key)) >= low and bits[rank - low] >> lane & 1:
                    yield question, key
