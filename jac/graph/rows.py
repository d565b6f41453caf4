"""What the graph keeps of an event. Workers can compute it, so it is plain and small."""

from hashlib import sha256

import orjson

import jep
from jac.chain import BREAK, CHAIN, EVENT, ROOT
from jac.edges import links

# An event's key is its position. Context has positions of its own, shifted below all others.
CONTEXT_SHIFT = 1 << 62
CONTEXT_FILE = -1
LOWEST_OWN_KEY = -CONTEXT_SHIFT // 2

# An event's standing: a declared root, or else with or without links.
IS_ROOT, IS_LINKED, IS_BARE = range(3)

# The flags of a link.
TO_EVENT, TO_OTHER, IS_BREAK, IS_REF, ORDER, ORDER_ONLY = 1, 2, 4, 8, 16, 32
_KIND_FLAGS = {EVENT: TO_EVENT, BREAK: IS_BREAK}

# Rows hold only int and str, with "" for an absent name: sqlite3 binds other types far slower.
EventRow = tuple[int, int, int, str, str, str, str, int, int]
LinkRow = tuple[int, int, str, str]
Node = tuple[EventRow, list[LinkRow]]

TABLES = """
CREATE TABLE events (key INTEGER PRIMARY KEY, file, previous, hash, identity, payload, verb,
                     claimed_time, standing);
CREATE TABLE links (child INTEGER, flags, identity, digest);
"""


def node(
    position: int,
    event: jep.Event,
    file: int = 0,
    previous: int | None = None,
    *,
    context: bool = False,
) -> Node:
    """Reduce an event for `Graph.add`.

    `position` is unique across all files and grows within each. `previous` is the position of
    the record just before it in its file. A `context` event is one that is already stored: it
    precedes every other, may reuse their positions, and gets no findings.
    """
    fields = event.fields
    key = position - CONTEXT_SHIFT if context else position
    chain = (fields.get("ext") or {}).get(CHAIN)
    is_root = chain and chain.get("based_on_type") == ROOT
    declared = links(fields)
    row = (
        key,
        CONTEXT_FILE if context else file,
        CONTEXT_SHIFT if previous is None else previous,  # no event has that key
        event.hash,
        orjson.dumps(event.identity).decode(),
        sha256(event.payload).hexdigest(),
        fields["verb"],
        fields["when"],
        IS_ROOT if is_root else IS_LINKED if declared else IS_BARE,
    )
    return row, [
        (
            key,
            _KIND_FLAGS.get(kind, TO_OTHER) + IS_REF * is_ref + ORDER * order + ORDER_ONLY * only,
            orjson.dumps(identity).decode() if identity else "",
            digest or "",
        )
        for identity, digest, kind, _, is_ref, order, only in declared
    ]


def identity_of(text: str) -> tuple[str, str] | None:
    return tuple(orjson.loads(text)) if text else None


def examined(column: str) -> str:
    """The SQL condition that a key is not context."""
    return f"{column} >= {LOWEST_OWN_KEY}"
