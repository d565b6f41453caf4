from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from jep.errors import JepError
from jep.ledger import Checkpoint
from jepkit import exporting
from jepkit.audit import Options
from jepkit.cli import parameters as p
from jepkit.cli.output import emit, say
from jepkit.cli.trust import with_only


@with_only("keys", "approvers")
def export(
    ledger: p.LedgerLocation,
    folder: Annotated[Path, Argument(help="A new or empty folder.")],
    engagement: Annotated[
        str | None, Option(metavar="NAME", help="Only this engagement's events, with proofs.")
    ] = None,
    ancestors: Annotated[
        str | None, Option(metavar="EVENT", help="Only this event and its ancestors, with proofs.")
    ] = None,
    start: Annotated[
        Path | None,
        Option("--from", metavar="CHECKPOINT", help="Prove that a selection extends this head."),
    ] = None,
    format: Annotated[
        Literal["events", "prov"], Option(help="`prov` is W3C PROV-O, in Turtle and unsigned.")
    ] = "events",
    *,
    options: Options,
    with_evidence: p.WithEvidence = False,
    classification: p.UpTo = None,
    as_json: p.AsJson = False,
) -> None:
    """Write a ledger as plain files for an auditor. Without --with-evidence, no content leaves."""
    limit = p.evidence_limit(with_evidence, classification)
    selective = (engagement, ancestors, start) != (None, None, None)
    if format == "prov":
        if selective:
            raise JepError("--format prov writes the whole ledger, and takes no selection")
        events = exporting.export_prov(ledger, folder, evidence=limit, options=options)
        file = folder / exporting.PROV_FILE
        if as_json:
            emit({"folder": str(folder), "file": str(file), "events": events})
        else:
            held = "with evidence in clear" if limit else "without evidence"
            say(f"Wrote {events:,} events as PROV-O, {held}, to {file}.")
        return
    if options.keys.given or options.approvers is not None:
        raise JepError("--keys and --approvers go with --format prov")
    if selective:
        old = Checkpoint.load(start) if start else None
        events, items = exporting.export_selection(
            ledger, folder, engagement=engagement, ancestors=ancestors, evidence=limit, start=old
        )
    else:
        events, items = exporting.export(ledger, folder, evidence=limit)
    if as_json:
        emit({"folder": str(folder), "events": events, "evidence": items, "selection": selective})
    else:
        held = f"{items:,} items of evidence in clear" if limit else "no evidence"
        say(f"Wrote {'a selection of ' * selective}{events:,} events and {held} to {folder}.")
