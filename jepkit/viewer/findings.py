"""What `verify` found, laid over each event that a page reads."""

from collections import defaultdict

from jep.errors import Fault
from jepkit.audit import Report
from jepkit.review.judges import Judge


class Findings:
    """A report's findings by position. There may be as many as events, so they are read once."""

    def __init__(self, report: Report) -> None:
        self.status, self.first_bad = report.status, report.first_bad
        self._at = defaultdict[int, list[Fault]](list)
        self._spans: list[tuple[range, Fault]] = []
        for position, code, message, _, severity, span in report.findings:
            if position is not None:
                self._at[position].append(Fault(code, message, severity == "indeterminate"))
            elif span:  # some of these events are bad, and nothing tells which
                cause = f"it lies among events {span[0]} to {span[1]}: {message}"
                self._spans.append((range(span[0], span[1] + 1), Fault(code, cause, True)))

    def at(self, position: int) -> list[Fault]:
        among = (fault for span, fault in self._spans if position in span)
        return [*self._at.get(position, ()), *among]


class Informed:
    """A judge that also knows what only a check of the whole target can find."""

    def __init__(self, judge: Judge, findings: Findings) -> None:
        self._judge, self._findings = judge, findings
        self.faults, self.doubts = judge.faults, judge.doubts

    def check(self, position: int, entry: bytes) -> list[Fault]:
        reported = self._findings.at(position)
        known = {(fault.code, fault.indeterminate) for fault in reported}
        seen = self._judge.check(position, entry)
        return reported + [each for each in seen if (each.code, each.indeterminate) not in known]

    def suspects(self, position: int, entry: bytes) -> bool:
        return self._judge.suspects(position, entry)
