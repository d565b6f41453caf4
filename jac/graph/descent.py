"""Findings that depend on whole paths: cycles, and use of a delegation after its termination.

Queries settle an ordinary trace. Only what they leave open is walked, in `Dependencies`.
"""

from array import array
from collections.abc import Iterator
from operator import itemgetter
from sqlite3 import Connection

from jac.graph.findings import Finding, finding
from jac.graph.paths import Dependencies, Question
from jac.graph.rows import CONTEXT_FILE, IS_REF, LOWEST_OWN_KEY, ORDER_ONLY, examined

# Edges between originals. Those of a repeat are the same as its original's.
_ARCS = """edges WHERE parent NOT NULL AND outcome != 'other identity'
           AND child NOT IN (SELECT key FROM copies WHERE key != original)"""

TABLES = """
CREATE TABLE stops (delegation INTEGER, file, key INTEGER, original INTEGER);
CREATE INDEX stops_by_delegation ON stops (delegation, file, key);
CREATE TABLE uses (delegation INTEGER, key INTEGER, original INTEGER, claimed_time, stop);
CREATE INDEX uses_by_delegation ON uses (delegation);
CREATE TABLE doubts (delegation INTEGER PRIMARY KEY, first_stop, last_use, low, high);
CREATE TABLE descents (original INTEGER PRIMARY KEY ON CONFLICT IGNORE, stop);
"""

# `stops` are the T events that end a D. `uses` are the J and D events that depend on such a D;
# `stop` is a T known to come before. A repeat in one file, or of context, is no new use.
_STOPS = f"""
DELETE FROM stops;
INSERT INTO stops
SELECT parent AS delegation, t.file, t.key, coalesce(original, t.key) AS original FROM edges
CROSS JOIN events AS t ON t.key = child
CROSS JOIN events AS d ON d.key = parent
LEFT JOIN copies ON copies.key = child
WHERE flags & {IS_REF} AND outcome != 'other identity' AND t.verb = 'T' AND d.verb = 'D';

DELETE FROM uses;
INSERT INTO uses
SELECT DISTINCT parent AS delegation, user.key, coalesce(original, user.key) AS original,
       claimed_time, (
    SELECT key FROM stops WHERE delegation = parent AND file IN ({CONTEXT_FILE}, user.file)
    AND key < user.key LIMIT 1) AS stop
FROM edges
CROSS JOIN events AS user ON user.key = child
LEFT JOIN copies ON copies.key = child
WHERE parent IN (SELECT delegation FROM stops) AND NOT flags & {ORDER_ONLY}
AND outcome != 'other identity' AND user.verb IN ('J', 'D')
AND {examined("coalesce(original, user.key)")}
AND NOT EXISTS (SELECT 1 FROM copies AS earlier
    WHERE earlier.original = copies.original AND earlier.file = user.file AND earlier.key < child);

-- The delegations with a use that file order does not put after a T, and the keys concerned.
DELETE FROM doubts;
INSERT INTO doubts
SELECT delegation, first_stop, last_use,
       min(first_stop, first_use) AS low, max(last_stop, last_use) AS high
FROM (SELECT delegation, min(original) AS first_stop, max(original) AS last_stop
      FROM stops GROUP BY delegation)
JOIN (SELECT delegation, min(original) AS first_use, max(original) AS last_use
      FROM uses WHERE stop IS NULL GROUP BY delegation) USING (delegation);

DELETE FROM descents;
"""


def _column(db: Connection, query: str, *values: int) -> Iterator[int]:
    return map(itemgetter(0), db.execute(query, values))


def _dependencies(db: Connection, low: int, high: int) -> Dependencies:
    """The part of the graph between two keys."""
    keys = _column(db, "SELECT key FROM events WHERE key BETWEEN ? AND ? ORDER BY key", low, high)
    arcs = db.execute(
        f"""SELECT child, parent FROM {_ARCS}
        AND child BETWEEN :low AND :high AND parent BETWEEN :low AND :high ORDER BY child""",
        {"low": low, "high": high},
    )
    return Dependencies(keys, arcs)


def _forward_span(db: Connection) -> tuple[int, int] | None:
    """The keys between which links point forwards. Outside them, a parent precedes its child."""
    query = f"SELECT min(child), max(parent) FROM {_ARCS} AND parent >= child"
    low, high = db.execute(query).fetchone()
    return None if low is None else (low, high)


def cycles(db: Connection) -> Iterator[Finding]:
    """One finding for each knot of events that descend from each other, at the earliest."""
    # A cycle needs a link that points forwards and, unless SHA-256 is broken, one not by hash.
    by_name = db.execute("SELECT 1 FROM edges WHERE outcome IN ('named', 'other hash') LIMIT 1")
    if not by_name.fetchall() or not (span := _forward_span(db)):
        return
    for key, parent, size in _dependencies(db, *span).cycles(LOWEST_OWN_KEY):
        if size == 1:
            yield finding(key, "ERR_CYCLE_DETECTED", "refers to itself")
        else:
            message = f"descends from itself, in a cycle among {size} events"
            yield finding(key, "ERR_CYCLE_DETECTED", message, parent)


def reuses(db: Connection) -> Iterator[Finding]:
    """A use is after a T if it is later in the same file or descends from it."""
    if not db.execute("SELECT 1 FROM events WHERE verb = 'T' LIMIT 1").fetchall():
        return
    db.executescript(_STOPS)
    db.executemany("INSERT INTO descents VALUES (?, ?)", _descents(db))
    for key, stop in db.execute("""
        SELECT key, min(stop) FROM (
            SELECT key, stop FROM uses WHERE stop NOT NULL
            UNION ALL SELECT key, descents.stop FROM uses JOIN descents USING (original))
        GROUP BY key ORDER BY key"""):
        message = "relies on a delegation after its termination"
        yield finding(key, "ERR_TERMINATED_REFERENCE_REUSED", message, stop)


def _descents(db: Connection) -> Iterator[tuple[int, int | None]]:
    """The uses that descend from a T, with that T if their delegation has only one."""
    span = _forward_span(db)
    if span is None:  # every link points backwards, so no use descends from a later T
        db.execute("DELETE FROM doubts WHERE last_use < first_stop")
    low, high = db.execute("SELECT min(low), max(high) FROM doubts").fetchone()
    if low is None:
        return
    if span:
        low, high = min(low, span[0]), max(high, span[1])
    # The signers' own times only choose an order that is quick. They prove nothing.
    oldest_first = """SELECT original FROM uses JOIN doubts USING (delegation)
                      WHERE stop IS NULL ORDER BY claimed_time, key"""
    graph = _dependencies(db, low, high)
    for question, key in graph.descendants(_column(db, oldest_first), _questions(db)):
        yield key, question.sources[0] if len(question.sources) == 1 else None


def _questions(db: Connection) -> Iterator[Question]:
    stops = "SELECT DISTINCT original FROM stops WHERE delegation = ?"
    uses = "SELECT original FROM uses WHERE delegation = ? AND stop IS NULL"
    for key in _column(db, "SELECT delegation FROM doubts ORDER BY delegation"):
        yield Question(array("q", _column(db, stops, key)), array("q", _column(db, uses, key)))
