"""What `verify` found, laid over each event that a page reads."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from jep.errors import Fault
from jepkit.audit import Finding, Report
from jepkit.review.judges import Judge
from jepkit.review.verdict import Checked

_CIRCUMSTANCES = ("approvals", "anchors", "evidence", "reference_integrity", "chain_integrity")
"""Checks that a genuine record can fail. To disbelieve it would hide, say, an unapproved call."""
_OF_ONE_CODE = 5


class Group(NamedTuple):
    finding: Finding
    positions: list[int]


class Overview(NamedTuple):
    groups: list[Group]
    left_out: int


def overview(findings: Iterable[Finding]) -> Overview:
    """The gravest first, and a few of each code, so that no flood hides another kind."""
    groups: dict[Finding, Group] = {}
    listed, left_out = Counter[tuple[str, str]](), 0
    for finding in findings:
        if (same := finding._replace(position=None)) not in groups:
            if listed[kind := (finding.code, finding.severity)] == _OF_ONE_CODE:
                left_out += 1
                continue
            listed[kind] += 1
            groups[same] = Group(finding, [])
        if finding.position is not None:
            groups[same].positions.append(finding.position)
    gravest = sorted(groups.values(), key=lambda group: group.finding.severity != "invalid")
    return Overview(gravest, left_out)


class Findings:
    """A report's findings by position. There may be as many as events, so they are read once."""

    def __init__(self, report: Report) -> None:
        self.status, self.first_bad = report.status, report.first_bad
        self.all, self.notes = overview(report.findings), overview(report.notes)
        self._at = defaultdict[int, list[Finding]](list)
        self._spans: list[tuple[range, Finding]] = []
        for finding in report.findings:
            if finding.position is not None:
                self._at[finding.position].append(finding)
            elif span := finding.span:  # some of these events are bad, and nothing tells which
                cause = f"it lies among events {span[0]} to {span[1]}: {finding.message}"
                doubt = Finding(None, finding.code, cause, finding.check, "indeterminate")
                self._spans.append((range(span[0], span[1] + 1), doubt))

    def at(self, *positions: int | None) -> list[Finding]:
        """The gravest first."""
        found: list[Finding] = []
        for position in (each for each in positions if each is not None):
            found += self._at.get(position, ())
            found += (f._replace(position=position) for span, f in self._spans if position in span)
        return sorted(found, key=lambda finding: finding.severity != "invalid")

    def around(self, positions: Iterable[int], *answers: Checked) -> Overview:
        """Those of `verify` at the positions that a page shows, and what its answers add."""
        reported = self.at(*sorted(set(positions)))
        known = {(each.position, each.code, each.severity) for each in reported}
        added = dict.fromkeys(
            Finding(each["position"], each["code"], each["message"], "", severity)
            for answer in answers
            for each in answer["findings"]
            if (severity := each["severity"]) != "valid"
            and (each["position"], each["code"], severity) not in known
        )
        return overview([*reported, *added])


class Informed:
    """A judge that also disbelieves what only a check of the whole target can discredit."""

    def __init__(self, judge: Judge, findings: Findings) -> None:
        self._judge, self._findings = judge, findings
        self.faults, self.doubts, self.ahead = judge.faults, judge.doubts, judge.ahead

    def check(self, position: int, entry: bytes) -> list[Fault]:
        reported = [
            Fault(each.code, each.message, each.severity == "indeterminate")
            for each in self._findings.at(position)
            if each.check not in _CIRCUMSTANCES and each.code != "ERR_LEDGER_GREW"
        ]
        known = {(fault.code, fault.indeterminate) for fault in reported}
        seen = self._judge.check(position, entry)
        return reported + [each for each in seen if (each.code, each.indeterminate) not in known]

    def suspects(self, position: int, entry: bytes) -> bool:
        return self._judge.suspects(position, entry)
