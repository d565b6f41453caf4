"""Rebuilding a ledger's Merkle tree from its entries, to find where stored values stray from it.

An entry is compared with its stored leaf, and each stored node with its stored children. So every
edit shows at the lowest hash that was not rewritten with it, whatever else was edited nearby.
"""

from collections.abc import Iterable

from jep.ledger.merkle import HASH_SIZE, Edge, leaf_hash, node_hash
from jepkit.audit.report import Finding, Report


class Tree:
    """Feed it the rows in order. `sealed` is the size that the ledger's head states, if any."""

    def __init__(
        self, report: Report, sizes: Iterable[int], sealed: int | None, stores_nodes: bool
    ) -> None:
        self.last = 0
        self.roots: dict[int, bytes] = {}
        """The entries' true root at each wanted size."""
        self.stored_roots: dict[int, bytes] = {}
        """The root that the stored hashes give."""
        self.first_gap: int | None = None
        self._report = report
        self._sizes = set(sizes)
        self._sealed = sealed
        self._stores_nodes = stores_nodes
        self._edge = Edge()
        self._stored_edge: Edge | None = None  # made only once it differs from the true one
        self._first_unsealed: int | None = None
        self._suspects: list[tuple[int, int]] = []

    def add(self, position: int, entry: bytes, stored: bytes) -> None:
        if position != self.last + 1 and not self._skip_to(position):
            return
        self.last = position
        if self._sealed is not None and position > self._sealed:
            self._first_unsealed = self._first_unsealed or position
        leaf, before = leaf_hash(entry), self._edge.hashes[:]
        computed = self._edge.append(leaf)
        expected = computed if self._stores_nodes else leaf
        if self.first_gap:  # no subtree can be rebuilt any more
            self._compare_leaf(position, stored[:HASH_SIZE], leaf)
            return
        if stored != expected and not self._stored_edge:
            self._stored_edge = Edge(position - 1, before)
        if self._stored_edge:
            self._compare_leaf(position, stored[:HASH_SIZE], leaf)
            self._follow(self._stored_edge, stored, expected)
        if position in self._sizes:
            self.roots[position] = self._edge.root()
            self.stored_roots[position] = (self._stored_edge or self._edge).root()

    def conclude(self, head_is_signed: bool, confirmed: int) -> None:
        """A signed head has shown that the first `confirmed` entries are as they were."""
        if self._sealed is not None and self.last < self._sealed:
            message = f"the head states {self._sealed:,} entries, and there are {self.last:,}"
            self._fail(self.last + 1, "ERR_ENTRY_MISSING", message)
        if self._first_unsealed and head_is_signed:
            message = "the entries from here on are not under the signed head"
            self._fail(self._first_unsealed, "ERR_ENTRY_UNSEALED", message)
        for first, last in self._suspects:
            if last <= confirmed or first == last:
                self._fail(last, "ERR_ENTRY_ALTERED", "the hashes stored with it were changed")
            else:
                message = "one of these entries, or a hash stored for them, was rewritten"
                self._fail(None, "ERR_ENTRY_ALTERED", message, (first, last))

    def _skip_to(self, position: int) -> bool:
        if position <= self.last:
            self._fail(None, "ERR_ENTRY_UNSEALED", f"a row has the impossible position {position}")
            return False
        first, last = self.last + 1, min(position - 1, self._sealed or position)
        self.first_gap = self.first_gap or first
        if first <= last:
            lost = "this entry is" if first == last else f"the entries from here to {last} are"
            self._fail(first, "ERR_ENTRY_MISSING", f"{lost} missing")
        return True

    def _compare_leaf(self, position: int, stored: bytes, leaf: bytes) -> None:
        if stored != leaf:
            self._fail(position, "ERR_ENTRY_ALTERED", "the entry does not match its stored hash")

    def _follow(self, edge: Edge, stored: bytes, computed: bytes) -> None:
        """Extend the stored tree by one row, and note each node that nothing below it explains."""
        top, position = stored[:HASH_SIZE], edge.size + 1
        if not self._stores_nodes:
            edge.append(top)
            return
        if len(stored) != len(computed):
            if top == computed[:HASH_SIZE]:
                self._suspects.append((position, position))
            stored, top = computed, computed[:HASH_SIZE]
        for level in range(1, len(computed) // HASH_SIZE):
            place = slice(level * HASH_SIZE, (level + 1) * HASH_SIZE)
            if stored[place] not in (computed[place], node_hash(edge.hashes.pop(), top)):
                self._suspects.append((position - (1 << level) + 1, position))
            top = stored[place]
        edge.hashes.append(top)
        edge.size = position

    def _fail(
        self, position: int | None, code: str, message: str, span: tuple[int, int] | None = None
    ) -> None:
        self._report.add([Finding(position, code, message, "ledger", span=span)])
