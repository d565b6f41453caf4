"""Archival validation of one event, in the order of Core §15.4. No I/O, and no state."""

import time
from collections.abc import Callable, Mapping
from typing import Any

from jep import jws, legacy
from jep.canonical import Json, decode, encode, prepare
from jep.errors import Fault
from jep.event import Event, check_critical_present, check_size, without_signature
from jep.keys import Keys, PublicKey, resolve_did_key
from jep.profile import CORE, Profile
from jep.result import Result
from jep.shape import check_shape

Handler = Callable[[Json, Json], None]
"""Takes an extension's body and the whole event, and raises `Fault` if the body is wrong."""

Resolver = Callable[[Json | str], Event | None]
"""Takes an event's `ref`, and returns the event that it names, if that is at hand."""


def validate(
    data: bytes | str | Event | Json,
    keys: Keys | Json,
    *,
    profile: Profile = CORE,
    extensions: Mapping[str, Handler] | None = None,
    resolve: Resolver | None = None,
    now: float | None = None,
) -> Result:
    """Check one event. Bad input gives a falsy result, never an exception.

    Give the event as it arrived where you can: once parsed, it no longer shows a repeated member.
    `extensions` holds the handlers of the extensions that the caller understands. References are
    checked only if `resolve` is given. `now` is for freshness, and defaults to the clock.
    """
    if not isinstance(keys, Keys):
        keys = Keys(keys)
    if isinstance(data, dict):
        return validate_decoded(data, keys, profile, extensions, resolve, now)
    text = data.json if isinstance(data, Event) else data
    try:
        check_size(text)
        fields = decode(text)
    except Fault as fault:
        result = Result(profile)
        result.fail("syntax", fault)
        return result
    return validate_decoded(fields, keys, profile, extensions, resolve, now)


def validate_decoded(
    fields: Any,
    keys: Keys,
    profile: Profile = CORE,
    extensions: Mapping[str, Handler] | None = None,
    resolve: Resolver | None = None,
    now: float | None = None,
) -> Result:
    """`validate`, for a caller that has run `jep.canonical.decode` to unwrap the event."""
    result = Result(profile)
    checks = result.checks
    try:
        event = result.event = _read(fields, profile)
    except Fault as fault:
        result.fail("syntax", fault)
        return result
    checks["syntax"] = "pass"

    # The checks are independent, so that an unknown key cannot hide a plain failure.
    try:
        key = result.key = _signing_key(event, keys, profile)
    except Fault as fault:
        result.fail("cryptographic", fault)
    else:
        checks["cryptographic"] = checks["event_identity"] = "pass"
        if profile.binding != "none":
            _run(result, "actor_binding", profile.check_binding, fields, key)
    if profile.audience is not None:
        _run(result, "audience", profile.check_audience, fields)
    if profile.max_age is not None:
        now = time.time() if now is None else now
        _run(result, "freshness", profile.check_freshness, fields, now)
    if fields.get("ref") is None:
        checks["reference_integrity"] = "not_applicable"
    elif resolve is not None:
        _run(result, "reference_integrity", _check_target, fields["ref"], resolve(fields["ref"]))
    _process_extensions(result, fields, extensions or {})
    return result


def _run(result: Result, name: str, check: Callable[..., bool | None], *arguments: Any) -> None:
    """A check that returns False found nothing to judge, and stays `not_checked`."""
    try:
        if check(*arguments) is not False:
            result.checks[name] = "pass"
    except Fault as fault:
        result.fail(name, fault)


def _read(fields: Any, profile: Profile) -> Event:
    prepared = prepare(fields)
    if profile.core == "0.6":
        legacy.check_shape(fields)
    elif legacy.looks_old(fields):
        raise Fault(
            "ERR_INVALID_FIELD_TYPE",
            "not Core 0.7: a nonce and no id mark a Core 0.6 event, which --core 0.6 reads",
        )
    else:
        check_shape(fields)
    if profile.canonical == "sorted-json":
        json, payload = legacy.sorted_json(fields), legacy.sorted_json(without_signature(fields))
    else:
        json = encode(prepared)
        prepared.pop("sig", None)
        payload = encode(prepared)
    check_size(json)
    return Event(json, fields, payload)


def _signing_key(event: Event, keys: Keys, profile: Profile) -> PublicKey:
    fields = event.fields
    if "sig" not in fields:
        raise Fault("ERR_SIGNATURE_MISSING", "the event is unsigned: it has no sig")
    kid, message, signature = jws.split(fields["sig"], event.payload)
    spelled_out = profile.did_key and kid not in keys and resolve_did_key(kid, fields["who"])
    candidates = [keys.restrict(spelled_out)] if spelled_out else keys.resolve(kid)
    for key in candidates:
        if key.verifies(message, signature):
            return key
    cause = f"the signature does not match this event under the key {kid!r}"
    if profile.core == "0.6" and legacy.sorted_json(fields) != event.json:
        cause += "; if its producer signed Python's sorted JSON, add --canonical sorted-json"
    raise Fault("ERR_SIGNATURE_INVALID", cause)


def _check_target(ref: Json | str, target: Event | None) -> None:
    """Core §10."""
    if target is None:
        raise Fault("ERR_REF_UNRESOLVED", "the referenced event is not at hand", True)
    named = ref["value"] if isinstance(ref, dict) and ref["type"] == "jep:event" else None
    if named not in (None, target.reference["value"]):
        raise Fault("ERR_REF_IDENTITY_MISMATCH", f"ref resolved to {target.identity} instead")
    pin = ref.get("hash") if isinstance(ref, dict) else ref
    if pin is not None and not pin.startswith("sha256:"):
        raise Fault("ERR_HASH_ALG_UNSUPPORTED", f"ref pins {pin:.80}, which is not SHA-256", True)
    if pin not in (None, target.hash):
        raise Fault("ERR_REF_HASH_MISMATCH", f"ref pins {pin}, but the event is {target.hash}")


def _process_extensions(result: Result, event: Json, handlers: Mapping[str, Handler]) -> None:
    """Core §18. An extension that the caller understands is checked, critical or not."""
    check = "extension_processing"
    result.checks[check] = "pass"
    if "ext_crit" in event:
        _run(result, check, check_critical_present, event)
        for name in event["ext_crit"]:
            if name not in handlers and name in event.get("ext", ()):
                cause = f"the critical extension {name!r:.200} is not understood"
                result.fail(check, Fault("ERR_UNKNOWN_CRITICAL_EXTENSION", cause))
    if handlers and "ext" in event:
        for name, body in event["ext"].items():
            if handler := handlers.get(name):
                try:
                    handler(body, event)
                except Fault as fault:
                    result.fail(check, fault)
                except Exception as error:  # a body that trips its handler must not stop a verifier
                    cause = f"the handler of {name!r} raised {error!r:.200}"
                    result.fail(check, Fault("ERR_EXTENSION_VALIDATION_FAILED", cause, True))
