"""Evidence that someone supplies, compared with the digests that events sign."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import hjs
from hjs.records import check_record, entry_digests
from hjs.sealed import sealed_items
from jep.canonical import Json, is_digest
from jep.errors import Fault, JepError
from jep.files import StrPath
from jepkit.audit.report import Finding, Report, Severity
from jepkit.text import counted
from jepkit.traces.evidence import Piece, pieces


def digests_in(event: Json) -> set[str]:
    """Every digest of evidence, records or documents that an event signs."""
    found = {value for _, value in hjs.digests(event)}
    found.update(item["digest"] for item in sealed_items(event))
    what = event["what"]
    cited = what.get("document") if isinstance(what, dict) else what
    return found | {cited} if is_digest(cited) else found


class _Item(NamedTuple):
    """A `Piece` without its content."""

    place: str
    digests: tuple[str, ...]
    labelled: bool
    cites: tuple[str, ...]
    """The evidence that a behavior record lists in its turn."""
    unreadable: str


class Supplied:
    def __init__(self, paths: Iterable[StrPath], enclosed: Iterable[bytes] = ()) -> None:
        self._items: list[_Item] = []
        self._wrong: dict[str, str] = {}
        self._withheld = 0
        self._findings: list[Finding] = []
        for piece in pieces(paths, enclosed):
            self._take(piece)
        self._signed = dict.fromkeys((each for item in self._items for each in item.digests), False)
        self._signed |= dict.fromkeys(self._wrong, False)

    def compare(self, cited: Iterable[tuple[int | None, str, bool]]) -> None:
        """Take positions, the digests there, and whether the evidence must be at hand."""
        for position, value, due in cited:
            if value in self._wrong:
                self._fail(position, "ERR_DIGEST_MISMATCH", self._wrong[value])
            if value in self._signed:
                self._signed[value] = True
                continue
            self._withheld += 1
            if due:
                self._fail(position, "ERR_EVIDENCE_MISSING", f"{value} is missing or altered")

    def conclude(self, report: Report) -> None:
        for item in self._items:
            if item.cites and self._is_signed(item):
                self.compare((None, value, False) for value in item.cites)
        for value, message in self._wrong.items():
            if not self._signed[value]:
                self._fail(None, "ERR_DIGEST_MISMATCH", message)
        matched = len({item.digests for item in self._items if self._is_signed(item)})
        unsigned = [item for item in self._items if not self._is_signed(item)]
        for item in unsigned:
            if item.unreadable and not item.labelled:
                raise JepError(f"cannot use {item.place} as evidence: {item.unreadable}")
            if not item.labelled:
                cause = "it was altered, or belongs to other events"
                message = f"no event signs the digest of {item.place}: {cause}"
                self._fail(None, "ERR_DIGEST_MISMATCH", message)
        spare = [item for item in unsigned if item.labelled]
        # Whoever edits an item can label it anew, which leaves one spare and one withheld.
        if spare and (self._withheld or not matched):
            more = f", nor that of {len(spare) - 1:,} more" * (len(spare) > 1)
            cause = "it may stand in for evidence that is signed and was not supplied"
            message = f"no event signs the digest of {spare[0].place}{more}: {cause}"
            self._fail(None, "ERR_EVIDENCE_UNACCOUNTED", message, "indeterminate")
        report.add(self._findings)
        self._describe(report, matched, len(spare))

    def _describe(self, report: Report, matched: int, spare: int) -> None:
        withheld = self._withheld
        report.details["evidence"] = {"matched": matched, "withheld": withheld, "spare": spare}
        if matched and report.authentic:
            report.ran("evidence")
            report.proven.append(
                f"Signed digests match {counted(matched, 'supplied item')} of evidence."
            )
        if withheld:
            references = counted(withheld, "reference")
            report.unproven.append(f"The content behind {references} to evidence: not supplied.")
        if spare:
            items = counted(spare, "supplied item")
            report.unproven.append(f"{items} of evidence, which no event names.")

    def _is_signed(self, item: _Item) -> bool:
        return any(self._signed[value] for value in item.digests)

    def _take(self, piece: Piece) -> None:
        place, label = piece.place, piece.label
        if label is None or label in piece.digests:
            digests, cites = (label,) if label else piece.digests, tuple(_listed_in(piece.value))
            self._items.append(_Item(place, digests, bool(label), cites, piece.unreadable))
        elif label.startswith("sha256:"):
            self._wrong[label] = f"the evidence given as {place} has another digest"
        else:
            message = f"{place} is not SHA-256, and cannot be compared"
            self._fail(None, "ERR_HASH_ALG_UNSUPPORTED", message, "indeterminate")

    def _fail(
        self, position: int | None, code: str, message: str, severity: Severity = "invalid"
    ) -> None:
        self._findings.append(Finding(position, code, message, "evidence", severity))


def _listed_in(record: Any) -> Iterator[str]:
    with suppress(Fault):
        check_record(record)
        for entries in record["evidence"].values():
            if isinstance(entries, list):
                yield from (value for _, value in entry_digests("", entries) if is_digest(value))
