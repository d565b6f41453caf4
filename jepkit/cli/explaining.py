from typing import Annotated

from typer import Argument

from jep.keys import Keys
from jepkit import review
from jepkit.audit import Options
from jepkit.cli import parameters as p
from jepkit.cli.explanation_text import explanation_lines
from jepkit.cli.reviewing import answer
from jepkit.review import explain as explaining


def explain(
    target: p.LedgerOrExport,
    event: Annotated[
        str | None,
        Argument(help="A decision, or any event inside it. Default: the latest decision."),
    ] = None,
    with_evidence: p.WithEvidence = False,
    classification: p.UpTo = None,
    keys: p.KeyFiles = None,
    approvers: p.Approvers = None,
    as_json: p.AsJson = False,
) -> None:
    """Reconstruct a decision, and name whatever its risk tier requires and it lacks."""
    up_to = p.evidence_limit(with_evidence, classification)
    pinned = Keys.load(approvers) if approvers else None
    options = Options(keys=Keys.load(*keys or ()), approvers=pinned)
    with review.open(target, options) as source:
        explanation = explaining.explain(source, event, evidence=up_to)
    answer(explanation, explanation_lines, as_json)
