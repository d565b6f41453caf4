"""Reading one snapshot of a ledger. Nothing that comes out of it has been verified."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from jep.database import DamagedError, StoreError
from jep.files import StrPath
from jep.ledger import index
from jep.ledger.checkpoint import Checkpoint
from jep.ledger.index import BLOCK, Postings, Range
from jep.ledger.merkle import HASH_SIZE, Node
from jep.ledger.store import SLOTS, Store, open_store

END = 2**63 - 1
_PAGE = 64  # rows a query, each of up to a megabyte

Row = tuple[int, bytes, bytes]
"""An entry's position, its bytes, and the hashes stored with it, the leaf first."""

Seek = Callable[[int], tuple[int, bytes] | None]


class KeptHead(NamedTuple):
    """A checkpoint with its RFC 3161 token, or, without one, with cosignatures."""

    name: str
    checkpoint: bytes
    token: bytes | None


@dataclass
class Tail:
    """The index of the unfinished block, as far as it has been read."""

    last: int = 0
    postings: Postings = field(default_factory=dict)


class View:
    def __init__(self, store: Store, tail: Tail | None = None) -> None:
        self.store = store
        self._tail = tail or Tail()

    @cached_property
    def note(self) -> bytes:
        """The signed head, as stored."""
        rows = self.store.execute("SELECT checkpoint FROM head")
        return _blob(rows[0][0]) if len(rows) == 1 else b""

    @cached_property
    def size(self) -> int:
        """The size that the head states. Raises `Fault` if there is no head."""
        return Checkpoint.parse(self.note).size

    def entries(self, first: int = -END - 1, last: int = END) -> Iterator[Row]:
        query = "SELECT position, event, hashes FROM entries WHERE position BETWEEN ? AND ?"
        for position, event, hashes in self._pages(f"{query} ORDER BY position", first, last):
            if type(event) is bytes is type(hashes):
                yield position, event, hashes
            else:
                yield position, _blob(event), _blob(hashes)

    def entry(self, position: int) -> bytes:
        return self._rows_at("event", [position])[position]

    def nodes(self, nodes: Sequence[Node]) -> list[bytes]:
        """A `merkle.NodeReader`."""
        stored = self._rows_at("hashes", list({position for _, position in nodes}))
        return [stored[end][level * HASH_SIZE : (level + 1) * HASH_SIZE] for level, end in nodes]

    def kept_heads(self) -> Iterator[KeptHead]:
        query = "SELECT id, checkpoint, token FROM kept_heads WHERE id BETWEEN ? AND ? ORDER BY id"
        for id, note, token in self._pages(query, -END - 1, END):
            yield KeptHead(f"{id:06}", _blob(note), None if token is None else _blob(token))

    def evidence(self, first: int, last: int) -> Iterator[tuple[int, int, bytes]]:
        """The position, slot and ciphertext of the evidence held for a range of entries."""
        query = "SELECT place, sealed FROM evidence WHERE place BETWEEN ? AND ? ORDER BY place"
        for place, sealed in self._pages(query, first * SLOTS, (last + 1) * SLOTS - 1):
            yield place // SLOTS, place % SLOTS, _blob(sealed)

    def index_rows(self) -> Iterator[tuple[bytes, Any, bytes]]:
        """Every row of the index that a search can reach."""
        query = "SELECT term, block, offsets FROM terms WHERE (term, block) > (?, ?)"
        after = b"", -END
        while rows := self.store.execute(f"{query} ORDER BY term, block LIMIT 4096", after):
            yield from rows
            term, block, offsets = rows[-1]
            if type(term) is not bytes or (term, _checked(block, offsets)[0]) <= after:
                raise DamagedError(f"{self.store.name} is damaged: its index is out of order")
            after = term, block

    def find(
        self, *terms: bytes | Range, first: int = 1, last: int = END, reverse: bool = False
    ) -> Iterator[tuple[int, bytes]]:
        """The entries that have all `terms`, and perhaps a few more: check what comes back."""
        first, last = max(first, 1), min(last, self.size)
        for block, offsets in self._blocks(terms, first, last, reverse):
            positions = sorted((block * BLOCK + 1 + offset for offset in offsets), reverse=reverse)
            wanted = [position for position in positions if first <= position <= last]
            for start in range(0, len(wanted), 32):
                found = self._rows_at("event", wanted[start : start + 32])
                yield from ((position, found[position]) for position in wanted[start : start + 32])

    def find_any(self, terms: Sequence[bytes]) -> Iterator[tuple[int, bytes]]:
        """The entries that have one of a few hundred `terms`, in one query."""
        query = f"SELECT block, offsets FROM terms WHERE term IN ({_marks(terms)})"
        tail, unfinished = self.tail(), self.size // BLOCK
        rows = self.store.execute(query, terms) if terms else []
        rows += [(unfinished, bytes(tail[term])) for term in terms if term in tail]
        positions = sorted({position for row in rows for position in _positions(*row)})
        for start in range(0, len(positions), BLOCK):
            yield from sorted(self._rows_at("event", positions[start : start + BLOCK]).items())

    def tail(self, block: int | None = None, at_hand: Sequence[Row] = ()) -> Postings:
        """The postings of the unfinished block or, for a writer, of one that it just filled.

        `at_hand` are consecutive entries that need not be read back.
        """
        start = (self.size // BLOCK if block is None else block) * BLOCK
        stop, tail = min(self.size, start + BLOCK), self._tail
        if not start < tail.last <= stop:
            tail.last, tail.postings = start, {}
        if tail.last < stop:
            skip = tail.last + 1 - at_hand[0][0] if at_hand else -1
            rows = at_hand[skip : skip + stop - tail.last] if skip >= 0 else None
            index.post_entries(tail.postings, rows or self.entries(tail.last + 1, stop))
            tail.last = stop
        return tail.postings

    def _blocks(
        self, terms: Sequence[bytes | Range], first: int, last: int, reverse: bool
    ) -> Iterator[tuple[int, set[int]]]:
        """Each term in turn skips to its next block, so the rarest one sets the pace."""
        low, high, step = index.block_of(first), index.block_of(last), -1 if reverse else 1
        seeks = [self._seeker(term, reverse) for term in terms]
        block = high if reverse else low
        while low <= block <= high:
            offsets = set(range(BLOCK))
            for seek in seeks:
                if (hit := seek(block)) is None:
                    return
                if (hit[0] - block) * step < 0:
                    raise DamagedError(f"{self.store.name} is damaged: its index is out of order")
                if hit[0] != block:
                    block = hit[0]
                    break
                offsets.intersection_update(hit[1])
            else:
                yield block, offsets
                block += step

    def _seeker(self, term: bytes | Range, reverse: bool) -> Seek:
        """A function that finds a term's nearest block from a given one on."""
        unfinished, tail = self.size // BLOCK, self.tail()
        if isinstance(term, Range):
            query = "SELECT block, offsets FROM terms WHERE term >= ? AND term < ?"
            rows = [_checked(*row) for row in self.store.execute(query, term)]
            rows += [
                (unfinished, bytes(tail[each])) for each in tail if term.low <= each < term.high
            ]
            return _seek_among(rows, reverse)
        recent = (unfinished, bytes(tail[term])) if term in tail else None
        direction = "<= ? ORDER BY block DESC" if reverse else ">= ? ORDER BY block"
        query = f"SELECT block, offsets FROM terms WHERE term = ? AND block {direction} LIMIT 1"

        def seek(block: int) -> tuple[int, bytes] | None:
            if block >= unfinished and (recent or not reverse):
                return recent
            rows = self.store.execute(query, (term, block))
            return _checked(*rows[0]) if rows else None if reverse else recent

        return seek

    def _pages(self, query: str, low: int, high: int) -> Iterator[Any]:
        low, high = max(low, -END - 1), min(high, END)
        while low <= high and (rows := self.store.execute(f"{query} LIMIT {_PAGE}", (low, high))):
            yield from rows
            if type(rows[-1][0]) is not int or rows[-1][0] < low:
                raise DamagedError(f"{self.store.name} is damaged: its rows are out of order")
            low = rows[-1][0] + 1 if len(rows) == _PAGE else high + 1

    def _rows_at(self, column: str, positions: list[int]) -> dict[int, bytes]:
        query = f"SELECT position, {column} FROM entries WHERE position IN ({_marks(positions)})"
        rows = self.store.execute(query, positions) if 0 < max(positions, default=0) <= END else []
        found = {position: _blob(value) for position, value in rows}
        if lost := [position for position in positions if position not in found]:
            raise DamagedError(f"{self.store.name} is damaged: entry {min(lost)} is missing")
        return found


@contextmanager
def read(location: StrPath) -> Iterator[View]:
    """One snapshot of a ledger, whatever writers do meanwhile. Never creates or changes one."""
    store = open_store(location, writable=False)
    try:
        store.begin()
        if store.is_blank():
            raise StoreError(f"{store.name} is empty")
        yield View(store)
        store.commit()
    finally:
        store.rollback()
        store.disconnect()


def _seek_among(rows: list[tuple[int, bytes]], reverse: bool) -> Seek:
    merged: dict[int, bytes] = {}
    for block, offsets in rows:
        merged[block] = merged.get(block, b"") + offsets
    blocks = sorted(merged)

    def seek(block: int) -> tuple[int, bytes] | None:
        at = bisect_right(blocks, block) - 1 if reverse else bisect_left(blocks, block)
        return (blocks[at], merged[blocks[at]]) if 0 <= at < len(blocks) else None

    return seek


def _checked(block: Any, offsets: Any) -> tuple[int, bytes]:
    if type(block) is not int or type(offsets) is not bytes or not 0 <= block < END // BLOCK:
        raise DamagedError("the ledger's index is damaged")
    return block, offsets


def _positions(block: Any, offsets: Any) -> Iterator[int]:
    return (block * BLOCK + 1 + offset for offset in _checked(block, offsets)[1])


def _marks(values: Sequence[object]) -> str:
    return ",".join("?" * len(values))


def _blob(value: object) -> bytes:
    """SQLite stores any type in any column. What is not bytes is as good as nothing."""
    return value if isinstance(value, bytes) else b""
