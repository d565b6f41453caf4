import json
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, NoReturn

from typer import Argument, Exit, Option

from hjs.redaction import Redaction
from jep.errors import JepError
from jepkit import review
from jepkit.audit import Options
from jepkit.cli import parameters as p
from jepkit.cli.configuration_text import short
from jepkit.cli.layout import clipped, paragraph, table
from jepkit.cli.output import EXIT, emit, say
from jepkit.cli.review_text import verdict_lines
from jepkit.cli.trust import with_only
from jepkit.recorder.rehearsal import rehearsing
from jepkit.review import replay as replaying
from jepkit.review.replay import Replay, Rule


@with_only("keys")
def replay(
    target: p.LedgerOrExport,
    rule: Annotated[
        str, Option(metavar="MODULE:FUNCTION", help="Your code, from here or the import path.")
    ],
    event: Annotated[
        str | None, Argument(help="A decision, or any event inside it. Default: all decisions.")
    ] = None,
    agent: Annotated[str | None, Option(metavar="NAME", help="Only its decisions.")] = None,
    action: Annotated[str | None, Option(metavar="NAME", help="Only decisions so named.")] = None,
    config: Annotated[
        str | None,
        Option(metavar="HASH", help="This configuration, or `latest`, in place of the pinned one."),
    ] = None,
    with_evidence: Annotated[
        bool, Option("--with-evidence", help="Print the outcomes that differ, and errors.")
    ] = False,
    classification: p.UpTo = None,
    *,
    options: Options,
    as_json: p.AsJson = False,
) -> None:
    """Run a rule again on what each decision cited. The ledger records the reading.

    Exit status: 0 all the same, 1 some different, 3 some that cannot be told.
    """
    with review.open(target, options) as source, redirect_stdout(sys.stderr):
        found = replaying.replay(
            source,
            _load(rule),
            event,
            agent=agent,
            action=action,
            configuration=config,
            up_to=classification or "restricted",
            values=with_evidence,
        )
    if as_json:
        emit(found)
    else:
        counts = ", ".join(f"{count:,} {result}" for result, count in found["counts"].items())
        say(*_lines(found), *verdict_lines(found), "", f"Replayed: {counts}.")
    if found["counts"]["different"] or found["status"] == "invalid":
        raise Exit(EXIT["invalid"])
    raise Exit(EXIT["indeterminate" if found["counts"]["cannot tell"] else found["status"]])


class _Importing:
    """The rule's module is often the agent's own, and importing it must not act."""

    def result(self, agent: str, action: str, arguments: object) -> NoReturn:
        raise JepError(f"it calls {action} as it is imported, which a replay does not allow")

    def refuse(self) -> NoReturn:
        raise JepError("it records as it is imported, which a replay does not allow")


def _load(name: str) -> Rule:
    if ":" not in name:
        raise JepError("--rule takes module:function, such as checks:decide")
    sys.path.insert(0, str(Path.cwd()))
    try:
        with rehearsing(_Importing()):
            rule: Rule = pkgutil.resolve_name(name)
    except (Exception, SystemExit) as error:
        cause = Redaction().text(f"{type(error).__name__}: {error}")
        raise JepError(f"cannot load {name}: {cause}") from None
    if not callable(rule):
        raise JepError(f"{name} is not a function")
    return rule


def _lines(found: Replay) -> Iterator[str]:
    rows = [
        [
            str(each["position"]),
            clipped(each["actor"], 20),
            clipped(each["action"], 24),
            short(each["configuration"] or "-"),
            "DIFFERENT" if each["result"] == "different" else each["result"],
        ]
        for each in found["decisions"]
    ]
    heading, *lines = table([["Event", "Agent", "Decision", "Under", "Result"], *rows], "><<<<")
    yield heading
    for each, line in zip(found["decisions"], lines, strict=True):
        yield line
        details = [each["cause"]] if each["cause"] else []
        if each["recorded"] is not None or each["replayed"] is not None:
            details += [] if each["cause"] else [f"then: {_value(each['recorded'])}"]
            details += [f"now:  {_value(each['replayed'])}"]
        for detail in details:
            yield from paragraph(" " * 9 + detail, " " * 15)


def _value(value: object) -> str:
    return clipped(json.dumps(value, ensure_ascii=False), 600)
