"""The graph's scratch database: loading events, then resolving all links at once."""

import heapq
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from operator import attrgetter
from typing import NamedTuple, Self

from jac.chain import EVENT
from jac.edges import Link
from jac.graph import descent, findings
from jac.graph.rows import (
    CONTEXT_FILE,
    IS_BARE,
    IS_BREAK,
    IS_ROOT,
    ORDER,
    TABLES,
    TO_EVENT,
    TO_OTHER,
    Node,
    examined,
    identity_of,
)
from jep.errors import JepError

_BATCH = 2000

_SETUP = f"""
PRAGMA journal_mode = OFF;
PRAGMA cache_size = -12000;
{TABLES}
{descent.TABLES}
-- Events whose identity occurs more than once. `first` is the earliest with that identity, and
-- `original` the earliest with the same payload too, which stands for all its signed copies.
CREATE TABLE copies (key INTEGER PRIMARY KEY, file, first INTEGER, original INTEGER);
CREATE INDEX copies_by_original ON copies (original, file);
-- One row for each link to an event; `parent` is an original, or null.
CREATE TABLE edges (link INTEGER PRIMARY KEY, child INTEGER, flags, parent INTEGER, outcome);
"""

# Indexes are built after loading, by sorting. A prefix of the hash keeps its index small.
_RESOLVE = f"""
CREATE INDEX IF NOT EXISTS by_hash ON events (substr(hash, 8, 14));
CREATE INDEX IF NOT EXISTS by_identity ON events (identity);

DELETE FROM copies;
INSERT INTO copies
SELECT key, file, min(key) OVER (PARTITION BY identity),
       min(key) OVER (PARTITION BY identity, payload)
FROM events WHERE identity IN (SELECT identity FROM events GROUP BY identity HAVING count(*) > 1);

DELETE FROM edges;
INSERT INTO edges
SELECT link.rowid, child, flags, coalesce(hashed.key, named.key),
       CASE WHEN link.identity IN ('', hashed.identity) AND hashed.key NOT NULL THEN 'hashed'
            WHEN hashed.key NOT NULL THEN 'other identity'
            WHEN named.key IS NULL THEN 'absent'
            WHEN digest = '' THEN 'named'
            ELSE 'other hash' END
FROM links AS link
LEFT JOIN events AS hashed ON hashed.key = (
    SELECT key FROM events WHERE substr(hash, 8, 14) = substr(digest, 8, 14) AND hash = digest
    ORDER BY key LIMIT 1)
LEFT JOIN events AS named ON named.key = CASE WHEN hashed.key IS NULL THEN (
    SELECT min(key) FROM events WHERE identity = link.identity) END
WHERE flags & {TO_EVENT};

UPDATE edges SET parent = (SELECT original FROM copies WHERE key = parent)
WHERE parent IN (SELECT key FROM copies WHERE key != original);
"""

_SUMMARY = f"""
SELECT * FROM
(SELECT count(*) FROM events WHERE standing = {IS_ROOT} AND {examined("key")}),
(SELECT count(*) FILTER (WHERE flags & {IS_BREAK}), count(*) FILTER (WHERE flags & {ORDER}),
        count(*) FILTER (WHERE flags & {TO_OTHER})
 FROM links WHERE flags & {IS_BREAK | ORDER | TO_OTHER} AND {examined("child")}),
(SELECT count(*) FILTER (WHERE outcome IN ('hashed', 'named')),
        count(*) FILTER (WHERE outcome = 'absent')
 FROM edges WHERE {examined("child")}),
(SELECT count(*) FROM events LEFT JOIN copies USING (key)
 WHERE standing = {IS_BARE} AND {examined("key")}
 AND coalesce(original, key) NOT IN (SELECT parent FROM edges WHERE parent NOT NULL))
"""


class Summary(NamedTuple):
    """Counts over everything but context."""

    roots: int
    breaks: int
    order_links: int
    external_links: int  # to records and other non-events, which are not looked for
    resolved_links: int  # order links included
    missing_links: int
    outside: int  # events that declare no root and no link, and that no link names


class Graph:
    """The links of one trace. Nodes may be added in any order, and between queries."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("")  # a temporary file, which SQLite removes
        self._db.executescript(_SETUP)
        self._resolved = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._db.close()

    def add(self, nodes: Iterable[Node]) -> None:
        """Take results of `node`. A context event may be added more than once."""
        nodes = iter(nodes)
        into_events = "INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
        while batch := list(islice(nodes, _BATCH)):
            self._resolved = False  # only now, since making `nodes` may have run a query
            own = [row for row, _ in batch if row[1] != CONTEXT_FILE]
            context = [row for row, _ in batch if row[1] == CONTEXT_FILE]
            links = [link for _, rows in batch for link in rows]
            with _scratch_errors():
                self._db.executemany(f"INSERT {into_events}", own)
                self._db.executemany(f"INSERT OR IGNORE {into_events}", context)
                self._db.executemany("INSERT INTO links VALUES (?, ?, ?, ?)", links)

    def findings(self, strict_order: bool = True) -> Iterator[findings.Finding]:
        """Everything found, sorted by position.

        An order link must name the record just before it. Without `strict_order`, which is for
        ledgers, where appends interleave, it may name any earlier one.
        """
        with _scratch_errors():
            db = self._resolve()
            yield from heapq.merge(
                findings.repeats(db),
                findings.bad_links(db),
                findings.breaks(db),
                findings.broken_order(db, strict_order),
                descent.cycles(db),
                descent.reuses(db),
                key=attrgetter("position"),
            )

    def missing(self) -> list[Link]:
        """The events that links name in vain, each once, to be fetched as context.

        A pin that matches nothing is among them, since another signed copy may match it.
        """
        with _scratch_errors():
            rows = self._resolve().execute(f"""
                SELECT DISTINCT identity, digest FROM edges JOIN links ON links.rowid = link
                WHERE outcome IN ('absent', 'other hash') AND {examined("edges.child")}""")
            return [Link(identity_of(name), digest or None, EVENT) for name, digest in rows]

    def redundant(self) -> Iterator[int]:
        """The positions of repeats that can be left out, because no pin needs their signature."""
        with _scratch_errors():
            rows = self._resolve().execute(f"""
                SELECT key FROM copies CROSS JOIN events AS this USING (key)
                WHERE key != original AND {examined("key")} AND (
                    EXISTS (SELECT 1 FROM events
                            WHERE substr(hash, 8, 14) = substr(this.hash, 8, 14)
                            AND hash = this.hash AND key < this.key)
                    OR hash NOT IN (SELECT digest FROM links))""")
            yield from (key for (key,) in rows)

    def summary(self) -> Summary:
        with _scratch_errors():
            return Summary(*self._resolve().execute(_SUMMARY).fetchone())

    def _resolve(self) -> sqlite3.Connection:
        if not self._resolved:
            self._db.executescript(_RESOLVE)
            self._resolved = True
        return self._db


@contextmanager
def _scratch_errors() -> Iterator[None]:
    try:
        yield
    except sqlite3.IntegrityError:
        raise ValueError("two events were added at one position") from None
    except sqlite3.OperationalError as error:
        message = f"cannot check links in a temporary file: {error}; see SQLITE_TMPDIR"
        raise JepError(message) from error
