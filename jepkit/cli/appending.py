from dataclasses import replace
from typing import Annotated

from typer import Argument, Exit

from jepkit import importing
from jepkit.audit import Options
from jepkit.cli import parameters as p
from jepkit.cli.output import EXIT, emit, progress, say
from jepkit.cli.reports import finding_lines, indented
from jepkit.cli.trust import FOR_ONE_EVENT, with_only
from jepkit.text import counted


@with_only(*FOR_ONE_EVENT, "partial", "jobs")
def append(
    ledger: p.LedgerLocation,
    files: Annotated[list[str], Argument(help="Trace files, in order. - is standard input.")],
    options: Options,
    as_json: p.AsJson = False,
) -> None:
    """Verify events and add them to a ledger, all or none. Creates the ledger."""
    with progress("Verifying") as advance:
        options = replace(options, progress=advance)
        report, added, repeated, size = importing.append(ledger, *files, options=options)
    if as_json:
        verdict = report.to_dict()
        shared = {name: verdict[name] for name in ("status", "events", "first_bad", "findings")}
        emit(shared | {"added": added, "repeated": repeated, "size": size})
    elif report:
        skipped = f" and skipped {counted(repeated, 'repeat')}" if repeated else ""
        say(f"Added {counted(added, 'event')}{skipped}. The ledger has {size:,} entries.")
    else:
        findings = indented(finding_lines(report, report.findings))
        say(f"{report.status.upper()}: nothing was added", *findings)
    raise Exit(EXIT[report.status])
