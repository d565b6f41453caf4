"""The evidence that events name: whether it is at hand and, on request, what it says."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypedDict

import hjs
from hjs import sealed
from hjs.sealed import CLASSIFICATIONS, Classification, sealed_items
from jep.errors import Fault
from jep.ledger import Ledger, index, statements
from jep.ledger.export import EVIDENCE
from jepkit.evidence import Disclosure
from jepkit.review.item import Item
from jepkit.review.supplied import Found, look_up
from jepkit.review.verdict import Shown
from jepkit.traces.evidence import pieces

State = Literal["at hand", "digest only", "erased", "not supplied", "missing", "altered"]


class Evidence(TypedDict):
    position: int
    name: str
    digest: str
    classification: str | None
    state: State
    """"not supplied" is no fault. "missing" is: the target should hold it."""
    erased_at: int | None
    opened: bool
    """Whether `value` is the content. It matches `digest`."""
    value: Any
    caveats: list[str]
    """How `value` differs from the original: inexact, redacted, truncated."""


def evidence_of(
    shown: Shown, items: Sequence[Item], up_to: Classification | None, purpose: str = "show"
) -> list[Evidence]:
    """With `up_to`, content of at most that classification is read, which a ledger records."""
    shelf = _Shelf(shown, [item for item in items if not item.bad], up_to)
    listed = [each for item in shelf.items for each in shelf.sealed_evidence(item)]
    known = {each["digest"] for each in listed}
    listed += (each for each in shelf.plain_evidence() if each["digest"] not in known)
    if up_to and shown.source.kind == "ledger":
        shelf.disclose([each for each in listed if shelf.may_open(each)], up_to, purpose)
    return listed


class _Shelf:
    def __init__(self, shown: Shown, items: list[Item], up_to: Classification | None) -> None:
        self.shown, self.source, self.items = shown, shown.source, items
        self._allowed = _as_far_as(up_to)

    def sealed_evidence(self, item: Item) -> Iterator[Evidence]:
        source, position = self.source, item.position
        ours = source.origin is not None and item.fields.get("aud") == source.origin
        stored = {slot: data for _, slot, data in source.view.evidence(position, position)}
        due = _as_far_as(source.export.manifest.get("evidence")) if source.export else ()
        for slot, named in enumerate(sealed_items(item.fields)):
            level = item.fields["ext"][sealed.EXTENSION]["classification"]
            each = _blank(position, named["name"], named["digest"], level)
            kept: State = "at hand" if named.get("content", True) else "digest only"
            if ours and slot in stored:
                each["state"] = kept if sealed.seal_of(stored[slot]) == named["seal"] else "altered"
            elif ours and (erasure := self._erasures.get((position, slot))):
                self.shown.count(erasure)
                each["state"], each["erased_at"] = "erased", erasure.position
            elif ours and source.kind == "ledger":
                each["state"] = "missing"
            elif kept == "digest only":
                each["state"] = kept
            elif not self._supply(each) and ours and level in due:
                each["state"] = "missing"
            yield self._judged(each)

    def plain_evidence(self) -> Iterator[Evidence]:
        for item in self.items:
            repeated = {named["digest"] for named in sealed_items(item.fields)}
            for name, digest in hjs.digests(item.fields):
                if digest not in repeated:
                    self._supply(each := _blank(item.position, name, digest, None))
                    yield self._judged(each)

    def may_open(self, each: Evidence) -> bool:
        return each["state"] == "at hand" and each["classification"] in self._allowed

    def disclose(self, wanted: list[Evidence], up_to: Classification, purpose: str) -> None:
        if not (positions := {each["position"] for each in wanted if not each["opened"]}):
            return
        with Ledger(self.source.location, create=False) as ledger:
            disclosure = Disclosure(ledger, purpose, up_to, positions)
        for position in positions:
            try:
                opened = disclosure.open(
                    self.source.view, position, self.source.at(position).fields
                )
            except Fault as fault:
                self.shown.fault(fault, None)
                continue
            lines = {item.digest: item.line for item in opened}
            for each in wanted:
                if line := lines.get(each["digest"]):
                    _fill(each, Found.of_line(line))

    def _supply(self, each: Evidence) -> bool:
        if each["digest"] not in self._supplied:
            return False
        found = self._supplied[each["digest"]]
        each["state"] = "at hand" if found else "altered"
        if found and self._allowed and each["classification"] in (None, *self._allowed):
            _fill(each, found)
        return True

    def _judged(self, each: Evidence) -> Evidence:
        name = f"the evidence {each['name']!r:.80}"
        if each["state"] == "missing":
            cause = f"{name} is missing, and no event records its erasure"
            self.shown.fault(Fault("ERR_EVIDENCE_MISSING", cause), each["position"])
        elif each["state"] == "altered":
            cause = f"{name} is not what the event signed"
            self.shown.fault(Fault("ERR_DIGEST_MISMATCH", cause), each["position"])
        return each

    @cached_property
    def _supplied(self) -> dict[str, Found | None]:
        source, paths = self.source, list(self.source.options.evidence)
        if source.kind in ("export", "selection"):
            paths += Path(source.location).glob(EVIDENCE)
        wanted = {each for item in self.items for _, each in hjs.digests(item.fields)}
        return look_up(pieces(paths, source.bundled), wanted)

    @cached_property
    def _erasures(self) -> dict[tuple[int, int], Item]:
        """The good events in the ledger's name that erased evidence of `items`."""
        positions = [item.position for item in self.items]
        terms = index.label("type", statements.ERASURE), index.actor(self.source.origin or "")
        found = {}
        for event in self.source.find(*terms, first=min(positions)):
            listed = event.what.get("items") if event.what.get("type") == statements.ERASURE else ()
            if isinstance(listed, list) and self.source.is_own(event) and not event.bad:
                for place in listed:
                    match place:
                        case [int(position), int(slot)] if position in positions:
                            found[position, slot] = event
        return found


def _as_far_as(level: object) -> tuple[str, ...]:
    return CLASSIFICATIONS[: CLASSIFICATIONS.index(level) + 1] if level in CLASSIFICATIONS else ()


def _blank(position: int, name: str, digest: str, classification: str | None) -> Evidence:
    return {
        "position": position,
        "name": name,
        "digest": digest,
        "classification": classification,
        "state": "not supplied",
        "erased_at": None,
        "opened": False,
        "value": None,
        "caveats": [],
    }


def _fill(each: Evidence, found: Found) -> None:
    each["opened"], each["value"], each["caveats"] = True, found.value, found.caveats
