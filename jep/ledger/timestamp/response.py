"""The unsigned wrapper around a token (RFC 3161 section 2.4.2)."""

from typing import Any, ClassVar

from asn1crypto import cms, core, tsp

from jep.errors import Fault
from jep.ledger.timestamp.reading import SEQUENCE, invalid, parsing, printable

MAX_BYTES = 64 * 1024  # Real replies, chain included, are under 7 KB.

_GRANTED = (0, 1)
_STATUSES = {2: "rejection", 3: "waiting", 4: "revocationWarning", 5: "revocationNotification"}
_FAILURES = {
    0: "badAlg",
    2: "badRequest",
    5: "badDataFormat",
    14: "timeNotAvailable",
    15: "unacceptedPolicy",
    16: "unacceptedExtension",
    17: "addInfoNotAvailable",
    25: "systemFailure",
}
_PASSING_FAILURES = {14, 25}


class Response(core.Sequence):  # type: ignore[misc]
    """TimeStampResp. asn1crypto's own requires the token, which a rejection lacks."""

    _fields: ClassVar = [
        ("status", tsp.PKIStatusInfo),
        ("token", cms.ContentInfo, {"optional": True}),
    ]


class PassingRejection(Fault):
    """The authority declined for a reason of its own, so a later request may succeed."""


@parsing("the timestamp")
def is_response(data: bytes) -> bool:
    """A response opens with its status, a SEQUENCE; a bare token opens with an OID."""
    return bool(core.Sequence.load(data, strict=True)[0].tag == SEQUENCE)


def unwrap(data: bytes) -> cms.ContentInfo:
    """The token, from a granted response or from its own bytes."""
    if len(data) > MAX_BYTES:
        raise invalid(f"the timestamp has {len(data)} bytes; the limit is {MAX_BYTES}")
    if not is_response(data):
        return cms.ContentInfo.load(data)
    response = Response.load(data)
    if int(response["status"]["status"]) not in _GRANTED:
        raise _rejection(response["status"])
    if isinstance(response["token"], core.Void):
        raise invalid("the response says granted but holds no token")
    return response["token"]


def _rejection(info: Any) -> Fault:
    status = _STATUSES[int(info["status"])]
    flags = info["fail_info"]
    bits = [] if isinstance(flags, core.Void) else flags.cast(core.BitString).native
    failures = [bit for bit, is_set in enumerate(bits) if is_set]
    reasons = [status, *(_FAILURES.get(bit, f"failure bit {bit}") for bit in failures)]
    message = f"the authority declined ({printable(', '.join(reasons))})"
    if text := info["status_string"].native:
        message += f": {printable(' '.join(text))}"
    kind = PassingRejection if failures and _PASSING_FAILURES.issuperset(failures) else Fault
    return kind("ERR_TIMESTAMP_REJECTED", message)
