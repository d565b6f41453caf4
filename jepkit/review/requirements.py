"""What each risk tier requires of a decision. A tier also requires all that the lower ones do."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from jep.ledger.view import END
from jepkit.event_types import CALL
from jepkit.review.decisions import Dossier, Step
from jepkit.review.evidence import Evidence
from jepkit.review.explanation import Answers, Lack, Stated
from jepkit.text import moment

Missing = Iterator[tuple[str, str]]
S = TypeVar("S", bound=Stated)


def lacks(answers: Answers, dossier: Dossier) -> Iterator[Lack]:
    if (risk := answers["risk"]) is None:
        return
    if risk not in _TIERS:
        yield Lack(requirement="risk", message=f"{risk!r:.80} is not a risk tier")
    for tier, check in _TIERS.items():
        for requirement, message in check(answers, dossier):
            yield Lack(requirement=requirement, message=message)
        if tier == risk:
            return


def strictest(risks: Iterable[str | None]) -> str | None:
    """What is no tier counts as the highest, as it does in `lacks`."""
    ranks = {tier: rank for rank, tier in enumerate(_TIERS)}
    return max(filter(None, risks), key=lambda risk: ranks.get(risk, len(ranks)), default=None)


def _informational(answers: Answers, dossier: Dossier) -> Missing:
    sources = [each for each in answers["inputs"] if each["role"] == "source"]
    if not sources:
        yield "sources", "no source is cited"
    yield from _lost("sources", (each["content"] for each in sources))
    outputs = [each["output"] for each in answers["outcomes"]]
    if not any(outputs):
        yield "outcome", "no outcome is recorded"
    yield from _lost("outcome", outputs)
    for block in dossier.blocks:
        if not block.end:
            yield "outcome", f"the block at {block.first.position} has no recorded end"


def _reversible(answers: Answers, dossier: Dossier) -> Missing:
    if not answers["about"]:
        yield "business object", "it does not say what it is about"
    yield from _lost("business object", [answers["about"]])
    if not any(each["proposal"] for each in answers["proposals"]):
        yield "proposal", "no action is proposed"
    yield from _lost("proposal", (each["proposal"] for each in answers["proposals"]))
    if not any(each["reasons"] for each in answers["proposals"]):
        yield "reasons", "no reason code is given"
    if not answers["policies"]:
        yield "policy", "no policy is named"
    day = moment(answers["when"] or 0)[:10]
    for policy in answers["policies"]:
        if (policy["effective"] or "") > day:
            yield "policy", f"{policy['name']} takes effect only on {policy['effective']}"
    yield from _lost("policy", (each["content"] for each in answers["policies"]))
    configuration = answers["configuration"]
    if "config" in dossier.blocks[0].first.what and not configuration:
        yield "configuration", "the one that it names is not here, or does not verify"
    models = [each["model"] for each in answers["models"]]
    if not (answers["rule"] or any(models) or (configuration and configuration["model"])):
        yield "model or rule", "neither a model nor a rule is named"


def _sensitive(answers: Answers, dossier: Dossier) -> Missing:
    approved = {call["position"] for call in answers["calls"] if call["approved"]}
    acts = [step for step in dossier.of_type(CALL) if _acts(step)]
    for step in acts:
        if step.first.position not in approved:
            action, position = step.first.what.get("action"), step.first.position
            yield "approval", f"no valid approval admits {action} at {position}"
    proposers = {answers["actor"], *(each["actor"] for each in answers["proposals"])}
    if not acts and all(each["approver"] in proposers for each in answers["rejections"]):
        yield "approval", "neither an approved action nor an approver's rejection is recorded"
    for approval in answers["approvals"]:
        if approval["approver"] in proposers:
            yield "approval", f"{approval['approver']} approved their own proposal"

    # What is added once the deed is done did not justify it.
    acted = acts[0].first.position if acts else END
    sources = [each for each in answers["inputs"] if each["role"] == "source"]
    reasoned = [each for each in answers["proposals"] if each["reasons"]]
    for requirement, stated in ("sources", sources), ("proposal", reasoned):
        if stated and not _before(stated, acted):
            yield requirement, f"recorded only after the action at {acted}"
    reviews = [
        each for each in _before(answers["reviews"], acted) if each["reviewer"] not in proposers
    ]
    if not reviews:
        yield "review", "nobody but the proposer reviewed it before the action"
    elif acts and reviews[-1]["verdict"] != "confirmed":
        yield (
            "review",
            f"the last review before the action, at {reviews[-1]['position']}, rejects it",
        )
    for each in sources:
        if each["version"] is None or each["effective_at"] is None:
            yield "inputs", f"the source at {each['position']} lacks a version or an effective time"
    if not answers["transitions"]:
        yield "state transitions", "none is recorded"
    if answers["expires_at"] is None:
        yield "retention", "none is set"


def _acts(call: Step) -> bool:
    """A call that does not say what it does may change things, unless it only wraps others."""
    what = call.first.what
    unknown = what.get("side_effect") == "unspecified" and not call.inner and "attempt" not in what
    return unknown or what.get("side_effect") == "mutates" or "gate" in what


def _before(stated: Iterable[S], position: int) -> list[S]:
    return [each for each in stated if each["position"] < position]


def _lost(requirement: str, evidence: Iterable[Evidence | None]) -> Missing:
    for each in filter(None, evidence):
        if each["state"] in ("erased", "missing", "altered"):
            fate = (
                f"was erased at {each['erased_at']}" if each["erased_at"] else f"is {each['state']}"
            )
            yield requirement, f"the {each['name']} of event {each['position']} {fate}"


_TIERS: dict[str, Callable[[Answers, Dossier], Missing]] = {
    "informational": _informational,
    "reversible": _reversible,
    "sensitive": _sensitive,
}
