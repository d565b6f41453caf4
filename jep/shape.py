"""The members of a Core 0.7 event and the rules of each verb (Core §7, §8)."""

from typing import Any, TypeGuard

from jep.canonical import MAX_SAFE_INTEGER, Json, is_digest
from jep.errors import Fault

_COMMON = frozenset({"jep", "verb", "who", "when", "what"})
_OPTIONAL = frozenset({"aud", "ref", "ext", "ext_crit", "sig"})
_REQUIRED = _COMMON | {"id"}
_ALLOWED = _REQUIRED | _OPTIONAL
_DIGEST = "a digest such as sha256:<64 lower-case hex digits>"


def check_shape(event: Any) -> None:
    """Raise `Fault` unless `event` is well formed. `sig` is left to the signature check."""
    if not isinstance(event, dict):
        raise wrong_type("an event", "a JSON object")
    if not _REQUIRED <= event.keys() <= _ALLOWED:
        check_members(event, "id")
    check_common(event)
    if not (is_text(event["id"]) and event["id"].isascii()):
        raise Fault("ERR_EVENT_ID_INVALID", "id must be a non-empty ASCII string")
    if "ref" in event:
        check_reference(event["ref"])
    if event["verb"] != "J":
        _check_verb(event)


def check_members(event: Json, identifier: str) -> None:
    """The top-level names, where `identifier` is `id`, or `nonce` in Core 0.6."""
    if unknown := event.keys() - _COMMON - _OPTIONAL - {identifier}:
        names = ", ".join(sorted(map(repr, unknown)))
        raise Fault("ERR_INVALID_FIELD_TYPE", f"unknown top-level member: {names:.200}")
    require(event, "an event", identifier, *sorted(_COMMON))


def check_common(event: Json) -> None:
    """The members that Core 0.6 and 0.7 define alike."""
    if event["jep"] != "1":
        raise Fault("ERR_UNSUPPORTED_JEP_VERSION", 'jep must be the string "1"')
    if event["verb"] not in ("J", "D", "T", "V"):
        raise Fault("ERR_UNKNOWN_VERB", "verb must be J, D, T or V")
    if not is_text(event["who"]):
        raise wrong_type("who", "a non-empty string")
    if type(event["when"]) is not int or abs(event["when"]) > MAX_SAFE_INTEGER:
        raise Fault("ERR_INVALID_TIMESTAMP", "when must be whole Unix seconds, as an integer")
    what = event["what"]
    if not (what if isinstance(what, dict) else is_digest(what)):
        raise wrong_type("what", f"a non-empty object or {_DIGEST}")
    if "aud" in event and not is_text(event["aud"]):
        raise wrong_type("aud", "a non-empty string")
    if "ext" in event:
        if not isinstance(event["ext"], dict):
            raise wrong_type("ext", "an object")
        for name, body in event["ext"].items():
            if not (name and isinstance(body, dict)):
                raise wrong_type(f"the extension {name!r:.200}", "a named object")
    if "ext_crit" in event and not is_distinct_texts(event["ext_crit"]):
        raise wrong_type("ext_crit", "an array of distinct, non-empty strings")


def check_reference(ref: Any, *, typed_events: bool = True) -> None:
    """Core §7.8: a digest, or a typed reference with an optional pin."""
    if not isinstance(ref, dict):
        if not is_digest(ref):
            raise wrong_type("ref", f"a typed reference or {_DIGEST}")
        return
    require(ref, "ref", "type", "value")
    if not is_text(ref["type"]):
        raise wrong_type("ref.type", "a non-empty string")
    if typed_events and ref["type"] == "jep:event" and not is_identity(ref["value"]):
        raise wrong_type("ref.value", "an object of exactly who and id, both non-empty strings")
    if "hash" in ref and not is_digest(ref["hash"]):
        raise wrong_type("ref.hash", _DIGEST)


def _check_verb(event: Json) -> None:
    verb, what = event["verb"], event["what"]
    if verb != "D":
        require(event, f"a {verb} event", "ref")
    place = f"what of a {verb} event"
    if not isinstance(what, dict):
        raise wrong_type(place, "an object")
    if verb == "V":
        require(what, place, "verification_scope", "result")
        scope = what["verification_scope"]
        if not (is_text(scope) or (scope and is_distinct_texts(scope))):
            raise wrong_type("what.verification_scope", "one or more distinct, non-empty strings")
        return
    names = ("delegatee", "scope") if verb == "D" else ("termination_scope",)
    require(what, place, *names)
    if not is_text(what[names[0]]):
        raise wrong_type(f"what.{names[0]}", "a non-empty string")


def require(members: Json, place: str, *names: str) -> None:
    for name in names:
        if name not in members:
            raise Fault("ERR_MISSING_REQUIRED_FIELD", f"{place} lacks the member {name}")


def wrong_type(place: str, expected: str) -> Fault:
    return Fault("ERR_INVALID_FIELD_TYPE", f"{place} must be {expected}")


def is_text(value: object) -> TypeGuard[str]:
    return isinstance(value, str) and value != ""


def is_distinct_texts(value: object) -> TypeGuard[list[str]]:
    return isinstance(value, list) and all(map(is_text, value)) and len(set(value)) == len(value)


def is_identity(value: object) -> TypeGuard[Json]:
    return (
        isinstance(value, dict)
        and len(value) == 2
        and is_text(value.get("who"))
        and is_text(value.get("id"))
    )
