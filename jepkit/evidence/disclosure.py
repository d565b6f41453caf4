"""The one way to evidence in clear."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

from hjs import sealed
from hjs.sealed import Classification, sealed_items
from jep.canonical import Json, decode
from jep.errors import Fault, JepError
from jep.ledger import Ledger, View

ACCESS = "jepkit.access"

_POSITIONS_PER_EVENT = 50_000


class Item(NamedTuple):
    """`line` is the evidence in clear, whose SHA-256 is `digest`. Only an open item has one.

    "withheld" is above the classification asked for. "absent" was erased, or is missing.
    """

    name: str
    digest: str
    state: Literal["open", "digest-only", "withheld", "absent"]
    line: bytes | None = None

    @property
    def content(self) -> Json | None:
        """`value`, its `salt`, and caveats such as `redacted`."""
        parsed: Json | None = None if self.line is None else decode(self.line)
        return parsed


class Disclosure:
    """Permission to read evidence up to a classification. Making one commits a signed record.

    It covers `positions`, or without them the whole ledger as it is read next.
    """

    def __init__(
        self,
        ledger: Ledger,
        purpose: str,
        classification: Classification = "restricted",
        positions: Iterable[int] | None = None,
    ) -> None:
        if classification not in sealed.CLASSIFICATIONS:
            raise JepError(f"a classification is one of {', '.join(sealed.CLASSIFICATIONS)}")
        self.classification = classification
        self._allowed = sealed.CLASSIFICATIONS[: sealed.CLASSIFICATIONS.index(classification) + 1]
        self._origin = ledger.origin
        self._vault = sealed.Vault(ledger.secret("evidence"))
        self._positions = None if positions is None else set(positions)
        what = {"type": ACCESS, "purpose": purpose, "classification": classification}
        with ledger.transaction(sync=True) as transaction:
            if self._positions is None:
                transaction.state(what)
            listed = sorted(self._positions or ())
            for start in range(0, len(listed), _POSITIONS_PER_EVENT):
                transaction.state(
                    what | {"positions": listed[start : start + _POSITIONS_PER_EVENT]}
                )

    def open(self, view: View, position: int, event: Json) -> list[Item]:
        """The evidence of an event that the caller verified. Raises `Fault` if it is altered."""
        if self._positions is not None and position not in self._positions:
            raise ValueError(f"this disclosure does not cover position {position}")
        if event.get("aud") != self._origin or not (items := sealed_items(event)):
            return []
        allowed = event["ext"][sealed.EXTENSION]["classification"] in self._allowed
        stored = {slot: data for _, slot, data in view.evidence(position, position)}
        try:
            return [self._item(item, stored.get(slot), allowed) for slot, item in enumerate(items)]
        except Fault as fault:
            raise Fault(fault.code, f"position {position}: {fault}", fault.indeterminate) from None

    def write(self, view: View, path: Path) -> int:
        """Write every open item that this covers, one a line. Returns how many there were."""
        count = 0
        with path.open("wb") as file:
            for position, event in self._covered(view):
                for item in self.open(view, position, event):
                    if item.line is not None:
                        file.write(item.line + b"\n")
                        count += 1
        return count

    def _covered(self, view: View) -> Iterator[tuple[int, Any]]:
        if self._positions is None:
            rows = ((position, entry) for position, entry, _ in view.entries())
        else:
            rows = ((position, view.entry(position)) for position in sorted(self._positions))
        return ((position, decode(entry)) for position, entry in rows)

    def _item(self, item: Json, ciphertext: bytes | None, allowed: bool) -> Item:
        name, digest = item["name"], item["digest"]
        if ciphertext is None:
            return Item(name, digest, "absent")
        if not item.get("content", True):
            return Item(name, digest, "digest-only")
        if not allowed:
            return Item(name, digest, "withheld")
        return Item(name, digest, "open", self._vault.open(item, ciphertext))
