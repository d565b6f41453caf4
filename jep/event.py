"""Building and signing events."""

import os
import time
from typing import Any, TypedDict, Unpack

from jep import jws
from jep.canonical import Json, canonicalize, decode, digest, encode, prepare
from jep.errors import Fault
from jep.shape import check_shape
from jep.signer import Signer

MAX_EVENT_BYTES = 1 << 20


class Event:
    """A signed event. `json` is its canonical form; all else is derived from it on demand.

    Holding one proves nothing: `validate` does.
    """

    __slots__ = ("_fields", "_hash", "_identity", "_payload", "json")

    def __init__(
        self, json: bytes, fields: Json | None = None, payload: bytes | None = None
    ) -> None:
        self.json = json
        self._fields = fields
        self._payload = payload
        self._hash: str | None = None
        self._identity: tuple[str, str] | None = None

    @property
    def fields(self) -> Json:
        if self._fields is None:
            self._fields = decode(self.json)
        return self._fields

    @property
    def payload(self) -> bytes:
        """The Signing Payload, which stays the same when the event is signed again (Core §12)."""
        if self._payload is None:
            self._payload = canonicalize(without_signature(self.fields))
        return self._payload

    @property
    def hash(self) -> str:
        """The Event Hash, which names these exact bytes (Core §11)."""
        if self._hash is None:
            self._hash = digest(self.json)
        return self._hash

    @property
    def identity(self) -> tuple[str, str]:
        """`(who, id)` (Core §5). In a Core 0.6 event, the nonce stands in for the id."""
        if self._identity is None:
            fields = self.fields
            self._identity = fields["who"], fields.get("id") or fields["nonce"]
        return self._identity

    @property
    def reference(self) -> Json:
        """A typed, pinned `ref` to this event."""
        return reference(*self.identity, self.hash)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Event) and self.json == other.json

    def __hash__(self) -> int:
        return self.json.__hash__()

    def __repr__(self) -> str:
        return f"Event({self.hash})"


class Members(TypedDict, total=False):
    """The optional members of an event. `id` defaults to a new one and `when` to now."""

    ref: Event | Json | str | None
    aud: str | None
    ext: Json | None
    ext_crit: list[str] | None
    id: str
    when: int


def judgment(who: str, what: Json | str, **members: Unpack[Members]) -> Json:
    """An unsigned J event. `what` is a claim, or its digest."""
    return _build("J", who, what, members)


def delegation(who: str, what: Json, **members: Unpack[Members]) -> Json:
    """An unsigned D event. `what` needs `delegatee` and `scope`."""
    return _build("D", who, what, members)


def termination(who: str, what: Json, **members: Unpack[Members]) -> Json:
    """An unsigned T event. It needs `ref`, and `what` needs `termination_scope`."""
    return _build("T", who, what, members)


def verification(who: str, what: Json, **members: Unpack[Members]) -> Json:
    """An unsigned V event. It needs `ref`, and `what` needs `verification_scope` and `result`."""
    return _build("V", who, what, members)


def reference(who: str, id: str, hash: str | None = None) -> Json:
    """A typed reference to an event, pinned to exact bytes if `hash` is given (Core §7.8)."""
    ref: Json = {"type": "jep:event", "value": {"who": who, "id": id}}
    if hash is not None:
        ref["hash"] = hash
    return ref


def new_id() -> str:
    """A version 7 UUID (RFC 9562). Ids in time order keep an index of them cheap to extend."""
    clock, noise = f"{time.time_ns() // 1_000_000:012x}", os.urandom(9).hex()
    return f"urn:uuid:{clock[:8]}-{clock[8:]}-7{noise[:3]}-8{noise[3:6]}-{noise[6:]}"


def sign(unsigned: Json, signer: Signer) -> Event:
    """Raises `Fault` for an event that a verifier would refuse."""
    check_shape(unsigned)
    if "sig" in unsigned:
        raise Fault("ERR_INVALID_FIELD_TYPE", "the event is signed already; remove sig first")
    if "ext_crit" in unsigned:
        check_critical_present(unsigned)
    prepared = prepare(unsigned)
    payload = encode(prepared)
    prepared["sig"] = jws.sign(payload, signer)
    json = encode(prepared)
    check_size(json)
    event = Event(json, payload=payload)
    event._identity = prepared["who"], prepared["id"]  # spares the writer a parse
    return event


def without_signature(event: Json) -> Json:
    unsigned = event.copy()
    unsigned.pop("sig", None)
    return unsigned


def check_size(data: bytes | str) -> None:
    if len(data) > MAX_EVENT_BYTES:
        raise Fault("ERR_INVALID_JSON", "the event is larger than the limit of 1 MiB")


def check_critical_present(event: Json) -> None:
    for name in event["ext_crit"]:
        if name not in event.get("ext", ()):
            raise Fault("ERR_EXTENSION_SCHEMA_INVALID", f"{name!r:.200} is critical but not in ext")


def _build(verb: str, who: str, what: Any, members: Members) -> Json:
    event = {"jep": "1", "verb": verb, "who": who, "what": what}
    for name, value in members.items():
        if value is not None:
            event[name] = value.reference if isinstance(value, Event) else value
    if "id" not in event:
        event["id"] = new_id()
    if "when" not in event:
        event["when"] = int(time.time())
    return event
