"""Private keys: the `Signer` protocol, a key held in memory, and its files."""

import os
from pathlib import Path
from typing import Protocol, Self
from urllib.parse import quote, unquote

from nacl.bindings import crypto_sign, crypto_sign_seed_keypair

from jep import base64url
from jep.canonical import Json, canonicalize, parse
from jep.errors import JepError
from jep.files import StrPath, create_private, read_text
from jep.keys import PublicKey, key_bytes
from jep.shape import is_text

_FORMAT = 1


class Signer(Protocol):
    """Anything that makes Ed25519 signatures, such as a hardware module or a key service."""

    @property
    def kid(self) -> str: ...

    def public_jwk(self) -> Json: ...

    def sign(self, message: bytes) -> bytes: ...


class SigningKey:
    def __init__(self, seed: bytes, kid: str) -> None:
        if len(seed) != 32:
            raise JepError(f"an Ed25519 seed has 32 bytes, not {len(seed)}")
        if not is_text(kid):
            raise JepError("a kid must be non-empty text")
        raw, self._secret = crypto_sign_seed_keypair(seed)
        self.kid = kid
        self.public = PublicKey(kid, raw)

    @classmethod
    def generate(cls, kid: str) -> Self:
        return cls(os.urandom(32), kid)

    @classmethod
    def load(cls, path: StrPath, kid: str | None = None) -> Self:
        """Read a private JWK or PKCS#8 PEM. `kid` is needed if the file does not state one."""
        text = read_text(path).strip()
        try:
            seed, stated = _from_jwk(parse(text)) if text.startswith("{") else _from_pem(text)
            if stated.get("jepkit_format", _FORMAT) not in (_FORMAT, str(_FORMAT)):
                raise JepError("a later jepkit wrote this key file; upgrade to read it")
            if not (kid := kid or stated.get("kid")):
                raise JepError("the file states no kid, so give one")
            key = cls(seed, kid)
            if "x" in stated and key_bytes(stated, "x") != key.public.raw:
                raise JepError("the public part x does not belong to the private part d")
        except JepError as error:
            raise JepError(f"{path}: {error}") from None
        return key

    def save(self, path: StrPath) -> None:
        """Write a new file with mode 0600: PKCS#8 if it is named *.pem, otherwise a JWK."""
        seed = self._secret[:32]
        if Path(path).suffix.lower() == ".pem":
            # RFC 7468 §5.2 allows text before the block, and PKCS#8 has no place for a kid.
            kid = quote(self.kid, safe=":#/@")
            data = f"kid: {kid}\njepkit_format: {_FORMAT}\n".encode() + _to_pem(seed)
        else:
            private = {"d": base64url.encode(seed).decode(), "jepkit_format": _FORMAT}
            data = canonicalize(self.public_jwk() | private) + b"\n"
        try:
            create_private(path, data)
        except FileExistsError:
            raise JepError(f"{path} exists, and a key file is never overwritten") from None
        except OSError as error:
            raise JepError(f"cannot write {path}: {error.strerror}") from None

    def public_jwk(self) -> Json:
        return self.public.jwk()

    def sign(self, message: bytes) -> bytes:
        return crypto_sign(message, self._secret)[:64]

    def __repr__(self) -> str:
        return f"SigningKey(kid={self.kid!r})"


def _from_jwk(jwk: Json) -> tuple[bytes, Json]:
    if (jwk.get("kty"), jwk.get("crv")) != ("OKP", "Ed25519") or "d" not in jwk:
        raise JepError("not a private Ed25519 JWK (kty OKP, crv Ed25519, with d)")
    return key_bytes(jwk, "d"), jwk


# cryptography takes longer to import than all of Core, so only PEM files pay for it.


def _from_pem(text: str) -> tuple[bytes, Json]:
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    lines = [line.strip() for line in text.split("\n") if line.strip()]
    try:
        key = load_pem_private_key("\n".join(lines).encode(), password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise JepError("neither a private JWK nor an unencrypted PKCS#8 PEM key") from None
    if not isinstance(key, Ed25519PrivateKey):
        raise JepError("not an Ed25519 key")
    # Only whole lines before the block: in a file folded into one line, the kid would run on
    # through the private key, and every signature would publish it.
    preamble = text.partition("-----BEGIN ")[0].split("\n")[:-1]
    labels = (line.strip().partition(": ") for line in preamble)
    return key.private_bytes_raw(), {name: unquote(value) for name, _, value in labels if value}


def _to_pem(seed: bytes) -> bytes:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

    key = Ed25519PrivateKey.from_private_bytes(seed)
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
