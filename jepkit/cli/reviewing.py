import os
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from functools import partial, wraps
from inspect import signature
from pathlib import Path
from typing import Annotated, Any, Literal, NoReturn, TypeVar

from typer import Argument, Exit, Option

from jep.errors import JepError
from jep.keys import Keys
from jep.ledger.rules import Rules
from jep.ledger.store import is_url
from jepkit import review as reading
from jepkit.audit import Options
from jepkit.cli import parameters as p
from jepkit.cli import review_text as text
from jepkit.cli.output import EXIT, emit, say
from jepkit.cli.stats_text import stats_lines
from jepkit.review.listing import LIMIT
from jepkit.review.verdict import Checked

Answer = TypeVar("Answer", bound=Checked)
Reader = Callable[..., AbstractContextManager[reading.Source]]

_TARGET = "A ledger, an export, or trace files (- is standard input)"
Targets = Annotated[list[str], Argument(metavar="TARGET...", help=f"{_TARGET}.")]
_WITH_EVENT = f"{_TARGET}, then an event's position, id or hash prefix."
AndEvent = Annotated[list[str], Argument(metavar="TARGET... EVENT", help=_WITH_EVENT)]
MaybeEvent = Annotated[list[str], Argument(metavar="TARGET... [EVENT]", help=_WITH_EVENT)]
EvidenceFiles = Annotated[
    list[Path] | None,
    Option("--evidence", metavar="PATH", help="A file or folder with a trace's evidence."),
]
Limit = Annotated[int, Option(min=0, max=2**31, metavar="N", help="At most so many. 0 is all.")]


def _reader(
    keys: p.KeyFiles = None,
    core: p.CoreVersion = "0.7",
    canonical: p.CanonicalForm = "rfc8785",
    any_actor: p.AnyActor = False,
    did_key: p.DidKey = False,
) -> Reader:
    return partial(opened, keys=keys, rules=Rules(core, canonical, any_actor), did_key=did_key)


def _with_trust_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of `_reader` in place of `read`. Typer has no option groups."""
    shared, own = signature(_reader).parameters, signature(command)

    @wraps(command)
    def run(**given: Any) -> None:
        read = _reader(**{name: given.pop(name) for name in shared})
        command(**given, read=read)

    *before, _ = own.parameters.values()
    run.__signature__ = own.replace(parameters=[*before, *shared.values()])  # type: ignore[attr-defined]
    run.__annotations__ = command.__annotations__ | _reader.__annotations__ | {"return": None}
    return run


@_with_trust_options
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
    as_json: p.AsJson = False,
    *,
    read: Reader,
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
    with read(targets) as source:
        page = reading.log(source, wanted, limit=limit, before=before, after=after, starts=starts)
    answer(page, text.log_lines, as_json)


@_with_trust_options
def show(
    arguments: AndEvent,
    with_evidence: p.WithEvidence = False,
    classification: p.UpTo = None,
    evidence: EvidenceFiles = None,
    as_json: p.AsJson = False,
    *,
    read: Reader,
) -> None:
    """Show one event, with its neighbours and its evidence."""
    targets, name = _with_event(arguments)
    up_to = p.evidence_limit(with_evidence, classification)
    with read(targets, evidence=evidence) as source:
        detail = reading.show(source, name, evidence=up_to)
    answer(detail, text.show_lines, as_json)


@_with_trust_options
def review(
    arguments: MaybeEvent,
    evidence: EvidenceFiles = None,
    as_json: p.AsJson = False,
    *,
    read: Reader,
) -> None:
    """Explain a failure, by default the latest: what led to it, and what it stood on."""
    targets, name = split_event(arguments)
    with read(targets, evidence=evidence) as source:
        incident = reading.review(source, name)
    answer(incident, text.review_lines, as_json)


@_with_trust_options
def tree(
    arguments: MaybeEvent,
    limit: Limit = 0,
    as_json: p.AsJson = False,
    *,
    read: Reader,
) -> None:
    """Draw calls under the calls that made them: all, or those under one event."""
    targets, name = split_event(arguments)
    with read(targets) as source:
        outline = reading.tree(source, name, limit=limit)
    answer(outline, text.tree_lines, as_json)


@_with_trust_options
def trace(
    arguments: MaybeEvent,
    file: Annotated[
        str | None,
        Option(metavar="PATH", help="In place of an event: a document, or its SHA-256."),
    ] = None,
    as_json: p.AsJson = False,
    *,
    read: Reader,
) -> None:
    """Go back from an event to its documents, or on from a file to all that relied on it."""
    if file is None:
        targets, name = _with_event(arguments, ", or a document with --file")
        with read(targets) as source:
            basis = reading.trace(source, name)
        answer(basis, text.basis_lines, as_json)
    if split_event(arguments)[1] is not None:
        raise JepError(f"{arguments[-1]} is no file; give an event or --file, not both")
    digest = reading.digest_of(file)
    with read(arguments) as source:
        reliance = reading.relied_on(source, digest)
    answer(reliance, text.reliance_lines, as_json)


@_with_trust_options
def stats(
    targets: Targets,
    as_json: p.AsJson = False,
    *,
    read: Reader,
) -> None:
    """Count calls, failures, cost by model and tier, and escalations."""
    with read(targets) as source:
        totals = reading.stats(source)
    answer(totals, stats_lines, as_json)


def opened(
    targets: list[str],
    keys: list[Path] | None,
    rules: Rules,
    did_key: bool,
    evidence: list[Path] | None = None,
) -> AbstractContextManager[reading.Source]:
    trusted = Keys.load(*keys or ())
    options = Options(keys=trusted, rules=rules, did_key=did_key, evidence=evidence or ())
    return reading.open(targets, options)


def answer(found: Answer, lines: Callable[[Answer], Iterable[str]], as_json: bool) -> NoReturn:
    """Print an answer with its verdict, and exit by that."""
    if as_json:
        emit(found)
    else:
        say(*lines(found), *text.verdict_lines(found))
    raise Exit(EXIT[found["status"]])


def split_event(arguments: list[str]) -> tuple[list[str], str | None]:
    """The last of several arguments is an event, unless it is a file and no number."""
    *targets, last = arguments
    is_file = os.access(last, os.F_OK) and not last.isdigit()
    is_target = is_file or last == "-" or is_url(last)
    return (targets, last) if targets and not is_target else (arguments, None)


def _with_event(arguments: list[str], otherwise: str = "") -> tuple[list[str], str]:
    targets, name = split_event(arguments)
    if name is None:
        raise JepError(f"name an event after the target: a position, id or hash prefix{otherwise}")
    return targets, name
