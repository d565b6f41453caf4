"""Archive receipts and bundles (HJS v0.5).

A receipt says that an archive took in one exact signed event. It is unsigned, so it does not
authenticate the archive, and its two manifests only declare: they redact and enforce nothing.
"""

import re
import time
from collections.abc import Callable, Mapping
from typing import Any

import jep
from hjs.common import Result, is_seconds, json_digest
from hjs.extensions import HANDLERS
from jep.canonical import Json
from jep.errors import Fault
from jep.profile import CORE
from jep.validation import Handler

PROFILE = "jep-profile:hjs-archive:0"

_HEADER = {"hjs": "0.5", "type": "hjs.archive_receipt", "profile": PROFILE}
_BUNDLE_HEADER = {"hjs": "0.5", "type": "hjs.receipt_bundle"}
_INPUT = "HJS_ERR_RECEIPT_INPUT"
_TAGGED = re.compile(r"[a-z0-9-]+:[0-9a-f]+")

_Rule = Callable[[Any], object]


def _is(kind: type) -> _Rule:
    return lambda value: isinstance(value, kind)


def _is_tagged(value: Any) -> object:
    return isinstance(value, str) and _TAGGED.fullmatch(value)


def _is_integer(value: Any) -> bool:
    """As JSON Schema has it: 1.0 is one."""
    return type(value) is int or (type(value) is float and value.is_integer())


def _array_of(rule: _Rule) -> _Rule:
    return lambda value: isinstance(value, list) and all(map(rule, value))


def _object_of(**rules: _Rule) -> _Rule:
    return lambda value: (
        isinstance(value, dict) and all(rule(value.get(name)) for name, rule in rules.items())
    )


_REQUIRED = {
    "archive_actor": _is(str),
    "jep_event_hash": _is_tagged,
    "receipt_time": _is_integer,
    "archive_time": _is_integer,
}
_OPTIONAL = {
    "retention_policy": _is(str),
    "redaction_manifest": _object_of(
        mode=_is(str), redacted_fields=_array_of(_is(str)), retained_hashes=_array_of(_is_tagged)
    ),
    "selective_disclosure_manifest": _object_of(
        mode=_is(str), audience_bound=_is(bool), disclosed_fields=_array_of(_is(str))
    ),
    "evidence_refs": _is(list),
    "boundary": _is(dict),
}


def archive_receipt(event: jep.Event, archive_actor: str, **members: Any) -> Json:
    """A receipt for `event`. `members` adds to the defaults or replaces them; the times are now."""
    now = int(time.time())
    receipt = {
        **_HEADER,
        "archive_actor": archive_actor,
        "jep_event_hash": event.hash,
        "receipt_time": now,
        "archive_time": now,
        "retention_policy": "default-retention",
        "redaction_manifest": {"mode": "none", "redacted_fields": [], "retained_hashes": []},
        "selective_disclosure_manifest": {
            "mode": "none",
            "audience_bound": False,
            "disclosed_fields": [],
        },
        "boundary": {
            "does_not_redefine_jep_core": True,
            "does_not_prove_external_truth": True,
            "does_not_prove_complete_log": True,
        },
        **members,
    }
    _require(validate_receipt(receipt, event))
    return receipt


def bundle(event: jep.Event, receipt: Json) -> Json:
    """An event with its receipt. Raises Fault if they do not belong together."""
    _require(validate_receipt(receipt, event.fields))  # as its reader will hash it
    return {**_BUNDLE_HEADER, "jep_event": event.fields, "archive_receipt": receipt}


def _require(result: Result) -> None:
    if not result:
        raise result.errors[0]


def validate_receipt(receipt: Any, event: jep.Event | Json | None = None) -> Result:
    """Check a receipt and, if `event` is given, that it names those exact bytes.

    The first fault ends the check. No signature is checked.
    """
    try:
        _check_receipt(receipt)
        actual = None if event is None else _event_hash(event, _INPUT)
    except Fault as fault:
        return Result(PROFILE, [fault])
    stated = receipt["jep_event_hash"]
    if actual is None:
        return Result(PROFILE, [], ["receipt_structure"], stated)
    if actual != stated:
        message = f"the receipt is for {stated}, but the event's hash is {actual}"
        return Result(PROFILE, [Fault("HJS_ERR_EVENT_HASH_MISMATCH", message)], [], stated, actual)
    return Result(PROFILE, [], ["receipt_structure", "event_hash_binding"], stated)


def _check_receipt(receipt: Any) -> None:
    try:
        jep.canonicalize(receipt)
    except Fault as fault:
        raise Fault(_INPUT, f"the receipt has no canonical form: {fault}") from None
    _check_header(receipt, _HEADER, "receipt", "HJS_ERR_RECEIPT_SCHEMA")
    for name, rule in (_REQUIRED | _OPTIONAL).items():
        if (name in receipt or name in _REQUIRED) and not rule(receipt.get(name)):
            raise Fault("HJS_ERR_RECEIPT_SCHEMA", f"the receipt's {name} is missing or malformed")
    if not receipt["archive_actor"].strip():
        raise Fault(_INPUT, "the receipt's archive_actor is blank")
    stated = receipt["jep_event_hash"]
    if not (jep.is_digest(stated) and stated.startswith("sha256:")):
        raise Fault(_INPUT, "the receipt's jep_event_hash must be a full sha256 digest")
    for name in "receipt_time", "archive_time":
        if not is_seconds(receipt[name]):
            raise Fault(_INPUT, f"the receipt's {name} must be non-negative Unix seconds")


def _check_header(value: Any, header: Mapping[str, str], what: str, code: str) -> None:
    if not isinstance(value, dict):
        raise Fault(code, f"a {what} must be an object")
    for name, expected in header.items():
        if value.get(name) != expected:
            raise Fault(code, f'the {what} must have "{name}": "{expected}"')


def _event_hash(event: Any, code: str) -> str:
    if not isinstance(event, jep.Event | dict):
        raise Fault(code, "the event must be an object")
    try:
        return json_digest(event)
    except Fault as fault:
        raise Fault(code, f"the event has no canonical form: {fault}") from None


def validate_bundle(bundle: Any) -> Result:
    """Check that a bundle's receipt names its event. The signature is for `validate_event`."""
    try:
        _check_header(bundle, _BUNDLE_HEADER, "bundle", "HJS_ERR_BUNDLE_SCHEMA")
        for name in "jep_event", "archive_receipt":
            if not isinstance(bundle.get(name), dict):
                raise Fault("HJS_ERR_BUNDLE_SCHEMA", f"the bundle needs an object as {name}")
    except Fault as fault:
        return Result(PROFILE, [fault])
    return validate_receipt(bundle["archive_receipt"], bundle["jep_event"])


def validate_event(
    event: Any,
    keys: jep.Keys,
    *,
    signature: str | None = None,
    profile: jep.Profile = CORE,
    extensions: Mapping[str, Handler] | None = None,
) -> Result:
    """An archive's check of an event: Core's, and that a `signature` sent beside it is its own."""
    try:
        event_hash = _event_hash(event, "HJS_ERR_INPUT")
        fields = event.fields if isinstance(event, jep.Event) else event
        if signature is not None and signature != fields.get("sig"):
            raise Fault("HJS_ERR_SIGNATURE_MISMATCH", "the signature given is not the event's sig")
    except Fault as fault:
        return Result(PROFILE, [fault])
    data = event if isinstance(event, jep.Event) else jep.canonicalize(event)
    core = jep.validate(data, keys, profile=profile, extensions=HANDLERS | dict(extensions or {}))
    faults = [Fault(error.code, error.message, error.indeterminate) for error in core.errors]
    return Result(PROFILE, faults, ["event_signature"] if core else [], event_hash)
