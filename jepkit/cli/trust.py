"""What an auditor brings to a verification, as options of every command that gives a verdict."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from jep.keys import Keys
from jep.ledger import Checkpoint
from jep.ledger.rules import Rules
from jepkit.audit import Options
from jepkit.cli import parameters as p


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """On the command line, the parameters of `_options` stand in for the command's `options`."""
    shared = signature(_options).parameters

    @wraps(command)
    def run(**given: Any) -> None:
        options = _options(**{name: given.pop(name) for name in shared})
        command(options=options, **given)

    parameters = [
        each.replace(kind=Parameter.KEYWORD_ONLY)
        for own in signature(command).parameters.values()
        for each in (shared.values() if own.name == "options" else [own])
    ]
    run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def _options(
    keys: p.KeyFiles = None,
    expect: Annotated[
        list[Path] | None,
        Option(metavar="CHECKPOINT", help="A head that you kept. The ledger must extend it."),
    ] = None,
    exact: Annotated[bool, Option("--exact", help="Refuse growth since --expect.")] = False,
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
) -> Options:
    return Options(
        keys=Keys.load(*keys or ()),
        rules=Rules(core, canonical, any_actor, partial),
        did_key=did_key,
        evidence=evidence or (),
        expect=[Checkpoint.load(path) for path in expect or ()],
        exact=exact,
        tsa_roots=p.certificates(tsa_root),
        max_anchor_delay=max_anchor_delay,
        witnesses=witness or (),
        quorum=quorum,
        approvers=Keys.load(approvers) if approvers else None,
        jobs=jobs or p.all_cores(),
    )
