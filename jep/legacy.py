"""Core 0.6, for reading only. It is used when asked for, never as a fallback (Core §26.2)."""

import json
import re
from typing import Any

from jep.canonical import MAX_SAFE_INTEGER, Json
from jep.errors import Fault
from jep.shape import (
    check_common,
    check_members,
    check_reference,
    is_distinct_texts,
    is_text,
    require,
    wrong_type,
)

_UUID4 = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}", re.I)
_NEEDED = {
    "J": (),
    "D": ("claim", "delegatee", "scope"),
    "T": ("claim", "target", "termination_scope"),
    "V": ("verification_scope",),
}


def sorted_json(value: Any) -> bytes:
    """What early producers signed: Python's compact JSON with sorted names."""
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()


def looks_old(event: Any) -> bool:
    return isinstance(event, dict) and "nonce" in event and "id" not in event


def check_shape(event: Any) -> None:
    if not isinstance(event, dict):
        raise wrong_type("an event", "a JSON object")
    _check_integers(event)
    check_members(event, "nonce")
    check_common(event)
    if not (isinstance(event["nonce"], str) and _UUID4.fullmatch(event["nonce"])):
        raise wrong_type("nonce", "a version 4 UUID")
    if event["verb"] != "J":
        require(event, f"a {event['verb']} event", "ref")
    if event.get("ref") is not None:
        check_reference(event["ref"], typed_events=False)
    elif event["verb"] == "V":
        raise Fault("ERR_MISSING_REQUIRED_FIELD", "a V event needs a ref other than null")
    if isinstance(event["what"], dict):
        _check_what(event["verb"], event["what"])


def _check_what(verb: str, what: Json) -> None:
    require(what, f"what of a {verb} event", *_NEEDED[verb])
    if "claim" in what and not is_text(what["claim"]):
        raise wrong_type("what.claim", "a non-empty string")
    for name in _NEEDED[verb]:
        if what[name] is None:
            raise wrong_type(f"what.{name}", "other than null")
        if name in ("delegatee", "termination_scope") and not is_text(what[name]):
            raise wrong_type(f"what.{name}", "a non-empty string")
        if name == "verification_scope" and not (what[name] and is_distinct_texts(what[name])):
            raise wrong_type(f"what.{name}", "a non-empty array of distinct strings")


def _check_integers(event: Json) -> None:
    pending: list[Any] = [event]
    while pending:
        value = pending.pop()
        if isinstance(value, (dict, list)):
            pending.extend(value.values() if isinstance(value, dict) else value)
        elif isinstance(value, int) and abs(value) > MAX_SAFE_INTEGER:
            raise Fault("ERR_INVALID_JSON", "Core 0.6 allows no integer beyond 2^53 - 1")
