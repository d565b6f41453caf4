from pathlib import Path
from typing import Annotated

from typer import Argument

from jepkit import exporting
from jepkit.cli import parameters as p
from jepkit.cli.output import emit, say


def export(
    ledger: p.LedgerLocation,
    folder: Annotated[Path, Argument(help="A new or empty folder.")],
    with_evidence: p.WithEvidence = False,
    classification: p.UpTo = None,
    as_json: p.AsJson = False,
) -> None:
    """Write a ledger as plain files for an auditor. Without --with-evidence, no content leaves."""
    limit = p.evidence_limit(with_evidence, classification)
    events, items = exporting.export(ledger, folder, evidence=limit)
    if as_json:
        emit({"folder": str(folder), "events": events, "evidence": items})
    else:
        held = f"{items:,} items of evidence in clear" if limit else "no evidence"
        say(f"Wrote {events:,} events and {held} to {folder}.")
