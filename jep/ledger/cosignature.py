"""A witness's signature on a checkpoint: C2SP tlog-cosignature, `cosignature/v1`."""

from collections.abc import Iterable

from jep.errors import Fault
from jep.keys import PublicKey
from jep.ledger.checkpoint import Checkpoint, key_id, parse_vkey, signature_line, vkey
from jep.signer import SigningKey

_TYPE = b"\x04"


def witness_key(text: str) -> PublicKey:
    """From a vkey. A witness's name is its key's `kid`."""
    return parse_vkey(text, _TYPE)


def witness_vkey(witness: PublicKey) -> str:
    return vkey(witness.kid, witness.raw, _TYPE)


def cosign(head: Checkpoint, key: SigningKey, time: int) -> bytes:
    """One signature line."""
    signature = key.sign(_message(head, time))
    return signature_line(key.kid, _id(key.public) + time.to_bytes(8) + signature)


def cosigned_at(head: Checkpoint, witness: PublicKey) -> int | None:
    """The time that the witness signed, or None if it has no line. Raises `Fault` for a bad one."""
    times = []
    for blob in head.signatures_of(witness.kid, _id(witness)):
        time = int.from_bytes(blob[:8])
        if not (0 < time < 1 << 63 and witness.verifies(_message(head, time), blob[8:])):
            message = f"the cosignature of {witness.kid} on {head.size:,} entries does not verify"
            raise Fault("ERR_COSIGNATURE_INVALID", message)
        times.append(time)
    return max(times, default=None)


def with_cosignature(head: Checkpoint, reply: bytes, witness: PublicKey) -> Checkpoint:
    """`head` with the witness's line out of `reply`. Raises `Fault` unless that verifies."""
    try:
        offered = Checkpoint.parse(head.text + b"\n" + reply)
    except Fault:
        raise Fault("ERR_COSIGNATURE_INVALID", "its answer is not signature lines") from None
    if offered.text != head.text or cosigned_at(offered, witness) is None:
        raise Fault("ERR_COSIGNATURE_INVALID", "its answer has no line of the key that you gave")
    blob = _id(witness) + offered.signatures_of(witness.kid, _id(witness))[0]
    return Checkpoint.parse(head.note + signature_line(witness.kid, blob))


def merged(copies: Iterable[Checkpoint]) -> Checkpoint:
    """One note from copies of one head, with each signer's last line."""
    lines: dict[tuple[str, bytes], bytes] = {}
    for copy in copies:
        lines |= {(name, blob[:4]): signature_line(name, blob) for name, blob in copy.signatures}
    return Checkpoint.parse(copy.text + b"\n" + b"".join(lines.values()))


def _id(witness: PublicKey) -> bytes:
    return key_id(witness.kid, _TYPE, witness.raw)


def _message(head: Checkpoint, time: int) -> bytes:
    return b"cosignature/v1\ntime %d\n%b" % (time, head.text)
