"""Turning what the dependency graph found into a report's findings."""

from collections.abc import Callable, Iterator

from jac.graph import Finding as LinkFinding
from jac.graph import Graph
from jepkit.audit.report import Finding, Report, Severity
from jepkit.text import counted

Excuse = Callable[[LinkFinding], bool]
"""Whether a finding comes only of the log being partial, as its reader was told."""

_CHECKS = {
    "ERR_EVENT_ID_CONFLICT": "event_identity",
    "WARN_EVENT_REPEATED": "event_identity",
    "ERR_REF_HASH_MISMATCH": "reference_integrity",
    "ERR_REF_IDENTITY_MISMATCH": "reference_integrity",
}
_SEVERITIES: dict[str, Severity] = {"failure": "invalid", "gap": "indeterminate", "note": "note"}


def link_findings(
    graph: Graph, report: Report, excused: Excuse, strict_order: bool = True
) -> Iterator[Finding]:
    for found in graph.findings(strict_order):
        message = found.message
        if found.other is not None:
            in_ledger = found.other_is_context and report.files
            other = (
                f"position {found.other} of the ledger" if in_ledger else report.place(found.other)
            )
            message += f" (see {other})"
        severity = "note" if excused(found) else _SEVERITIES[found.severity]
        if severity == "indeterminate":
            supply = "supply it, or " * (found.code == "ERR_REF_UNRESOLVED")
            message += f"; {supply}allow for that with --partial"
        check = _CHECKS.get(found.code, "chain_integrity")
        yield Finding(found.position, found.code, message, check, severity)


def check_links(graph: Graph, report: Report, excused: Excuse, strict_order: bool = True) -> None:
    report.add(link_findings(graph, report, excused, strict_order))
    summary = graph.summary()
    report.details["links"] = summary._asdict()
    if gaps := sum(note.check == "chain_integrity" for note in report.notes):
        report.unproven.append(f"{counted(gaps, 'link')} that could not be followed (--partial).")
    elif report.authentic:
        report.ran("chain_integrity")
        if summary.resolved_links and not (summary.missing_links or summary.external_links):
            report.ran("reference_integrity")
    if summary.resolved_links:
        followed = counted(summary.resolved_links, "link")
        report.proven.append(f"{followed} between events could be followed, and every pin holds.")
    if summary.external_links:
        references = counted(summary.external_links, "reference")
        report.unproven.append(f"{references} to things other than events.")
