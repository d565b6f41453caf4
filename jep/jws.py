"""The baseline signature class: a detached compact JWS with Ed25519 (Conformance §4.5)."""

from functools import lru_cache
from typing import Any

from jep import base64url
from jep.canonical import canonicalize, parse
from jep.errors import Fault, JepError
from jep.keys import PublicKey
from jep.shape import is_text
from jep.signer import Signer, SigningKey

BASELINE = "JEP-Baseline-Ed25519-JWS-JCS-0.7"

_SHORT_HEADER = 1024  # longer ones are not cached, so that input cannot fill memory


def sign(payload: bytes, signer: Signer) -> str:
    header = _header_for(signer.kid)
    message = header + b"." + base64url.encode(payload)
    signature = signer.sign(message)
    ours = type(signer) is SigningKey
    if not (
        ours or PublicKey.from_jwk(signer.public_jwk(), signer.kid).verifies(message, signature)
    ):
        raise JepError(f"the signer {signer.kid!r} made a signature that its own key refuses")
    return (header + b".." + base64url.encode(signature)).decode()


def split(sig: Any, payload: bytes) -> tuple[str, bytes, bytes]:
    """The `kid`, the signed bytes and the signature. Raises `Fault`."""
    if not isinstance(sig, str):
        raise _malformed("sig must be a string")
    header, dots, signature = sig.partition("..")
    if not dots or "." in signature:
        raise _malformed("sig must be a detached JWS, header..signature")
    kid = _remembered_kid_of(header) if len(header) <= _SHORT_HEADER else _kid_of(header)
    try:
        raw = base64url.decode(signature)
    except ValueError:
        raise _malformed("the signature is not canonical, unpadded base64url") from None
    return kid, header.encode() + b"." + base64url.encode(payload), raw


@lru_cache(maxsize=1024)
def _header_for(kid: str) -> bytes:
    if not is_text(kid):
        raise JepError("a signer needs a non-empty kid")
    return base64url.encode(canonicalize({"alg": "Ed25519", "kid": kid}))


def _kid_of(encoded: str) -> str:
    try:
        header = parse(base64url.decode(encoded))
    except ValueError as error:
        raise _malformed(f"the protected header is unreadable: {error}") from None
    if not isinstance(header, dict):
        raise _malformed("the protected header must be an object")
    if header.get("alg") != "Ed25519":
        raise Fault(
            "ERR_UNSUPPORTED_SIGNATURE_ALG", f"alg must be Ed25519, not {header.get('alg')!r:.40}"
        )
    if not is_text(kid := header.get("kid")):
        raise _malformed("the protected header names no kid")
    if "crit" in header or header.get("b64", True) is not True:
        raise _malformed("the protected header uses crit or b64, which are not supported")
    return kid


_remembered_kid_of = lru_cache(maxsize=4096)(_kid_of)


def _malformed(message: str) -> Fault:
    return Fault("ERR_SIGNATURE_CONTAINER_INVALID", message)
