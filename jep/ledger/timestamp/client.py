"""Asking an authority for a timestamp over HTTP (RFC 3161 sections 2.4.1 and 3.4)."""

import hashlib
import secrets
import time
from collections.abc import Sequence

from asn1crypto import tsp

from jep.errors import Fault, JepError
from jep.ledger import http
from jep.ledger.timestamp.certificates import Certificate
from jep.ledger.timestamp.reading import ASN1_LOCK, invalid
from jep.ledger.timestamp.response import MAX_BYTES, PassingRejection, is_response
from jep.ledger.timestamp.verifier import Timestamp, verify

FIRST_PAUSE = 0.5


class _Overloaded(JepError):
    """HTTP 429 or 5xx, perhaps with a number of seconds to stay away."""

    retry_after = 0.0


def request(
    data: bytes, url: str, roots: Sequence[Certificate], *, timeout: float = 30, attempts: int = 3
) -> tuple[bytes, Timestamp]:
    """Have the SHA-256 of `data` stamped. Returns the verified response as received.

    `timeout` is in seconds, for all attempts and the pauses between them together.
    Raises Fault if the authority declines or its reply fails `verify`, else JepError.
    """
    digest = hashlib.sha256(data).digest()
    deadline = time.monotonic() + timeout
    pause = FIRST_PAUSE
    while True:
        try:
            return _ask(digest, url, roots, timeout)
        except (http.Unreachable, _Overloaded, PassingRejection) as error:
            attempts -= 1
            if isinstance(error, _Overloaded):
                pause = max(pause, error.retry_after)
            timeout = deadline - time.monotonic() - pause
            if attempts <= 0 or timeout <= 0:
                raise
        time.sleep(pause)
        pause *= 2


def _ask(
    digest: bytes, url: str, roots: Sequence[Certificate], timeout: float
) -> tuple[bytes, Timestamp]:
    nonce = 1 << 64 | secrets.randbits(64)
    imprint = {"hash_algorithm": {"algorithm": "sha256"}, "hashed_message": digest}
    members = {"version": 1, "message_imprint": imprint, "nonce": nonce, "cert_req": True}
    with ASN1_LOCK:
        query = tsp.TimeStampReq(members).dump()
    status, headers, reply = http.post(
        url,
        query,
        content_type="application/timestamp-query",
        timeout=timeout,
        limit=MAX_BYTES,
    )
    if status not in (200, 201):
        message = f"{http.origin(url)} answered HTTP {status}, not a timestamp"
        if status != 429 and status < 500:
            raise JepError(message)
        overloaded = _Overloaded(message)
        if (seconds := headers.get("retry-after", "")).isdecimal():
            overloaded.retry_after = float(seconds)
        raise overloaded
    try:
        if not is_response(reply):
            raise invalid("the reply is not a TimeStampResp")
        return reply, verify(reply, digest, roots, nonce=nonce)
    except Fault as fault:
        message = f"{http.origin(url)}: {fault}"
        raise type(fault)(fault.code, message, fault.indeterminate) from None
