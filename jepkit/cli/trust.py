"""What an auditor brings to a verification, as options of every command that gives a verdict."""

import os
from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import BadParameter, Option

from jep.keys import Keys
from jep.ledger import Checkpoint
from jep.ledger.rules import Rules
from jep.profile import Canonical, Core
from jepkit import duration
from jepkit.audit import Options
from jepkit.cli import parameters as p

Command = Callable[..., None]

FOR_ONE_EVENT = "keys", "core", "canonical", "any_actor", "did_key"
"""The options by which a single event is judged."""


def with_only(*names: str) -> Callable[[Command], Command]:
    """On the command line, these parameters of `_options` stand in for a command's `options`.

    Typer has no groups of options.
    """
    shared = [signature(_options).parameters[name] for name in names]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**given: Any) -> None:
            options = _options(**{name: given.pop(name) for name in names})
            command(options=options, **given)

        parameters = [
            each.replace(kind=Parameter.KEYWORD_ONLY)
            for own in signature(command).parameters.values()
            for each in (shared if own.name == "options" else [own])
        ]
        run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    return decorate


def with_options(command: Command) -> Command:
    """Every option that an auditor has."""
    return with_only(*signature(_options).parameters)(command)


def _seconds(text: str) -> float:
    try:
        return duration.seconds(text)
    except ValueError as error:
        raise BadParameter(str(error)) from None


def _all_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _options(
    keys: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Public keys that you trust. May repeat.")
    ] = None,
    expect: Annotated[
        list[Path] | None,
        Option(metavar="CHECKPOINT", help="A head that you kept. The ledger must extend it."),
    ] = None,
    exact: Annotated[bool, Option("--exact", help="Refuse growth since --expect.")] = False,
    tsa_root: p.TsaRoots = None,
    max_anchor_delay: Annotated[
        float | None,
        Option(
            parser=_seconds,
            metavar="TIME",
            help="Fail events that went unanchored for longer than this, such as 1h.",
        ),
    ] = None,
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
    approvers: Annotated[
        Path | None, Option(metavar="FILE", help="The keys of the only people who may approve.")
    ] = None,
    core: Annotated[Core, Option(help="Read events as this version of Core.")] = "0.7",
    canonical: Annotated[Canonical, Option(help="How old events were made canonical.")] = "rfc8785",
    any_actor: Annotated[
        bool, Option("--any-actor", help="A key may sign for others than its owner.")
    ] = False,
    partial: Annotated[bool, Option("--partial", help="Parents may be missing.")] = False,
    did_key: Annotated[
        bool, Option("--did-key", help="Beside --keys, accept any actor that is a did:key.")
    ] = False,
    jobs: Annotated[
        int | None, Option(min=1, max=256, metavar="N", help="Processes. Default: all cores.")
    ] = None,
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
        jobs=jobs or _all_cores(),
    )
