"""Adding entries to a ledger, inside one commit."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from jep.canonical import Json
from jep.errors import Fault, JepError
from jep.event import judgment, sign
from jep.keys import PublicKey
from jep.ledger import checkpoint, statements
from jep.ledger.index import BLOCK
from jep.ledger.merkle import leaf_hash
from jep.ledger.state import State
from jep.ledger.store import SLOTS
from jep.ledger.view import Row, View
from jep.signer import SigningKey


class Entry(NamedTuple):
    """A valid event's canonical bytes, the key that signed it, and its evidence by slot."""

    data: bytes
    key: PublicKey
    evidence: Sequence[bytes] = ()


class KeyRetired(Fault):
    """An entry's key was rotated out or revoked before the entry reached the ledger."""


class Transaction:
    """`view` sees the ledger with what was added so far. Nobody else writes meanwhile."""

    __slots__ = ("_key", "_state", "changed", "registry", "view")

    def __init__(self, view: View, state: State, key: SigningKey) -> None:
        self.view = view
        self.registry = state.registry
        self.changed = False
        self._state = state
        self._key = key
        view.size = state.edge.size

    @property
    def size(self) -> int:
        return self._state.edge.size

    @property
    def note(self) -> bytes:
        """The head that was last signed."""
        return self._state.note

    def add(self, entries: Sequence[Entry]) -> int:
        """Append entries, which are not validated again. Returns the position of the last."""
        if not entries:
            return self.size
        for entry in entries:
            if len(entry.evidence) > SLOTS:
                raise JepError(f"an event can have at most {SLOTS} items of evidence")
        self.admit(entry.key for entry in entries)
        self.changed = True
        return self._write(entries)

    def admit(self, keys: Iterable[PublicKey]) -> None:
        """Register those of `keys` that are new. Raises `KeyRetired` before writing anything."""
        registry, new, last = self.registry, {}, None
        for key in keys:
            if key is last:
                continue
            try:
                registry.check_in_force(last := key, self.size + 1)
            except Fault as fault:
                raise KeyRetired(fault.code, fault.message) from None
            if registry.current(key) != key:
                new[key] = statements.registration(key)
        for what in new.values():
            self.state(what)

    def state(self, what: Json) -> int:
        """Append an event in the ledger's own name. Returns its position."""
        event = sign(judgment(self.registry.origin, what), self._key)
        self.changed = True
        self.registry.apply(self.size + 1, event.json)
        return self._write([Entry(event.json, self._key.public)])

    def hand_over(self, successor: SigningKey) -> int:
        position = self.state(statements.succession(successor.public))
        self._key = successor
        return position

    def seal(self) -> SigningKey:
        """Sign the new head. Returns the key that is now the ledger's."""
        state = self._state
        state.note = checkpoint.sign(self.registry.origin, self.size, state.edge.root(), self._key)
        self.view.store.execute("UPDATE head SET checkpoint = ?", (state.note,))
        return self._key

    def _write(self, entries: Sequence[Entry]) -> int:
        edge, view, store = self._state.edge, self.view, self.view.store
        position = before = edge.size
        rows: list[Row] = []
        evidence: list[tuple[int, bytes]] = []
        for data, _, sealed in entries:
            position += 1
            rows.append((position, data, edge.append(leaf_hash(data))))
            evidence += enumerate(sealed, position * SLOTS)
        store.execute_many("INSERT INTO entries VALUES (?, ?, ?)", rows)
        if evidence:
            store.execute_many("INSERT INTO evidence VALUES (?, ?)", evidence)
        view.size = position
        for block in range(before // BLOCK, position // BLOCK):
            postings = view.tail(block, rows)
            store.execute_many(
                "INSERT INTO terms VALUES (?, ?, ?)",
                [(term, block, bytes(postings[term])) for term in sorted(postings)],
            )
        return position
