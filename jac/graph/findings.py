"""What a finding is, and those that follow from single links. Each query yields in order."""

from collections.abc import Iterator
from sqlite3 import Connection
from typing import Literal, NamedTuple

from jac.graph.rows import (
    CONTEXT_FILE,
    CONTEXT_SHIFT,
    IS_BREAK,
    IS_REF,
    LOWEST_OWN_KEY,
    ORDER,
    ORDER_ONLY,
    examined,
    identity_of,
)

Severity = Literal["failure", "gap", "note"]


class Finding(NamedTuple):
    """A failure makes the trace invalid, a gap leaves it unproven, and a note changes nothing."""

    position: int
    code: str
    message: str
    other: int | None = None  # the position of the other event concerned
    severity: Severity = "failure"
    other_is_context: bool = False  # `other` is then a position among the context


def finding(
    key: int, code: str, message: str, other: int | None = None, severity: Severity = "failure"
) -> Finding:
    if other is not None and other < LOWEST_OWN_KEY:
        return Finding(key, code, message, other + CONTEXT_SHIFT, severity, True)
    return Finding(key, code, message, other, severity)


def _named(identity: str, digest: str = "") -> str:
    """An event's name for a message: quoted and cut short, since anyone may have chosen it."""
    pair = identity_of(identity)
    return f"{pair[1]!r:.100} of {pair[0]!r:.100}" if pair else f"{digest:.140}"


def repeats(db: Connection) -> Iterator[Finding]:
    """JEP Core §9.1: an identity belongs to one payload, however often that is signed."""
    for key, first, original, identity, exact in db.execute(f"""
        SELECT copies.key, first, original, this.identity, this.hash = that.hash FROM copies
        CROSS JOIN events AS this ON this.key = copies.key
        CROSS JOIN events AS that ON that.key = first
        WHERE copies.key != first AND {examined("copies.key")} ORDER BY copies.key"""):
        if original != first:
            message = f"the identity {_named(identity)} is already used for other content"
            yield finding(key, "ERR_EVENT_ID_CONFLICT", message, first)
        else:
            message = "repeats an earlier event" + ("" if exact else ", under another signature")
            yield finding(key, "WARN_EVENT_REPEATED", message, first, "note")


def bad_links(db: Connection) -> Iterator[Finding]:
    """JEP Core §10: a reference must resolve, and a pin must match what it resolves to."""
    for key, flags, parent, outcome, identity, digest, verb in db.execute(f"""
        SELECT key, edges.flags, parent, outcome, links.identity, digest, verb FROM edges
        CROSS JOIN links ON links.rowid = link CROSS JOIN events ON key = edges.child
        WHERE outcome NOT IN ('hashed', 'named') AND {examined("+edges.child")}
        ORDER BY edges.child, link"""):
        subject = f"{_role(flags, verb)}, {_named(identity, digest)},"
        if outcome == "absent":
            message = f"{subject} is not among the verified events"
            yield finding(key, "ERR_REF_UNRESOLVED", message, None, "gap")
        elif outcome == "other identity":
            message = f"{subject} is pinned to the hash of an event with another identity"
            yield finding(key, "ERR_REF_IDENTITY_MISMATCH", message, parent)
        elif digest.startswith("sha256:"):
            message = f"{subject} does not have the pinned hash {digest}"
            yield finding(key, "ERR_REF_HASH_MISMATCH", message, parent)
        else:
            message = f"{subject} has a pin that is not SHA-256 and cannot be compared"
            yield finding(key, "ERR_HASH_ALG_UNSUPPORTED", message, parent, "gap")


def _role(flags: int, verb: str) -> str:
    if flags & IS_REF and verb in "VT":
        return f"the target of this {'verification' if verb == 'V' else 'termination'}"
    if flags & ORDER_ONLY:
        return "the record that its order link names"
    return "the parent that its order link also names" if flags & ORDER else "its parent"


def breaks(db: Connection) -> Iterator[Finding]:
    for key, digest in db.execute(f"""
        SELECT child, digest FROM links
        WHERE flags & {IS_BREAK} AND {examined("child")} ORDER BY child"""):
        parent = f"its parent, {_named('', digest)}," if digest else "its parent"
        message = f"declares a break in the chain: {parent} was unavailable to the signer"
        yield finding(key, "ERR_CHAIN_BREAK_DECLARED", message, None, "gap")


def broken_order(db: Connection, strict: bool) -> Iterator[Finding]:
    """Only a file that holds the named event says anything about order. Any copy will do."""
    if strict:
        place = "just before"
        in_order = """parent = this.previous
            OR parent IS (SELECT original FROM copies WHERE key = this.previous)"""
    else:
        place = "before"
        in_order = f"named.file = {CONTEXT_FILE} OR here < child"
    for key, here in db.execute(f"""
        SELECT child, CASE WHEN named.file = this.file THEN parent ELSE (
            SELECT min(key) FROM copies WHERE original = parent AND file = this.file) END AS here
        FROM edges
        CROSS JOIN events AS this ON this.key = child
        CROSS JOIN events AS named ON named.key = parent
        WHERE flags & {ORDER} AND outcome != 'other identity' AND {examined("+child")}
        AND NOT ({in_order}) AND here NOT NULL ORDER BY child"""):
        message = f"its order link names an event that is in this file but not {place} it"
        yield finding(key, "ERR_ORDER_BROKEN", message, here)
