"""Rebuilding a ledger's Merkle tree from its entries, to find where stored values stray from it."""

from collections.abc import Iterable

from jep.ledger.merkle import HASH_SIZE, Edge, leaf_hash
from jepkit.audit.report import Finding, Report


class Tree:
    """Feed it the rows in order. `roots` then has the entries' true root at each wanted size."""

    def __init__(self, report: Report, sizes: Iterable[int], stores_nodes: bool) -> None:
        self.last = 0
        self.roots: dict[int, bytes] = {}
        self.first_stray: int | None = None
        """The first position from which the entries cannot be those that were stored."""
        self._report = report
        self._sizes = set(sizes)
        self._stores_nodes = stores_nodes
        self._edge = Edge()
        self._explained = 0

    def add(self, position: int, entry: bytes, stored: bytes) -> None:
        if position != self.last + 1:
            self._skip_to(position)
            if position < 1:
                return
        self.last = position
        leaf = leaf_hash(entry)
        computed = self._edge.append(leaf)
        if position in self._sizes and self._edge.size == position:
            self.roots[position] = self._edge.root()
        if stored != (computed if self._stores_nodes else leaf):
            self._locate(position, computed, stored)

    def expect_size(self, size: int) -> None:
        """Compare the number of entries with that under the signed head."""
        if self.last < size:
            self._skip_to(size + 1)
        elif self.last > size:
            count = f"{self.last - size:,} entries from here on"
            self._fail(size + 1, "ERR_ENTRY_UNSEALED", f"{count} are not under the signed head")

    def _skip_to(self, position: int) -> None:
        if position < 1:
            self._fail(None, "ERR_ENTRY_UNSEALED", f"a row has the impossible position {position}")
            return
        first, last = self.last + 1, position - 1
        lost = "this entry is" if first == last else f"the entries from here to {last} are"
        self._fail(first, "ERR_ENTRY_MISSING", f"{lost} missing")

    def _locate(self, position: int, computed: bytes, stored: bytes) -> None:
        if stored[:HASH_SIZE] != computed[:HASH_SIZE]:
            self._fail(position, "ERR_ENTRY_ALTERED", "the entry does not match its stored hash")
        elif self._edge.size == position:  # after a gap, no subtree can be rebuilt
            # The lowest subtree that differs is the narrowest range that the hashes can name.
            level = 1
            while stored[: (end := (level + 1) * HASH_SIZE)] == computed[:end]:
                level += 1
            first = max(position - (1 << level) + 1, 1)
            if self._explained < first:
                message = "these entries, or the hashes stored for them, were rewritten"
                self._fail(None, "ERR_ENTRY_ALTERED", message, (first, position))
                self._explained = position

    def _fail(
        self, position: int | None, code: str, message: str, span: tuple[int, int] | None = None
    ) -> None:
        self._report.add([Finding(position, code, message, "ledger", span=span)])
        if start := position or (span and span[0]):
            self._explained = max(self._explained, start)
            self.first_stray = min(self.first_stray or start, start)
