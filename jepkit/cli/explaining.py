from typing import Annotated

from typer import Argument

from jepkit import review
from jepkit.audit import Options
from jepkit.cli import parameters as p
from jepkit.cli.answers import answer
from jepkit.cli.explanation_text import explanation_lines
from jepkit.cli.trust import with_only
from jepkit.review import explain as explaining


@with_only("keys", "approvers")
def explain(
    target: p.LedgerOrExport,
    event: Annotated[
        str | None,
        Argument(help="A decision, or any event inside it. Default: the latest decision."),
    ] = None,
    with_evidence: p.WithEvidence = False,
    classification: p.UpTo = None,
    *,
    options: Options,
    as_json: p.AsJson = False,
) -> None:
    """Reconstruct a decision, and name whatever its risk tier requires and it lacks."""
    up_to = p.evidence_limit(with_evidence, classification)
    with review.open(target, options) as source:
        explanation = explaining.explain(source, event, evidence=up_to)
    answer(explanation, explanation_lines, as_json)
