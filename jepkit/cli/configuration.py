from typing import Annotated

from typer import Argument, Option

from jep.errors import JepError
from jepkit import review
from jepkit.audit import Options
from jepkit.cli import configuration_text as text
from jepkit.cli import parameters as p
from jepkit.cli.answers import answer
from jepkit.cli.trust import with_only
from jepkit.review import configurations


@with_only("keys")
def config(
    target: p.LedgerOrExport,
    first: Annotated[
        str | None, Argument(help="An event, or a configuration's hash. Without it: the history.")
    ] = None,
    second: Annotated[str | None, Argument(help="Another, to show the difference.")] = None,
    agent: Annotated[str | None, Option(metavar="NAME", help="Only this one's history.")] = None,
    with_evidence: p.WithEvidence = False,
    classification: p.UpTo = None,
    *,
    options: Options,
    as_json: p.AsJson = False,
) -> None:
    """Show the configuration behind an event, the history, or the difference between two."""
    up_to = p.evidence_limit(with_evidence, classification)
    if first is None and up_to:
        raise JepError("the history has no evidence: name an event or a configuration")
    if first is not None and agent is not None:
        raise JepError("--agent filters the history, so name no event beside it")
    with review.open(target, options) as source:
        if first is None:
            answer(configurations.history(source, agent), text.history_lines, as_json)
        if second is None:
            found = configurations.configuration(source, first, evidence=up_to)
            answer(found, text.in_force_lines, as_json)
        difference = configurations.difference(source, first, second, evidence=up_to)
        answer(difference, text.difference_lines, as_json)
