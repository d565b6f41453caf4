"""One event in one form, whoever produced it. All but the verdict is its signer's claim."""

from typing import Any, TypedDict

from jep.canonical import MAX_SAFE_INTEGER, is_digest
from jep.ledger import statements
from jep.result import Status
from jepkit.controls.scope import SCOPE
from jepkit.event_types import CLAIM, ESCALATION, GAP, MODEL
from jepkit.evidence import ACCESS
from jepkit.review import calls
from jepkit.review.item import Item, members, text
from jepkit.review.source import Source
from jepkit.text import counted


class Usage(TypedDict):
    """As the provider reported it. None where it reported nothing."""

    model: str | None
    tier: str | None
    input_tokens: float | None
    output_tokens: float | None
    cost: float | None
    escalated: bool
    changed: bool | None


class Summary(TypedDict):
    position: int
    verdict: Status
    problems: list[str]
    hash: str | None
    id: str | None
    verb: str | None
    actor: str | None
    own: bool
    """The ledger itself is the actor."""
    when: int | None
    type: str | None
    action: str | None
    detail: str | None
    status: str | None
    """started (its end is here too), unfinished, success, failed or cancelled."""
    start: int | None
    """On the end of a two-event call, the position of its start."""
    end: int | None
    engagement: str | None
    side_effect: str | None
    duration_us: float | None
    error_type: str | None
    error_message: str | None
    document: str | None
    usage: Usage | None


_OWN_ACTIONS = {
    statements.GENESIS: "open the ledger",
    statements.SUCCESSION: "change the ledger's key",
    statements.REGISTRATION: "register a key",
    statements.ROTATION: "rotate a key",
    statements.REVOCATION: "revoke a key",
    statements.IMPORT: "append from a trace",
    statements.ERASURE: "erase evidence",
    ACCESS: "disclose evidence",
    SCOPE: "declare the scope",
}
_VERBS = {"J": "judgment", "D": "delegation", "T": "termination", "V": "verification"}


def summarise(source: Source, item: Item) -> Summary:
    what, own = item.what, source.is_own(item)
    status = None if own else calls.status_of(item)
    start, end = calls.start_of(source, item), calls.end_of(source, item)
    if status == "started" and not end and not item.bad:
        status = "unfinished"
    error_type, error_message = calls.error_of(item)
    return {
        "position": item.position,
        "verdict": item.verdict,
        "problems": [fault.message for fault in item.faults],
        "hash": item.hash if item.fields else None,
        "id": item.identity[1],
        "verb": text(item.fields.get("verb")),
        "actor": item.identity[0],
        "own": own,
        "when": when_of(item),
        "type": text(what.get("type")),
        "action": (own and _OWN_ACTIONS.get(str(what.get("type")))) or action_of(item, start),
        "detail": _own_detail(item) if own else _detail(item),
        "status": status,
        "start": start.position if start else None,
        "end": end.position if end else None,
        "engagement": text(what.get("engagement")),
        "side_effect": text(what.get("side_effect")),
        "duration_us": _amount(what.get("duration_us")),
        "error_type": error_type,
        "error_message": error_message,
        "document": document_of(item),
        "usage": usage_of(item),
    }


def when_of(item: Item) -> int | None:
    when = item.fields.get("when")
    return when if type(when) is int and abs(when) <= MAX_SAFE_INTEGER else None


def action_of(item: Item, start: Item | None = None) -> str | None:
    what = item.what
    named = what.get("action") or what.get("function") or (start and start.what.get("function"))
    if what.get("type") == "agent-runtime-trace":
        return "call"  # Agent Blackbox signs no name
    return text(named) or text(what.get("type")) or _VERBS.get(str(item.fields.get("verb")))


def document_of(item: Item) -> str | None:
    document = text(item.what.get("document"))
    return document if is_digest(document) else None


def dropped_by(item: Item) -> int:
    is_gap = item.what.get("type") == GAP
    return int(_amount(item.what.get("dropped")) or 0) if is_gap else 0


def usage_of(item: Item) -> Usage | None:
    if (what := item.what).get("type") != MODEL:
        return None
    return {
        "model": text(what.get("model")),
        "tier": text(what.get("tier")),
        "input_tokens": _amount(what.get("input_tokens")),
        "output_tokens": _amount(what.get("output_tokens")),
        "cost": _amount(what.get("cost")),
        "escalated": what.get("escalated") is True,
        "changed": changed if isinstance(changed := what.get("changed"), bool) else None,
    }


def _detail(item: Item) -> str | None:
    what = item.what
    if delegatee := text(what.get("delegatee")):
        return f"to {delegatee}" + (f": {scope}" if (scope := text(what.get("scope"))) else "")
    if what.get("type") == ESCALATION:
        return f"exhausted, escalated to {text(what.get('to'))}"
    if what.get("type") == CLAIM:
        return None if what.get("sources") else "uncited"
    if dropped := dropped_by(item):
        return f"{dropped:,} not recorded"
    if calls.status_of(item):
        return "interrupted" if what.get("interrupted") is True else None
    stated = (what.get(name) for name in ("claim", "result", "termination_scope"))
    return next(filter(None, map(text, stated)), text(item.fields.get("what")))


def _own_detail(item: Item) -> str | None:
    what = item.what
    if purpose := text(what.get("purpose")):
        return f"for {purpose}, up to {text(what.get('classification'))}"
    if isinstance(items := what.get("items"), list):
        return counted(len(items), "item")
    if count := _amount(what.get("count")):
        return counted(int(count), "event")
    return text(members(what.get("key")).get("kid"))


def _amount(value: Any) -> float | None:
    return value if type(value) in (int, float) and 0 <= value <= MAX_SAFE_INTEGER else None
