"""The declared scope, which every report shows."""

from jepkit.audit.report import Report
from jepkit.controls.scope import Declared


def describe_scope(declared: Declared | None, absence: str, report: Report) -> None:
    """`absence` says why there is none."""
    report.details["scope"] = declared and declared.to_dict()
    if declared:
        said = f"Declared scope ({report.place(declared.position)}), the operator's word:"
        report.unproven.append(f"{said} {declared}")
    else:
        report.unproven.append(f"What is meant to be recorded: {absence}.")
