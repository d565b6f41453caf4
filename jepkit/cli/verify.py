from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from jep.ledger import Checkpoint
from jepkit import audit
from jepkit.cli import parameters as p
from jepkit.cli.output import EXIT, emit, progress, say
from jepkit.cli.reports import report_lines
from jepkit.cli.trust import with_options

if TYPE_CHECKING:
    from concurrent.futures import Executor


@with_options
def verify(
    targets: Annotated[
        list[str],
        Argument(help="Trace files (- is standard input), an export, a ledger or a proof."),
    ],
    options: audit.Options,
    event: Annotated[
        Path | None, Option(metavar="FILE", help="The event that a bare proof or receipt is for.")
    ] = None,
    since: Annotated[
        Path | None,
        Option(metavar="CHECKPOINT", help="A head that you verified: only hash what it covers."),
    ] = None,
    dask: Annotated[
        str | None, Option(metavar="ADDRESS", help="Check events on this Dask cluster.")
    ] = None,
    as_json: p.AsJson = False,
) -> None:
    """Check traces, an export, a ledger or a proof, and say what is and is not proven."""
    with progress("Verifying") as advance, _executor(dask) as executor:
        verified = Checkpoint.load(since) if since else None
        options = replace(options, since=verified, executor=executor, progress=advance)
        report = audit.verify(*targets, options=options, event=event)
    if as_json:
        emit(report.to_dict())
    else:
        say(*report_lines(report))
    raise Exit(EXIT[report.status])


def _executor(address: str | None) -> AbstractContextManager["Executor | None"]:
    if address is None:
        return nullcontext()
    from jepkit.audit.cluster import dask_executor

    return dask_executor(address)
