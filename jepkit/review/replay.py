"""`replay`: a rule, run again on the evidence that each decision cited."""

import asyncio
import inspect
import json
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, Literal, TypedDict

from hjs.capture import Capture
from hjs.redaction import Redaction
from hjs.sealed import Classification
from jep.errors import JepError
from jepkit.controls.approval.exact import is_exact
from jepkit.event_types import MODEL
from jepkit.recorder.rehearsal import Recorded, rehearsing
from jepkit.review import configurations
from jepkit.review.case import Case, cited, deciding, flaw_of, leading_up, same
from jepkit.review.configurations import Held, Stored
from jepkit.review.decisions import Dossier, decision_of, decisions, raise_first_finding
from jepkit.review.evidence import Evidence
from jepkit.review.item import Item, text
from jepkit.review.source import Source
from jepkit.review.verdict import Checked, Shown

Rule = Callable[[Case], object]
Result = Literal["same", "different", "cannot tell"]

LATEST = "latest"

_AT_ONCE = 200  # decisions whose evidence is opened together, in one recorded reading


class Replayed(TypedDict):
    position: int
    actor: str | None
    action: str | None
    configuration: str | None
    """The hash of the one that the rule was given."""
    result: Result
    cause: str | None
    """Why it cannot be told."""
    recorded: Any
    replayed: Any
    """Both outcomes if they differ, or the rule's error. Only if asked for: they are evidence."""


class Replay(Checked):
    decisions: list[Replayed]
    counts: dict[Result, int]


def replay(
    source: Source,
    rule: Rule,
    name: str | int | None = None,
    *,
    agent: str | None = None,
    action: str | None = None,
    configuration: str | None = None,
    up_to: Classification = "restricted",
    values: bool = False,
) -> Replay:
    """Compare what `rule` returns with each decision's outcome, or with the named one's.

    `configuration` is "latest", or a name for `config`, in place of each decision's own. A ledger
    records the reading. While the rule runs, no traced call in this process can.
    """
    shown, replayed = Shown(source), list[Replayed]()
    firsts = decisions(shown) if name is None else iter([decision_of(shown, source.named(name))])
    chosen = (
        item
        for item in firsts
        if agent in (None, item.identity[0]) and action in (None, item.what.get("action"))
    )
    configuration_of = _chooser(shown, configuration)
    for dossiers in _batches(shown, chosen):
        stored = [configuration_of(dossier.blocks[0].first) for dossier in dossiers]
        policies = [
            _policies(dossier, each, pinned=configuration is None)
            for dossier, each in zip(dossiers, stored, strict=True)
        ]
        steps = [
            step for each in dossiers if not _unfit(each) for step in (*each.blocks, *each.steps)
        ]
        items = [item for step in steps for item in step.items]
        items += [item for each in filter(None, stored) for item in each.items]
        items += [item for each in policies for item in each]
        held = configurations.held_by(shown, items, up_to, "replay")
        replayed += (
            _one(rule, *each, held) for each in zip(dossiers, stored, policies, strict=True)
        )
    if not replayed:
        raise_first_finding(shown)
        raise JepError("there is no such decision to replay")
    if not values:
        for each in replayed:
            each["recorded"] = each["replayed"] = None
    results: tuple[Result, ...] = ("same", "different", "cannot tell")
    counts = {result: sum(each["result"] == result for each in replayed) for result in results}
    return {**shown.checked(), "decisions": replayed, "counts": counts}


def _chooser(shown: Shown, name: str | None) -> Callable[[Item], Stored | None]:
    if name is None:
        return lambda item: configurations.in_force(shown, item)
    if name == LATEST:
        return lambda item: configurations.latest(shown, item.identity[0])
    _, stored = configurations.named(shown, name)
    return lambda item: stored


def _policies(dossier: Dossier, stored: Stored | None, pinned: bool) -> list[Item]:
    """A decision's own, as `explain` shows them, unless another configuration was asked for."""
    own = configurations.own_policies(dossier) if pinned else []
    return own or (stored.policies if stored else [])


def _batches(shown: Shown, firsts: Iterator[Item]) -> Iterator[list[Dossier]]:
    while batch := [Dossier(shown, first) for first in islice(firsts, _AT_ONCE)]:
        yield batch


def _unfit(dossier: Dossier) -> str | None:
    """What rules a replay out before any evidence is read."""
    if not dossier.whole:
        return "only a part of the ledger is here"
    if dossier.unverified:
        return f"event {min(dossier.unverified)} in it does not verify"
    if leading_up(dossier, MODEL):
        return "a model was sampled"
    return None if cited(dossier) else "nothing was cited"


def _one(
    rule: Rule, dossier: Dossier, stored: Stored | None, policies: list[Item], held: Held
) -> Replayed:
    first = dossier.blocks[0].first
    configuration = stored.describe(held) if stored else None
    found = Replayed(
        position=first.position,
        actor=first.identity[0],
        action=text(first.what.get("action")),
        configuration=configuration["hash"] if configuration else None,
        result="cannot tell",
        cause=_unfit(dossier),
        recorded=None,
        replayed=None,
    )
    if found["cause"]:
        return found
    outcome = held.get(deciding(dossier).items[-1].position, {}).get("output")
    if (flaw := flaw_of(outcome, "inexact")) or not outcome:
        return {**found, "cause": f"its outcome {flaw}"}
    case = Case(dossier, configuration, [configurations.policy_of(p, held) for p in policies], held)
    try:
        raw = _run(rule, case)
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # even a rule that exits must not end the other replays
        if case.doubt:
            return {**found, "cause": case.doubt}
        failure = Capture(Redaction()).take(error).value
        return {**found, "cause": f"the rule raised {type(error).__name__}", "replayed": failure}
    if case.doubt:
        return {**found, "cause": case.doubt}
    return _compared(found, outcome, raw)


def _compared(found: Replayed, outcome: Evidence, raw: object) -> Replayed:
    """Data that JSON lacks compares as it would be recorded, but never once it is redacted."""
    then, (now, caveats, _) = outcome["value"], Capture(Redaction()).take(raw)
    if same(raw, then):
        return {**found, "result": "same"}
    # Any other object is recorded as its repr, which may hold an address, or leave things out.
    if "inexact" in caveats and (len(caveats) > 1 or not is_exact(raw)):
        return {**found, "cause": "what the rule returned cannot be compared exactly"}
    if caveats == ("inexact",):
        if same(now, then):
            return {**found, "result": "same"}
        if outcome["caveats"] and same(_unordered(now), _unordered(then)):
            return {**found, "cause": "the outcomes differ only in order, and may be sets"}
    return {**found, "result": "different", "recorded": then, "replayed": now}


def _unordered(value: object) -> object:
    if isinstance(value, dict):
        return {name: _unordered(value[name]) for name in sorted(value)}
    return sorted(map(_unordered, value), key=json.dumps) if isinstance(value, list) else value


def _run(rule: Rule, case: Case) -> object:
    case.documents  # noqa: B018 (a source that is lost leaves doubt, whether or not the rule asks)
    try:
        with rehearsing(case):
            returned = rule(case)
            return asyncio.run(returned) if inspect.iscoroutine(returned) else returned
    except Recorded:  # a generator's wrapper has no one result to hand back
        case.refuse()
