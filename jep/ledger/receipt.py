"""COSE receipts (RFC 9942) of inclusion and of consistency, signed with Ed25519."""

from dataclasses import dataclass
from io import BytesIO
from typing import Any, Self

import cbor2

from jep.errors import Fault
from jep.keys import PublicKey
from jep.signer import Signer

INCLUSION, CONSISTENCY = -1, -2

_SIGN1 = 18
_ALG, _CRIT, _KID, _VDS, _VDP = 1, 2, 4, 395, 396
_EDDSA, _ED25519 = -8, -19  # RFC 9864 prefers the second, which scitt-cose refuses
_RFC9162_SHA256 = 1
_MAX_BYTES = 1 << 16


@dataclass(frozen=True, slots=True)
class Receipt:
    """Only the root and `kid` are signed: `kind`, `numbers` and `hashes` are the bearer's word."""

    kind: int
    numbers: tuple[int, int]
    """The tree's size and the leaf's index; or the old size and the new."""
    hashes: list[bytes]
    kid: str | None
    protected: bytes
    signature: bytes

    @classmethod
    def parse(cls, data: bytes) -> Self:
        try:
            if len(data) > _MAX_BYTES:
                raise ValueError("it is larger than 64 KiB")
            match _decode(data):
                case cbor2.CBORTag(
                    tag=18, value=[bytes(protected), {396: {**proofs}}, None, bytes(signature)]
                ):
                    kid = _read_protected(protected)
                    return cls(*_read_proof(list(proofs.items())), kid, protected, signature)
            raise ValueError("expected a tagged COSE_Sign1 with proofs and a detached payload")
        except (ValueError, cbor2.CBORError) as error:
            raise Fault("ERR_RECEIPT_INVALID", f"not a receipt: {error!s:.200}") from None

    def signed_by(self, key: PublicKey, root: bytes) -> bool:
        return key.verifies(_signed_bytes(self.protected, root), self.signature)


def sign(
    kind: int, numbers: tuple[int, int], hashes: list[bytes], root: bytes, key: Signer
) -> bytes:
    """RFC 9942 §5.2 and §5.3. The `kid` tells a verifier which ledger's keys to look for."""
    protected = cbor2.dumps({_ALG: _EDDSA, _KID: key.kid.encode(), _VDS: _RFC9162_SHA256})
    unprotected = {_VDP: {kind: [cbor2.dumps([*numbers, hashes])]}}
    signature = key.sign(_signed_bytes(protected, root))
    return cbor2.dumps(cbor2.CBORTag(_SIGN1, [protected, unprotected, None, signature]))


def _signed_bytes(protected: bytes, root: bytes) -> bytes:
    return cbor2.dumps(["Signature1", protected, b"", root])  # RFC 9052 §4.4


def _read_protected(protected: bytes) -> str | None:
    header = _decode(protected)
    if not isinstance(header, dict) or header.get(_ALG) not in (_EDDSA, _ED25519):
        raise ValueError("its algorithm is not Ed25519")
    if type(header.get(_VDS)) is not int or header[_VDS] != _RFC9162_SHA256:
        raise ValueError("its tree is not RFC9162_SHA256")
    if _CRIT in header:
        raise ValueError("it has critical header parameters")
    kid = header.get(_KID)
    return kid.decode(errors="replace") if isinstance(kid, bytes) else None


def _read_proof(proofs: list[tuple[object, object]]) -> tuple[int, tuple[int, int], list[bytes]]:
    match proofs:
        case [(int(kind), [bytes(proof)])] if kind in (INCLUSION, CONSISTENCY):
            match _decode(proof):
                case [first, second, [*hashes]] if all(
                    type(number) is int and 0 <= number < 1 << 64 for number in (first, second)
                ) and all(type(each) is bytes for each in hashes):
                    return kind, (first, second), hashes
    raise ValueError("expected exactly one proof, of two numbers and a list of hashes")


def _decode(data: bytes) -> Any:
    stream = BytesIO(data)
    value = cbor2.load(stream, allow_duplicate_keys=False)
    if stream.read(1):
        raise ValueError("bytes follow its end")
    return value
