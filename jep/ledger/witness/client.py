"""Having a ledger's head cosigned by a witness."""

import re
import time

from jep.errors import Fault, JepError
from jep.keys import PublicKey
from jep.ledger import http, merkle
from jep.ledger.checkpoint import NUMBER, Checkpoint, vkey
from jep.ledger.cosignature import with_cosignature
from jep.ledger.proofs import Consistency
from jep.ledger.writer import Ledger

_ATTEMPTS = 6
_FIRST_PAUSE = 0.05
_MAX_REPLY_BYTES = 16 << 10
_SIZE = re.compile(f"({NUMBER})\n".encode())


def cosign(ledger: Ledger, url: str, witness: PublicKey, *, timeout: float = 30.0) -> Checkpoint:
    """Ask the witness whose submission prefix is `url`, and keep the head that it cosigned.

    Raises `Fault` if it reports a rollback or a fork, or if its cosignature does not verify, and
    `JepError` if it cannot be asked. Nothing is stored then.
    """
    with ledger.transaction() as transaction:
        registry = transaction.registry
        if any(key.raw == witness.raw for key in registry.signers()):
            raise JepError(f"the key of {witness.kid} is one of the ledger's own")
        own = vkey(ledger.origin, registry.ledger_key(transaction.size).raw)
    name = f"the witness at {http.origin(url)}"
    address = url.rstrip("/").removesuffix("/add-checkpoint") + "/add-checkpoint"
    deadline, old, pause, failure = time.monotonic() + timeout, 0, _FIRST_PAUSE, "no time was left"
    for _ in range(_ATTEMPTS):
        request = _request(ledger, old, name)
        if (left := deadline - time.monotonic()) <= 0:
            break
        try:
            status, _, body = http.post(
                address,
                request.encode(),
                content_type="text/plain; charset=utf-8",
                timeout=left,
                limit=_MAX_REPLY_BYTES,
            )
        except http.Unreachable as error:
            failure = str(error)
        else:
            if status == 200:
                return _keep(ledger, request.head, body, witness, name)
            size = int(stated[1]) if status == 409 and (stated := _SIZE.fullmatch(body)) else None
            # Version 1.0.0 of the protocol answers a fork at the same size with a 409.
            if status == 422 or size == old:
                cause = f"{name} says that this head does not extend the one that it cosigned"
                raise Fault("ERR_WITNESS_FORK", f"{cause}: the ledger may have been rewritten")
            if size is not None:
                old, failure = size, "the size that it holds kept changing"
                continue
            if refusal := _refusal(status, own):
                raise JepError(f"{name} answered {status}: {refusal}")
            failure = f"it answered {status}"
        time.sleep(max(min(pause := pause * 2, deadline - time.monotonic()), 0))
    raise http.Unreachable(f"no cosignature from {name}; try again later: {failure}")


def _request(ledger: Ledger, old: int, name: str) -> Consistency:
    """The head is read anew each time, since another process may have had a later one cosigned."""
    head = ledger.head()
    if old > head.size:
        cause = f"{name} says that it cosigned {old:,} entries, and the ledger has {head.size:,}"
        raise Fault("ERR_WITNESS_ROLLBACK", f"{cause}: it may have been rolled back or forked")
    with ledger.transaction() as transaction:
        hashes = merkle.prove_consistency(old, head.size, transaction.view.nodes) if old else []
    return Consistency(old, hashes, head)


def _keep(
    ledger: Ledger, head: Checkpoint, reply: bytes, witness: PublicKey, name: str
) -> Checkpoint:
    try:
        cosigned = with_cosignature(head, reply, witness)
    except Fault as fault:
        raise Fault(fault.code, f"{name}: {fault}") from None
    ledger.keep(cosigned.note)
    return cosigned


def _refusal(status: int, own: str) -> str | None:
    """Why asking again cannot help. None for a status that the protocol leaves open."""
    return {
        400: "it finds the request malformed, or the old size beyond the head's",
        403: f"it does not trust the ledger's key, which may have been rotated; give it {own}",
        404: f"it does not know this ledger, or the URL is wrong; give it {own}",
        409: "it holds another size, but does not say which",
    }.get(status)
