"""`explain`: one decision, reconstructed for a reviewer who took no part."""

from collections.abc import Iterator

from hjs.sealed import CLASSIFICATIONS, EXTENSION, Classification
from jep.errors import Fault, JepError
from jepkit.controls.approval.rule import REQUEST
from jepkit.event_types import (
    CALL,
    CLAIM,
    CONFIGURATION,
    DECISION,
    ESCALATION,
    MODEL,
    POLICY,
    PROPOSAL,
    PUBLICATION,
    READ,
    REFUSAL,
    REVIEW,
    TRANSITION,
)
from jepkit.review import explanation as shape
from jepkit.review.admissions import Admissions
from jepkit.review.configurations import Held, held_by, in_force, own_policies, policy_of
from jepkit.review.decisions import (
    Dossier,
    Step,
    decision_of,
    decisions,
    earlier_of,
    parents_of,
    raise_first_finding,
)
from jepkit.review.explanation import EvidenceClass, Explanation
from jepkit.review.item import Item, members, text
from jepkit.review.requirements import lacks, strictest
from jepkit.review.source import Source
from jepkit.review.summary import document_of, when_of
from jepkit.review.verdict import Shown

_ROLES: tuple[EvidenceClass, ...] = ("source", "execution", "authority", "outcome")
_AUTHORITY = (REVIEW, REQUEST, POLICY, CONFIGURATION)


def explain(
    source: Source, name: str | int | None = None, *, evidence: Classification | None = None
) -> Explanation:
    """The decision that the named event is or lies in, or else the latest.

    It heeds `source.options.approvers`. With `evidence`, content up to that classification is
    read, which a ledger records. Raises `Fault` if the decision's own event does not verify.
    """
    shown = Shown(source)
    named = next(decisions(shown, reverse=True), None) if name is None else source.named(name)
    if named is None:
        raise_first_finding(shown)
        raise JepError("no decision is recorded here")
    dossier = Dossier(shown, first := decision_of(shown, named))
    stored = in_force(shown, first)
    starts = [block.first for block in dossier.blocks]  # a continuation may add terms
    policies = own_policies(dossier) or (stored.policies if stored else [])
    rules = (each.what.get("rule") for each in (*starts, *([stored.item] if stored else ())))
    own = [item for step in (*dossier.blocks, *dossier.steps) for item in step.items]
    items = [*own, *policies, *(stored.items if stored else ())]
    held = held_by(shown, items, evidence, "explain")
    abouts = (held.get(each.position, {}).get("about") for each in starts)
    admissions = Admissions(shown)
    calls = dossier.of_type(CALL)
    requests = dossier.of_type(REQUEST)
    approvals = {call: admissions.of(call.first) for call in calls}
    labels = [members(members(item.fields.get("ext")).get(EXTENSION)) for item in own]
    levels = (label["classification"] for label in labels if label)
    earlier = earlier_of(shown, first)
    answers: shape.Answers = {
        **_stated(first),
        "action": text(first.what.get("action")),
        "risk": strictest(text(each.what.get("risk")) for each in starts),
        "about": next(filter(None, abouts), None),
        "proposals": [_proposal(step.first, held) for step in dossier.own(PROPOSAL)],
        "inputs": [_input(step.first, held) for step in dossier.of_type(READ)],
        "approvals": [approval for found in approvals.values() for approval in found],
        "rejections": [each for step in requests for each in admissions.rejections(step.first)],
        "reviews": [_review(step.first, held) for step in dossier.own(REVIEW)],
        "policies": [policy_of(policy, held) for policy in policies],
        "configuration": stored.describe(held) if stored else None,
        "rule": next(filter(None, map(text, rules)), None),
        "models": [_model(step) for step in dossier.of_type(MODEL)],
        "calls": [_call(call, held, any(map(approvals.get, call.outward()))) for call in calls],
        "setbacks": list(_setbacks(dossier)),
        "transitions": [_transition(step.first) for step in dossier.own(TRANSITION)],
        "outcomes": [_outcome(block, held) for block in dossier.blocks],
        "claims": [_claim(shown, step.first, held) for step in dossier.own(CLAIM)],
        "earlier": _related(earlier, first) if earlier else None,
        "later": [_related(step.first, step.first) for step in dossier.later],
        "classification": max(levels, key=CLASSIFICATIONS.index, default=None),
        "expires_at": min(
            (each["expires_at"] for each in labels if "expires_at" in each), default=None
        ),
        "evidence": [
            {**each, "evidence_class": class_of(source.at(position), each["name"])}
            for position, named_items in sorted(held.items())
            for each in named_items.values()
        ],
    }
    if answers["risk"] and not dossier.whole:
        cause = "only a whole ledger or export can show that the decision is complete"
        shown.fault(Fault("ERR_ENVELOPE_INCOMPLETE", cause, indeterminate=True), first.position)
    if lacking := list(lacks(answers, dossier)):
        names = ", ".join(dict.fromkeys(lack["requirement"] for lack in lacking))
        cause = f"the decision lacks what its risk tier requires: {names}"
        doubtful = shown.checked()["status"] == "indeterminate"  # it may exist, but unseen
        shown.fault(Fault("ERR_ENVELOPE_INCOMPLETE", cause, doubtful), first.position)
    both = bool(answers["approvals"] and answers["proposals"])
    unchecked = ["that what was approved is what was proposed"] * both
    return {**shown.checked(), **answers, "lacks": lacking, "unchecked": unchecked}


def _stated(item: Item) -> shape.Stated:
    return {"position": item.position, "actor": item.identity[0], "when": when_of(item)}


def _input(item: Item, held: Held) -> shape.Input:
    what, evidence = item.what, held.get(item.position, {})
    return {
        **_stated(item),
        "digest": document_of(item),
        "role": class_of(item, "content"),
        "version": text(what.get("version")),
        "observed_at": _time(what.get("fetched_at")),
        "effective_at": _time(what.get("effective_at")),
        "source": evidence.get("source"),
        "content": evidence.get("content"),
    }


def _proposal(item: Item, held: Held) -> shape.Proposal:
    reasons, evidence = item.what.get("reasons"), held.get(item.position, {})
    return {
        **_stated(item),
        "reasons": [code for code in reasons if text(code)] if isinstance(reasons, list) else [],
        "proposal": evidence.get("proposal"),
        "why": evidence.get("why"),
    }


def _review(item: Item, held: Held) -> shape.Review:
    return {
        **_stated(item),
        "reviewer": text(item.what.get("reviewer")),
        "verdict": text(item.what.get("verdict")),
        "notes": held.get(item.position, {}).get("notes"),
    }


def _model(step: Step) -> shape.ModelCall:
    what = step.items[-1].what
    return {**_stated(step.first), "model": text(what.get("model")), "tier": text(what.get("tier"))}


def _call(step: Step, held: Held, approved: bool) -> shape.ToolCall:
    return {
        **_stated(step.first),
        "action": text(step.first.what.get("action")),
        "side_effect": text(step.first.what.get("side_effect")),
        "status": step.status,
        "approved": approved,
        "input": held.get(step.first.position, {}).get("input"),
        "output": held.get(step.items[-1].position, {}).get("output"),
    }


def _transition(item: Item) -> shape.Transition:
    what = item.what
    return {**_stated(item), "before": text(what.get("from")), "after": text(what.get("to"))}


def _outcome(block: Step, held: Held) -> shape.Outcome:
    last = block.items[-1]
    return {
        **_stated(last),
        "action": text(last.what.get("action")),
        "status": block.status,
        "error_type": text(last.what.get("error_type")),
        "output": held.get(last.position, {}).get("output"),
    }


def _claim(shown: Shown, item: Item, held: Held) -> shape.Claim:
    reads = [each.position for each in parents_of(shown, item) if each.what.get("type") == READ]
    return {**_stated(item), "text": held.get(item.position, {}).get("claim"), "sources": reads}


def _related(other: Item, later: Item) -> shape.Related:
    action, relation = text(other.what.get("action")), text(later.what.get("relation"))
    return {**_stated(other), "action": action, "relation": relation}


def _setbacks(dossier: Dossier) -> Iterator[shape.Setback]:
    for step in dossier.steps:
        what = step.first.what
        if step.type == REFUSAL:
            detail = f"refused: {what.get('code')}"
        elif step.type == ESCALATION:
            detail = f"escalated to {what.get('to')} after {what.get('attempts')} attempts"
        else:
            continue
        yield {**_stated(step.first), "action": text(what.get("action")), "detail": detail}


def class_of(item: Item, name: str) -> EvidenceClass:
    type = item.what.get("type")
    if type == READ:
        return next((role for role in _ROLES if role == item.what.get("role")), "source")
    if type in _AUTHORITY or name == "approvals":
        return "authority"
    if type == DECISION:
        return "source" if name in ("input", "about") else "outcome"
    return "outcome" if type in (CLAIM, PUBLICATION) else "execution"


def _time(value: object) -> int | None:
    return value if type(value) is int else None
