from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from jep.errors import JepError
from jep.extras import needs_extra
from jepkit.audit import Options
from jepkit.cli import parameters as p
from jepkit.cli.output import EXIT, progress, say
from jepkit.cli.trust import with_options

Targets = Annotated[
    list[str], Argument(metavar="TARGET...", help="A ledger, an export, or trace files.")
]


@with_options
def view(
    targets: Targets,
    options: Options,
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 picks a free one.")] = 0,
    with_evidence: p.WithEvidence = False,
    classification: p.UpTo = None,
) -> None:
    """Verify, and then browse the verdict, events and decisions on this machine."""
    with needs_extra("view"):
        from jepkit.viewer import server
        from jepkit.viewer.watch import Watch

    up_to = p.evidence_limit(with_evidence, classification)
    with server.listen(port) as listener:
        with progress("Verifying") as advance:
            watch = Watch(targets, replace(options, progress=advance))
        server.serve(listener, watch, up_to, partial(print, flush=True))


@with_options
def report(
    targets: Targets,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The HTML file.")],
    options: Options,
) -> None:
    """Verify, and write the viewer's pages as one HTML file that holds no evidence."""
    with needs_extra("view"):
        from jepkit.viewer.snapshot import is_snapshot, snapshot
        from jepkit.viewer.watch import Watch

    if output.is_file() and output.stat().st_size and not is_snapshot(output):
        raise JepError(f"{output} exists and is no earlier report; it is left as it is")
    with progress("Verifying") as advance:
        watch = Watch(targets, replace(options, progress=advance))
    page, status = snapshot(watch)
    output.write_bytes(page.encode())
    say(f"{status.upper()}: wrote {output}")
    raise Exit(EXIT[status])
