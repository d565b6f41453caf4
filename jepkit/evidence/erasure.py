"""Removing evidence for good. The events, and so every proof, stay as they are."""

import time
from array import array
from collections.abc import Collection, Iterator
from typing import NamedTuple

from hjs import sealed
from hjs.sealed import sealed_items
from jep.canonical import Json, decode, is_digest
from jep.database import DamagedError
from jep.errors import JepError
from jep.files import StrPath
from jep.ledger import Ledger, View, read, statements
from jep.ledger.merkle import Edge, leaf_hash
from jep.ledger.state import State
from jep.ledger.store import SLOTS

_ITEMS_PER_EVENT = 20_000


class Erased(NamedTuple):
    """How many items went, and the positions of the events that record it."""

    items: int
    recorded_at: list[int]


class _Choice(NamedTuple):
    digests: Collection[str]
    subjects: Collection[str]
    expired_by: float | None

    def slots(self, event: Json) -> Iterator[int]:
        if not (items := sealed_items(event)):
            return
        body, what = event["ext"][sealed.EXTENSION], event["what"]
        whole = (
            body.get("subject") in self.subjects
            or (isinstance(what, dict) and str(what.get("document")) in self.digests)
            or (self.expired_by is not None and body.get("expires_at", 2**63) <= self.expired_by)
        )
        yield from (
            slot for slot, item in enumerate(items) if whole or item["digest"] in self.digests
        )


def erase(
    location: StrPath,
    *,
    digests: Collection[str] = (),
    subjects: Collection[str] = (),
    expired: bool = False,
) -> Erased:
    """Erase evidence by its digest or its document's, by subject, or because it has expired.

    Backups, copies and earlier exports are beyond its reach.
    """
    if not (digests or subjects or expired):
        raise JepError("say what to erase: --digest, --subject or --expired")
    tagged = {each if ":" in each else f"sha256:{each}" for each in map(str.lower, digests)}
    if not all(each.startswith("sha256:") and is_digest(each) for each in tagged):
        raise JepError("a digest is sha256: and 64 hex digits, as `jepkit show` prints it")
    reasons = {"digest": digests, "subject": subjects, "expired": expired}
    reason = ", ".join(name for name, given in reasons.items() if given)
    with Ledger(location, create=False) as ledger:
        key = ledger.secret("subject")
        keyed = {sealed.subject_digest(key, subject) for subject in subjects}
        with read(location) as view:
            places = _chosen(view, _Choice(tagged, keyed, time.time() if expired else None))
        recorded_at = []
        for start in range(0, len(places), _ITEMS_PER_EVENT):
            some = places[start : start + _ITEMS_PER_EVENT]
            with ledger.transaction(sync=True) as transaction:
                rows = [(place,) for place in some]
                transaction.view.store.execute_many("DELETE FROM evidence WHERE place = ?", rows)
                what = statements.erasure((divmod(place, SLOTS) for place in some), reason)
                recorded_at.append(transaction.state(what))
        ledger.scrub()  # even with nothing new, which completes an erasure that was interrupted
    return Erased(len(places), recorded_at)


def _chosen(view: View, choice: _Choice) -> "array[int]":
    """Every entry is hashed on the way: an edited one could hide evidence, or condemn it."""
    state, edge, places = State.read(view), Edge(), array("q")
    for position, entry, _ in view.entries():
        edge.append(leaf_hash(entry))
        try:
            slots = set(choice.slots(decode(entry)))
        except (JepError, LookupError, TypeError, AttributeError):
            break
        if slots:
            held = view.evidence(position, position)
            places.extend(position * SLOTS + slot for _, slot, _ in held if slot in slots)
    if edge.root() != state.edge.root():
        raise DamagedError(f"{view.store.name} is damaged: its entries do not match its head")
    return places
