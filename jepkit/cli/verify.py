from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from jep.keys import Keys
from jep.ledger import Checkpoint
from jep.ledger.rules import Rules
from jepkit import audit
from jepkit.cli import parameters as p
from jepkit.cli.output import EXIT, emit, progress, say
from jepkit.cli.reports import report_lines

if TYPE_CHECKING:
    from concurrent.futures import Executor


def verify(
    targets: Annotated[
        list[str],
        Argument(help="Trace files (- is standard input), an export, a ledger or a proof."),
    ],
    keys: p.KeyFiles = None,
    event: Annotated[
        Path | None, Option(metavar="FILE", help="The event that a bare proof or receipt is for.")
    ] = None,
    expect: Annotated[
        list[Path] | None,
        Option(metavar="CHECKPOINT", help="A head that you kept. The ledger must extend it."),
    ] = None,
    exact: Annotated[bool, Option("--exact", help="Refuse growth since --expect.")] = False,
    since: Annotated[
        Path | None,
        Option(metavar="CHECKPOINT", help="A head that you verified: only hash what it covers."),
    ] = None,
    tsa_root: p.TsaRoots = None,
    max_anchor_delay: p.MaxAnchorDelay = None,
    evidence: Annotated[
        list[Path] | None,
        Option(metavar="PATH", help="A file or folder of evidence to compare with its digests."),
    ] = None,
    witness: Annotated[
        list[str] | None,
        Option(metavar="VKEY", help="A witness that must have cosigned. May repeat."),
    ] = None,
    quorum: Annotated[
        int | None, Option(min=1, metavar="N", help="How many of the witnesses. Default: all.")
    ] = None,
    approvers: p.Approvers = None,
    core: p.CoreVersion = "0.7",
    canonical: p.CanonicalForm = "rfc8785",
    any_actor: p.AnyActor = False,
    partial: p.Partial = False,
    did_key: p.DidKey = False,
    jobs: p.Jobs = None,
    dask: Annotated[
        str | None, Option(metavar="ADDRESS", help="Check events on this Dask cluster.")
    ] = None,
    as_json: p.AsJson = False,
) -> None:
    """Check traces, an export, a ledger or a proof, and say what is and is not proven."""
    with progress("Verifying") as advance, _executor(dask) as executor:
        options = audit.Options(
            keys=Keys.load(*keys or ()),
            rules=Rules(core, canonical, any_actor, partial),
            did_key=did_key,
            evidence=evidence or (),
            expect=[Checkpoint.load(path) for path in expect or ()],
            exact=exact,
            since=Checkpoint.load(since) if since else None,
            tsa_roots=p.certificates(tsa_root),
            max_anchor_delay=max_anchor_delay,
            witnesses=witness or (),
            quorum=quorum,
            approvers=Keys.load(approvers) if approvers else None,
            executor=executor,
            jobs=jobs or p.all_cores(),
            progress=advance,
        )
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
