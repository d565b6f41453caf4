import os
from typing import Annotated, Literal

from typer import Argument, Option

from jep.errors import JepError
from jep.ledger.store import is_url
from jepkit import review as reading
from jepkit.audit import Options
from jepkit.cli import parameters as p
from jepkit.cli import review_text as text
from jepkit.cli.answers import answer
from jepkit.cli.stats_text import stats_lines
from jepkit.cli.trust import FOR_ONE_EVENT, with_only
from jepkit.review.listing import LIMIT

_TARGET = "A ledger, an export, or trace files (- is standard input)"
Targets = Annotated[list[str], Argument(metavar="TARGET...", help=f"{_TARGET}.")]
_WITH_EVENT = f"{_TARGET}, then an event's position, id or hash prefix."
AndEvent = Annotated[list[str], Argument(metavar="TARGET... EVENT", help=_WITH_EVENT)]
MaybeEvent = Annotated[list[str], Argument(metavar="TARGET... [EVENT]", help=_WITH_EVENT)]
Limit = Annotated[int, Option(min=0, max=2**31, metavar="N", help="At most so many. 0 is all.")]


@with_only(*FOR_ONE_EVENT)
def log(
    targets: Targets,
    actor: Annotated[str | None, Option(metavar="NAME")] = None,
    engagement: Annotated[str | None, Option(metavar="NAME")] = None,
    status: Literal["success", "failed", "cancelled", "unfinished", "started"] | None = None,
    side_effect: Annotated[
        Literal["any", "read_only", "mutates", "external_call", "unspecified"] | None,
        Option(help="any: every call that is not read_only, and so may have changed something."),
    ] = None,
    type: Annotated[str | None, Option(metavar="NAME", help="Such as jepkit.model.")] = None,
    since: Annotated[
        str | None,
        Option(metavar="TIME", help="An ISO date or time, UTC by default, or 2h for 2 hours ago."),
    ] = None,
    until: Annotated[str | None, Option(metavar="TIME", help="Before this time.")] = None,
    limit: Limit = LIMIT,
    before: Annotated[int | None, Option(min=1, metavar="POSITION", help="Page back.")] = None,
    after: Annotated[int | None, Option(min=0, metavar="POSITION", help="Page on.")] = None,
    starts: Annotated[bool, Option("--starts", help="List finished calls' starts too.")] = False,
    *,
    options: Options,
    as_json: p.AsJson = False,
) -> None:
    """List the latest calls and other events."""
    wanted = reading.Filter(
        actor=actor,
        engagement=engagement,
        status=status,
        side_effect=side_effect,
        type=type,
        since=None if since is None else reading.moment_of(since),
        until=None if until is None else reading.moment_of(until),
    )
    with reading.open(targets, options) as source:
        page = reading.log(source, wanted, limit=limit, before=before, after=after, starts=starts)
    answer(page, text.log_lines, as_json)


@with_only("evidence", *FOR_ONE_EVENT)
def show(
    arguments: AndEvent,
    with_evidence: p.WithEvidence = False,
    classification: p.UpTo = None,
    *,
    options: Options,
    as_json: p.AsJson = False,
) -> None:
    """Show one event, with its neighbours and its evidence."""
    targets, name = _with_event(arguments)
    up_to = p.evidence_limit(with_evidence, classification)
    with reading.open(targets, options) as source:
        detail = reading.show(source, name, evidence=up_to)
    answer(detail, text.show_lines, as_json)


@with_only("evidence", *FOR_ONE_EVENT)
def review(
    arguments: MaybeEvent,
    *,
    options: Options,
    as_json: p.AsJson = False,
) -> None:
    """Explain a failure, by default the latest: what led to it, and what it stood on."""
    targets, name = _split_event(arguments)
    with reading.open(targets, options) as source:
        incident = reading.review(source, name)
    answer(incident, text.review_lines, as_json)


@with_only("jobs", *FOR_ONE_EVENT)
def tree(
    arguments: MaybeEvent,
    limit: Limit = 0,
    *,
    options: Options,
    as_json: p.AsJson = False,
) -> None:
    """Draw calls under the calls that made them: all, or those under one event."""
    targets, name = _split_event(arguments)
    with reading.open(targets, options) as source:
        outline = reading.tree(source, name, limit=limit)
    answer(outline, text.tree_lines, as_json)


@with_only(*FOR_ONE_EVENT)
def trace(
    arguments: MaybeEvent,
    file: Annotated[
        str | None,
        Option(metavar="PATH", help="In place of an event: a document, or its SHA-256."),
    ] = None,
    *,
    options: Options,
    as_json: p.AsJson = False,
) -> None:
    """Go back from an event to its documents, or on from a file to all that relied on it."""
    if file is None:
        targets, name = _with_event(arguments, ", or a document with --file")
        with reading.open(targets, options) as source:
            basis = reading.trace(source, name)
        answer(basis, text.basis_lines, as_json)
    if _split_event(arguments)[1] is not None:
        raise JepError(f"{arguments[-1]} is no file; give an event or --file, not both")
    digest = reading.digest_of(file)
    with reading.open(arguments, options) as source:
        reliance = reading.relied_on(source, digest)
    answer(reliance, text.reliance_lines, as_json)


@with_only("jobs", *FOR_ONE_EVENT)
def stats(targets: Targets, options: Options, as_json: p.AsJson = False) -> None:
    """Count calls, failures, cost by model and tier, and escalations."""
    with reading.open(targets, options) as source:
        totals = reading.stats(source)
    answer(totals, stats_lines, as_json)


def _split_event(arguments: list[str]) -> tuple[list[str], str | None]:
    """The last of several arguments is an event, unless it is a file and no number."""
    *targets, last = arguments
    is_file = os.access(last, os.F_OK) and not last.isdigit()
    is_target = is_file or last == "-" or is_url(last)
    return (targets, last) if targets and not is_target else (arguments, None)


def _with_event(arguments: list[str], otherwise: str = "") -> tuple[list[str], str]:
    targets, name = _split_event(arguments)
    if name is None:
        raise JepError(f"name an event after the target: a position, id or hash prefix{otherwise}")
    return targets, name
