"""A verification's report as text."""

import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator
from itertools import groupby

from jepkit.audit import Finding, Report
from jepkit.text import counted, printable

_NOTES_SHOWN = 20
_WIDEST = 100


def report_lines(report: Report) -> Iterator[str]:
    count = counted(report.events, "event")
    first = f", first bad at {report.place(report.first_bad)}" if report.first_bad else ""
    yield f"{report.status.upper()}: {report.kind} of {count}{first}"
    notes = list(finding_lines(report, report.notes))
    if len(notes) > _NOTES_SHOWN:
        notes[_NOTES_SHOWN:] = [f"{len(notes) - _NOTES_SHOWN:,} more, which --json lists"]
    in_force = [name.replace("_", " ") for name, on in report.protections.items() if on]
    lacking = [name.replace("_", " ") for name, on in report.protections.items() if not on]
    protections = {"In force": in_force, "Not in force": lacking}
    sections = {
        "Findings": list(finding_lines(report, report.findings)),
        "Notes": notes,
        "Proven": report.proven,
        "Not proven": report.unproven,
        "Protections": [
            f"{state}: {', '.join(names)}" for state, names in protections.items() if names
        ],
    }
    for title, lines in sections.items():
        if lines:
            yield from ("", title, *indented(lines))


def indented(lines: Iterable[str]) -> Iterator[str]:
    """Wrapped on a terminal. In a pipe or a file, each stays one line that a search finds whole."""
    if not sys.stdout.isatty():
        return (f"  {line}" for line in lines)
    wrapper = textwrap.TextWrapper(
        min(shutil.get_terminal_size().columns, _WIDEST),
        initial_indent="  ",
        subsequent_indent="    ",
        break_long_words=False,
        break_on_hyphens=False,
    )
    return (part for line in lines for part in wrapper.wrap(printable(line)))


def finding_lines(report: Report, findings: list[Finding]) -> Iterator[str]:
    """One line for a finding, or for the same finding at consecutive positions."""
    runs: dict[tuple[str, str, str], list[int]] = {}
    listed: list[tuple[Finding, list[int]]] = []
    for position, here in groupby(findings, key=lambda finding: finding.position):
        for finding in here:
            run = runs.get(kind := (finding.code, finding.message, finding.severity))
            if position is not None and run and run[1] == position - 1:
                run[1] = position
            else:
                runs[kind] = run = list(finding.span or [position or 0] * 2)
                listed.append((finding, run))
    for finding, (first, last) in listed:
        place = f"{report.place(first)} to {report.place(last)}: " if last > first else ""
        place = place or (f"{report.place(first)}: " if first else "")
        doubt = " (indeterminate)" if finding.severity == "indeterminate" else ""
        yield f"{place}{finding.message} [{finding.code}]{doubt}"
