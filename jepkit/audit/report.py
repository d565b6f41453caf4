"""What `verify` found, what it proved, and what it could not."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from jep.canonical import Json
from jep.errors import Fault
from jep.result import CHECKS, Diagnostic, Status, status_of

Severity = Literal["invalid", "indeterminate", "note"]

_CORE_CHECKS = CHECKS[:5]
_WORST_FIRST = ("fail", "indeterminate", "not_checked", "pass", "not_applicable")


class Finding(NamedTuple):
    """`position` is None for the target as a whole, or where only a `span` can be named."""

    position: int | None
    code: str
    message: str
    check: str
    severity: Severity = "invalid"
    span: tuple[int, int] | None = None

    @classmethod
    def of(cls, position: int | None, fault: Fault | Diagnostic, check: str) -> "Finding":
        severity: Severity = "indeterminate" if fault.indeterminate else "invalid"
        return cls(position, fault.code, fault.message, check, severity)


@dataclass
class Report:
    """Falsy unless valid."""

    kind: str
    events: int = 0
    findings: list[Finding] = field(default_factory=list)
    notes: list[Finding] = field(default_factory=list)
    proven: list[str] = field(default_factory=list)
    unproven: list[str] = field(default_factory=list)
    protections: dict[str, bool] = field(default_factory=dict)
    details: Json = field(default_factory=dict)
    """Further members of the JSON form, such as `ledger` and `anchors`."""
    files: list[tuple[int, str]] = field(default_factory=list)
    """For a trace: each file, after the number of positions that come before it."""
    itemized: set[str] = field(default_factory=set)
    """The files that are one JSON text, where positions count items and not lines."""
    tally: Counter[tuple[str, str]] = field(default_factory=Counter)
    """How often each check had each outcome."""

    def add(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            (self.notes if finding.severity == "note" else self.findings).append(finding)

    def fault(self, fault: Fault, check: str, position: int | None = None) -> None:
        self.findings.append(Finding.of(position, fault, check))

    def ran(self, *checks: str) -> None:
        """Checks of the whole target that ran to their end. Findings may still fail them."""
        for check in checks:
            self.tally.pop((check, "not_checked"), None)
            self.tally[check, "pass"] += 1

    def conclude(self) -> "Report":
        """Put findings in order. A report that is not valid proves nothing."""
        for listed in (self.findings, self.notes):
            listed.sort(key=lambda finding: (finding.position is None, finding.position or 0))
        if self.findings:
            self.proven.clear()
        return self

    @property
    def status(self) -> Status:
        return _status(self.findings)

    @property
    def authentic(self) -> bool:
        """Whether there are events, and all have good signatures.

        Otherwise a check that compares them with anything can fail, but cannot pass.
        """
        return {outcome for check, outcome in self.tally if check == "cryptographic"} == {"pass"}

    @property
    def first_bad(self) -> int | None:
        failures = (each for each in self.findings if each.severity == "invalid")
        return min((each.position for each in failures if each.position is not None), default=None)

    @property
    def checks(self) -> dict[str, str]:
        """Each check's worst outcome over all events."""
        seen = set(self.tally)
        for finding in self.findings:
            seen.add((finding.check, "fail" if finding.severity == "invalid" else "indeterminate"))
        names = [*CHECKS, *sorted({check for check, _ in seen}.difference(CHECKS))]
        return {
            name: next((each for each in _WORST_FIRST if (name, each) in seen), "not_checked")
            for name in names
        }

    def locate(self, position: int) -> tuple[str, int] | None:
        """A position's file, and line or item. Positions run on through the files of one trace."""
        if not (count := bisect_left(self.files, position, key=lambda file: file[0])):
            return None
        before, name = self.files[count - 1]
        return name, position - before

    def place(self, position: int) -> str:
        if not (located := self.locate(position)):
            return f"position {position}"
        name, number = located
        return f"{self._unit(name)} {number}" + (f" of {name}" if len(self.files) > 1 else "")

    def to_dict(self) -> Json:
        core = [finding for finding in self.findings if finding.check in _CORE_CHECKS]
        return {
            "status": self.status,
            "events": self.events,
            "first_bad": self.first_bad,
            "findings": [self._finding(finding) for finding in self.findings],
            "notes": [self._finding(note) for note in self.notes],
            "kind": self.kind,
            "core_status": _status(core) if ("syntax", "pass") in self.tally or core else None,
            "checks": self.checks,
            "proven": self.proven,
            "unproven": self.unproven,
            "protections": self.protections,
            **self.details,
        }

    def __bool__(self) -> bool:
        return not self.findings

    def _finding(self, finding: Finding) -> Json:
        members = finding._asdict()
        if span := members.pop("span"):
            members["range"] = list(span)
        if located := self.locate(finding.position or 0):
            members["file"], members[self._unit(located[0])] = located
        return members

    def _unit(self, file: str) -> str:
        return "item" if file in self.itemized else "line"


def _status(findings: Iterable[Finding]) -> Status:
    return status_of(finding.severity == "indeterminate" for finding in findings)
