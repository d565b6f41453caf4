"""Exports and traces in a scratch database with a ledger's schema, so one search serves all."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence

from jep.canonical import canonicalize, decode
from jep.errors import Fault
from jep.files import StrPath
from jep.ledger import index
from jep.ledger.export import Export
from jep.ledger.index import BLOCK
from jep.ledger.merkle import Edge, leaf_hash
from jep.ledger.sqlite_store import SQLiteStore
from jep.ledger.store import Store
from jep.ledger.view import Row, View
from jep.legacy import sorted_json
from jep.profile import Canonical
from jep.sqlite import SQLite
from jepkit.traces import records, unwrap


def last_position(store: Store) -> int:
    return int(store.execute("SELECT coalesce(max(position), 0) FROM entries")[0][0])


class Scratch(SQLiteStore):
    """Spills to a file that SQLite removes by itself, even if the process is killed."""

    def __init__(self, name: str) -> None:
        SQLite.__init__(self, name, writable=False)
        self._connection = sqlite3.connect("", isolation_level=None, check_same_thread=False)
        self.execute("PRAGMA journal_mode=OFF")
        self.execute("PRAGMA cache_size=-16000")
        self.execute("BEGIN")

    def close(self) -> None:
        self.connection.close()

    def load(self, rows: Iterable[Row]) -> int:
        """Store and index entries. Returns the last position."""
        self.create_schema()
        self.execute_many("INSERT INTO entries VALUES (?, ?, ?)", rows)
        view = View(self)
        view.size = size = last_position(self)
        filled = f"SELECT DISTINCT (position - 1) / {BLOCK} FROM entries WHERE position <= ?"
        for (block,) in self.execute(filled, (size // BLOCK * BLOCK,)):
            postings = index.Postings()
            index.post_entries(postings, view.entries(block * BLOCK + 1, (block + 1) * BLOCK))
            self.execute_many(
                "INSERT INTO terms VALUES (?, ?, ?)",
                [(term, block, bytes(offsets)) for term, offsets in postings.items()],
            )
        return size

    def load_export(self, export: Export) -> None:
        """The tree is built of the listed leaves, so that an edited line spoils only itself."""
        edge = Edge()
        self.load(
            (position, entry, edge.append(leaf or leaf_hash(entry)))
            for position, entry, leaf in export.entries()
        )
        self.execute("INSERT INTO head VALUES (1, ?)", (export.note,))


class TraceFiles:
    """Trace files as entries. What differs from its canonical event is kept beside it."""

    def __init__(self, store: Scratch, paths: Sequence[StrPath], canonical: Canonical) -> None:
        self.store, self._canonical = store, canonical
        self.starts: list[tuple[str, int]] = []
        """Each file, and the position of its first line."""
        self.faults: list[Fault] = []
        """Those of a file as a whole."""
        store.execute("CREATE TABLE originals (position INTEGER PRIMARY KEY, record, code)")
        self.size = store.load(self._rows(paths))

    def original(self, position: int) -> bytes | None:
        """The record as it was written, if that is not its entry. Raises its `Fault`."""
        query = "SELECT record, code FROM originals WHERE position = ?"
        [(record, code)] = self.store.execute(query, (position,)) or [(None, None)]
        if code:
            raise Fault(code, record)
        return record  # type: ignore[no-any-return]

    def _rows(self, paths: Sequence[StrPath]) -> Iterator[Row]:
        position, keep = 0, "INSERT INTO originals VALUES (?, ?, ?)"
        for path in paths:
            self.starts.append((str(path), (before := position) + 1))
            for line, record in records(path, self._canonical):
                if not line and isinstance(record, Fault):
                    self.faults.append(Fault(record.code, f"{path}: {record}"))
                    continue
                position = before + line
                if isinstance(record, Fault):
                    self.store.execute(keep, (position, record.message, record.code))
                    entry = b"?"
                elif (entry := self._entry(record)) != record:
                    self.store.execute(keep, (position, record, None))
                yield position, entry, b""

    def _entry(self, record: bytes) -> bytes:
        try:
            fields, _ = unwrap(decode(record))
            entry = canonicalize(fields)
        except Fault:
            return record
        return sorted_json(fields) if self._canonical == "sorted-json" else entry
