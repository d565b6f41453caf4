"""Calls as three producers record them: our recorder, Agent Blackbox and jep-agent-sdk."""

from jep.ledger import index
from jepkit.review.item import Item, members, text
from jepkit.review.source import Source

SPELLINGS = {
    "started": ("started",),
    "success": ("success", "completed"),
    "failed": ("failed", "error"),
    "cancelled": ("cancelled",),
}
_STATUSES = {word: status for status, words in SPELLINGS.items() for word in words}


def status_of(item: Item) -> str | None:
    """One of `SPELLINGS`, or None if the event reports no call."""
    what = item.what
    if what.get("claim") == "function_invocation":
        return "started"
    stated = members(what.get("result")) if _is_execution_result(item) else what
    return _STATUSES.get(text(stated.get("status")) or "")


def error_of(item: Item) -> tuple[str | None, str | None]:
    """The type of the error and, where the producer signs it in clear, its message."""
    error = item.what.get("error")
    if isinstance(error, str):
        return error.removeprefix("error:"), None
    error = members(error)
    return text(item.what.get("error_type") or error.get("type")), text(error.get("message"))


def start_of(source: Source, end: Item) -> Item | None:
    """The start of the call that this event ends, if both are here and neither is bad."""
    if not _is_end(end) or end.bad:
        return None
    _, start, exact = source.resolve(end.links[0])
    return start if exact and start and _may_end(start, end) else None


def end_of(source: Source, start: Item) -> Item | None:
    if status_of(start) != "started" or start.bad:
        return None
    # A call's end comes after all that it encloses, so from behind it is met first.
    who, id = start.identity
    is_ours = start.what.get("status") == "started"  # jep-agent-sdk's ends are not indexed as such
    term = index.ends(id or "") if is_ours else index.actor(who or "")
    own = source.children(start, term, reverse=True)
    return next((end for end in own if _is_end(end) and _may_end(start, end) and not end.bad), None)


def _may_end(start: Item, end: Item) -> bool:
    """Nobody can end another's call."""
    return status_of(start) == "started" and start.identity[0] == end.identity[0]


def _is_end(item: Item) -> bool:
    what = item.what
    ends = what.get("phase") == "end" or what.get("claim") == "function_result"
    return (
        (ends or _is_execution_result(item))
        and status_of(item) not in (None, "started")
        and bool(item.links and item.links[0].is_ref)
    )


def _is_execution_result(item: Item) -> bool:
    return item.what.get("verification_scope") in ("execution_result", ["execution_result"])
