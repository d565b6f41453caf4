"""The verdict on what one answer shows, which says nothing of the rest of the target."""

from collections import Counter
from typing import TypedDict

from jac.edges import Link
from jep.canonical import Json
from jep.errors import Fault
from jep.ledger import index
from jep.result import Status, status_of
from jepkit.controls.scope import SCOPE, declared_in
from jepkit.review.item import Item
from jepkit.review.source import Source
from jepkit.review.summary import Summary, summarise

NOTICE = "Other events were not checked. Only `jepkit verify` rules out omissions."
TRACE_NOTICE = (
    "Other events were not checked. Only `jepkit verify` rules out omissions, and only in a "
    "ledger or an export: a bare trace has no signed head."
)
EXCERPT_NOTICE = (
    "This is only a part of a ledger. What it leaves out cannot be seen: other failures, a key's "
    "revocation, or the end of a call that looks unfinished. Only `jepkit verify` of the whole "
    "ledger rules out omissions."
)
_NOTICES = {"trace": TRACE_NOTICE, "selection": EXCERPT_NOTICE, "bundle": EXCERPT_NOTICE}
MAX_FINDINGS = 100


class Finding(TypedDict):
    position: int | None
    code: str
    message: str
    severity: Status


class File(TypedDict):
    file: str
    first: int


class Checked(TypedDict):
    """The members that every answer has."""

    status: Status
    kind: str
    size: int
    """The target's last position."""
    files: list[File]
    """For a trace: each file, and the position of its first line."""
    checked: dict[Status, int]
    """How many of the events behind the answer had each verdict."""
    findings: list[Finding]
    unlisted_findings: int
    notice: str
    scope: Json | None
    """The operator's latest declaration of what is recorded, as `verify` reports it."""


class Verdicts:
    """Collects the verdicts of the events that go into one answer."""

    def __init__(self) -> None:
        self._counts = Counter[Status]()
        self._findings: dict[bool, list[Finding]] = {False: [], True: []}
        """By whether they are only indeterminate, so that those never crowd out the others."""
        self._unlisted = 0

    def count(self, item: Item) -> None:
        self._counts[item.verdict] += 1
        for fault in item.faults:
            self.fault(fault, item.position)

    def fault(self, fault: Fault, position: int | None) -> None:
        if len(listed := self._findings[fault.indeterminate]) < MAX_FINDINGS:
            listed.append(_finding(fault, position))
        else:
            self._unlisted += 1

    def conclude(self, source: Source) -> Checked:
        findings = [_finding(fault, None) for fault in source.judge.faults]
        scope = None
        if stated := _declaration(source):
            if stated.bad:  # an earlier one must not pass for the one in force
                met = [each for listed in self._findings.values() for each in listed]
                faults = (_finding(fault, stated.position) for fault in stated.faults)
                findings += (each for each in faults if each not in met)
            else:
                scope = declared_in(stated.position, stated.fields, source.origin)
        for listed in self._findings.values():
            findings += sorted(listed, key=lambda finding: finding["position"] or 0)
        verdicts: tuple[Status, ...] = ("valid", "indeterminate", "invalid")
        return {
            "status": status_of(each["severity"] == "indeterminate" for each in findings),
            "kind": source.kind,
            "size": source.size,
            "files": [{"file": file, "first": first} for file, first in source.files],
            "checked": {verdict: self._counts[verdict] for verdict in verdicts},
            "findings": findings,
            "unlisted_findings": self._unlisted,
            "notice": _NOTICES.get(source.kind, NOTICE),
            "scope": scope.to_dict() if scope else None,
        }


class Shown(Verdicts):
    """For an answer that may meet an event more than once."""

    def __init__(self, source: Source) -> None:
        super().__init__()
        self.source = source
        self._seen: set[int] = set()

    def count(self, item: Item) -> None:
        if item.position not in self._seen:
            self._seen.add(item.position)
            super().count(item)

    def summary(self, item: Item) -> Summary:
        """A summary also rests on the other event of its call."""
        summary = summarise(self.source, item)
        self.count(item)
        if (other := summary["start"] or summary["end"]) and other not in self._seen:
            self.count(self.source.at(other))
        return summary

    def mismatch(self, position: int, link: Link, parent: Item) -> None:
        """The event at `position` names a good event, but describes another."""
        named = link.identity in (None, parent.identity)
        code = "ERR_REF_HASH_MISMATCH" if named else "ERR_REF_IDENTITY_MISMATCH"
        self.fault(Fault(code, f"it pins another parent than that at {parent.position}"), position)

    def checked(self) -> Checked:
        return self.conclude(self.source)


def _declaration(source: Source) -> Item | None:
    """A part of a ledger has none, since it may leave out the latest."""
    if not source.state:
        return None
    terms = index.label("type", SCOPE), index.actor(source.state.registry.origin)
    return next(source.find(*terms, reverse=True), None)


def _finding(fault: Fault, position: int | None) -> Finding:
    severity = status_of([fault.indeterminate])
    return {"position": position, "code": fault.code, "message": str(fault), "severity": severity}
