"""What the HJS formats share: their result, and comparing material with digests."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import jep
from jep.canonical import Json
from jep.errors import Fault
from jep.result import Status, status_of

CORE_PROFILE = "HJS-Core-1"

# Events, records or evidence, each filed under the digest that it is supposed to have.
Material = Mapping[str, Any]


class Result(NamedTuple):
    """Falsy unless valid. `scopes` names the checks that ran and passed, and no others."""

    profile: str
    errors: Sequence[Fault] = ()
    scopes: Sequence[str] = ()
    jep_event_hash: str | None = None
    expected: str | None = None  # after HJS_ERR_EVENT_HASH_MISMATCH: the supplied event's hash

    @property
    def status(self) -> Status:
        return status_of(fault.indeterminate for fault in self.errors)

    @property
    def valid(self) -> bool:
        return not self.errors

    @property
    def signature_verified(self) -> bool:
        return "event_signature" in self.scopes

    def __bool__(self) -> bool:
        return self.valid

    def to_dict(self) -> Json:
        expected = {"expected": self.expected} if self.expected else {}
        return {
            "valid": self.valid,
            "status": self.status,
            "profile": self.profile,
            "jep_event_hash": self.jep_event_hash,
            "signature_verified": self.signature_verified,
            "scopes": list(self.scopes),
            "errors": [{"code": e.code, "message": e.message, **expected} for e in self.errors],
        }


def extend(unsigned: Json, name: str, body: Json) -> Json:
    """Add an extension in place. `ext` is copied, since callers share one among events."""
    ext = unsigned.get("ext", {})
    if name in ext:
        raise ValueError(f"the event already has the extension {name}")
    unsigned["ext"] = {**ext, name: body}
    return unsigned


def schema_fault(extension: str, problem: str) -> Fault:
    return Fault("ERR_EXTENSION_SCHEMA_INVALID", f"{extension} {problem}")


def json_digest(value: Any) -> str:
    """The digest of a record or the hash of an event: parsed, as JSON text or as an `Event`."""
    if isinstance(value, jep.Event):
        return value.hash
    if isinstance(value, bytes | str):
        value = jep.parse(value)
    return jep.digest(jep.canonicalize(value))


def compare(
    listed: Iterable[tuple[str, Any]], material: Material, digest_of: Callable[[Any], str]
) -> list[Fault]:
    """A fault for each named digest whose material differs, or cannot be compared."""
    faults = []
    actual: dict[str, str] = {}  # an item may be listed many times
    for name, digest in listed:
        if not jep.is_digest(digest):
            faults.append(Fault("ERR_REF_UNRESOLVED", f"{name} has no digest to compare", True))
        elif not digest.startswith("sha256:"):
            faults.append(Fault("ERR_HASH_ALG_UNSUPPORTED", f"{name} is not SHA-256", True))
        elif digest not in material:
            faults.append(Fault("ERR_REF_UNRESOLVED", f"{name}, {digest}, was not supplied", True))
        else:
            if digest not in actual:
                try:
                    actual[digest] = digest_of(material[digest])
                except Fault as fault:
                    actual[digest] = f"none ({fault})"
            if actual[digest] != digest:
                message = f"{name} should have the digest {digest}, but has {actual[digest]}"
                faults.append(Fault("ERR_DIGEST_MISMATCH", message))
    return faults


def is_seconds(value: object) -> bool:
    return type(value) is int and value >= 0
