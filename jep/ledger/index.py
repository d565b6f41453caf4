"""The search index: for each term and block of 256 entries, the entries that have the term.

It is derived from entries alone, so `verify` rebuilds and compares it. Writers store a block's
rows when the block fills; readers index the unfinished block for themselves.
"""

from collections.abc import Iterable
from hashlib import sha256
from typing import Any, NamedTuple

import orjson

BLOCK = 256
HASH_DIGITS = 12
LABELS = ("type", "engagement", "status", "side_effect", "topic")
"""The members of `what` that are indexed."""

_MAX_TERM = 160
_LABEL_PREFIXES = [(name, f"w:{name}=") for name in LABELS]

Postings = dict[bytes, bytearray]
"""For each term, the offsets in one block. A term may also stand for others that begin like it."""


class Range(NamedTuple):
    """Every term from `low` up to, and without, `high`."""

    low: bytes
    high: bytes


def event_id(id: str) -> bytes:
    return _term("i:" + id)


def event_hash(digest: str) -> bytes:
    return hash_prefix(digest.partition(":")[2]).low


def hash_prefix(hex_prefix: str) -> Range:
    low = _term("h:" + hex_prefix[:HASH_DIGITS])
    return Range(low, low + b"\xff")


def refers_to(id_or_hash: str) -> bytes:
    """Events whose `ref` names this id or, as a bare digest, this hash."""
    return _term("r:" + id_or_hash)


def ends(id: str) -> bytes:
    """Events that end the call which this id started, apart from its many children."""
    return _term("e:" + id)


def actor(who: str) -> bytes:
    return _term("a:" + who)


def label(name: str, value: str) -> bytes:
    return _term(f"w:{name}={value}")


def period(since: int | None, until: int | None) -> Range:
    """Events of every hour that the period touches."""
    low = b"t:" if since is None else _term(_hour(since))
    return Range(low, (b"t:" if until is None else _term(_hour(until))) + b"\xff")


def post(postings: Postings, position: int, fields: Any, hex_hash: str) -> None:
    """Add one decoded entry to its block's postings."""
    offset = (position - 1) % BLOCK
    for text in _terms(fields, hex_hash):
        term = text.encode()[:_MAX_TERM]
        if term in postings:
            postings[term].append(offset)
        else:
            postings[term] = bytearray((offset,))


def post_entries(postings: Postings, entries: Iterable[tuple[int, bytes, bytes]]) -> None:
    for position, data, _ in entries:
        try:
            fields = orjson.loads(data)
        except orjson.JSONDecodeError:
            continue  # damage is for `verify` to report
        post(postings, position, fields, sha256(data).hexdigest())


def block_of(position: int) -> int:
    return (position - 1) // BLOCK


def _terms(fields: Any, hex_hash: str) -> list[str]:
    try:
        terms = [
            "h:" + hex_hash[:HASH_DIGITS],
            "i:" + (fields.get("id") or fields["nonce"]),
            "a:" + fields["who"],
            _hour(fields["when"]),
        ]
        what, ref = fields.get("what"), fields.get("ref")
        if type(what) is dict:
            for name, prefix in _LABEL_PREFIXES:
                if type(value := what.get(name)) is str:
                    terms.append(prefix + value)
        if type(ref) is str:
            terms.append("r:" + ref)
        elif ref and ref.get("type") == "jep:event" and (target := _target(ref.get("value"))):
            terms.append("r:" + target)
            if type(what) is dict and what.get("phase") == "end":
                terms.append("e:" + target)
        elif ref and "hash" in ref:
            terms.append("r:" + ref["hash"])
    except (LookupError, TypeError, AttributeError, ValueError):
        return []
    return terms


def _target(value: Any) -> str | None:
    """In Core 0.6, the value of a typed reference may be anything, such as a digest."""
    target = value.get("id") if type(value) is dict else value
    return target if type(target) is str else None


def _hour(when: int) -> str:
    return f"t:{max(when, 0) // 3600:013d}"


def _term(text: str) -> bytes:
    return text.encode(errors="surrogatepass")[:_MAX_TERM]
