"""Finding the event that a person names."""

import re
from collections.abc import Iterator
from itertools import islice

from jep.canonical import decode, digest
from jep.errors import Fault, JepError
from jep.ledger import index
from jep.ledger.view import View

MIN_HASH_DIGITS = 4

_POSITION = re.compile(r"#?([0-9]{1,18})")
_HASH = re.compile(rf"(?:sha256:)?([0-9a-f]{{{MIN_HASH_DIGITS},64}})")
_LISTED = 5


def locate(view: View, name: str | int) -> int:
    """The position of the event with this position, id, or start of an Event Hash.

    Digits are a position if there is one so high, so that no signer's choice of id can capture a
    position. Nothing is verified. Raises `JepError` if no event or several answer to `name`.
    """
    name = str(name).strip()
    number = _POSITION.fullmatch(name)
    if number and number[1][0] != "0" and int(number[1]) <= view.size:
        return int(number[1])
    # A position just past the end is a slip, and must not pick an event by its hash.
    slip = number and len(name) < 8
    found = _distinct(_with_id(view, name)) or ([] if slip else _distinct(_with_hash(view, name)))
    if len(found) == 1:
        return found[0]
    if found:
        places = ", ".join(map(str, found[:_LISTED])) + " and more" * (len(found) > _LISTED)
        raise JepError(f"{name!r:.100} names several events ({places}): give a position")
    if number:
        raise JepError(f"there is no event {name}: positions run from 1 to {view.size}")
    raise JepError(
        f"no event is named {name!r:.100}: give a position, an id, "
        f"or at least {MIN_HASH_DIGITS} digits of a hash"
    )


def _with_id(view: View, name: str) -> Iterator[tuple[int, bytes]]:
    for id in (name, f"urn:uuid:{name}"):
        for position, entry in view.find(index.event_id(id)):
            try:
                fields = decode(entry)
            except Fault:
                continue
            if isinstance(fields, dict) and (fields.get("id") or fields.get("nonce")) == id:
                yield position, entry


def _with_hash(view: View, name: str) -> Iterator[tuple[int, bytes]]:
    if prefix := _HASH.fullmatch(name.lower()):
        for position, entry in view.find(index.hash_prefix(prefix[1])):
            if digest(entry).startswith(f"sha256:{prefix[1]}"):
                yield position, entry


def _distinct(found: Iterator[tuple[int, bytes]]) -> list[int]:
    """A trace may hold the same event twice, and it is still one event."""
    first: dict[bytes, int] = {}
    positions = (at for at, entry in found if first.setdefault(entry, at) == at)
    return list(islice(positions, _LISTED + 1))
