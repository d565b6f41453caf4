"""A ledger's signed head: a C2SP tlog-checkpoint in a C2SP signed-note."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256
from typing import Self

import pybase64

from jep.errors import Fault, JepError
from jep.files import StrPath, read_text
from jep.keys import PublicKey
from jep.ledger.merkle import HASH_SIZE
from jep.signer import SigningKey

ED25519 = b"\x01"
NUMBER = "0|[1-9][0-9]{0,18}"

_MAX_BYTES = 1 << 16
_NAME = r"[^\s+\0-\x1f\ud800-\udfff]+"
_TEXT = re.compile(rf"([^\0-\x1f]+)\n({NUMBER})\n(\S+)\n(?:[^\0-\x1f]+\n)*")
_SIGNATURE = re.compile(rf"— ({_NAME}) (\S+)")


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """What a note says. Nothing is checked until `signed_by` is asked."""

    origin: str
    size: int
    root: bytes
    text: bytes
    signatures: tuple[tuple[str, bytes], ...]
    note: bytes

    @classmethod
    def parse(cls, note: bytes) -> Self:
        try:
            if len(note) > _MAX_BYTES:
                raise ValueError("it is larger than 64 KiB")
            text, _, lines = note.decode().rpartition("\n\n")
            if not (body := _TEXT.fullmatch(text + "\n")):
                raise ValueError("expected an origin, a size and a root, then an empty line")
            if len(root := decode_base64(body[3])) != HASH_SIZE:
                raise ValueError("the root is not 32 bytes")
            signatures = parse_signatures(lines)
        except ValueError as error:
            raise Fault("ERR_CHECKPOINT_INVALID", f"not a checkpoint: {error}") from None
        return cls(body[1], int(body[2]), root, body[0].encode(), signatures, note)

    @classmethod
    def load(cls, path: StrPath) -> Self:
        try:
            return cls.parse(tidy(read_text(path)))
        except Fault as fault:
            raise JepError(f"{path}: {fault}") from None

    def signed_by(self, key: PublicKey) -> bool:
        signatures = self.signatures_of(self.origin, key_id(self.origin, ED25519, key.raw))
        return bool(signatures) and all(key.verifies(self.text, each) for each in signatures)

    def signatures_of(self, name: str, id: bytes) -> list[bytes]:
        """The lines of one key. Those of unknown keys are skipped, as signed-note asks."""
        return [blob[4:] for signer, blob in self.signatures if (signer, blob[:4]) == (name, id)]


def sign(origin: str, size: int, root: bytes, key: SigningKey) -> bytes:
    text = b"%b\n%d\n%b\n" % (origin.encode(), size, pybase64.b64encode(root))
    blob = key_id(origin, ED25519, key.public.raw) + key.sign(text)
    return text + b"\n" + signature_line(origin, blob)


def tidy(kept: str) -> bytes:
    """A checkpoint as it was signed, from a copy whose white space an editor may have changed."""
    lines = [line for raw in kept.split("\n") if (line := raw.strip())]
    text = [line for line in lines if not line.startswith("— ")]
    signatures = [line for line in lines if line.startswith("— ")]
    return "\n".join([*text, "", *signatures, ""]).encode()


def signature_line(name: str, blob: bytes) -> bytes:
    return f"— {name} {pybase64.b64encode_as_string(blob)}\n".encode()


def parse_signatures(lines: str) -> tuple[tuple[str, bytes], ...]:
    """Each line's name, and its key id followed by its signature. Raises `ValueError`."""
    matches = [_SIGNATURE.fullmatch(line) for line in lines.split("\n")[:-1]]
    if not (lines.endswith("\n") and all(matches)):
        raise ValueError("expected signature lines: an em dash, a name and base64")
    return tuple((match[1], decode_base64(match[2])) for match in matches if match)


@lru_cache(maxsize=64)
def key_id(name: str, kind: bytes, raw: bytes) -> bytes:
    return sha256(name.encode() + b"\n" + kind + raw).digest()[:4]


def vkey(name: str, raw: bytes, kind: bytes = ED25519) -> str:
    """A public key as other transparency-log tools take it."""
    return f"{name}+{key_id(name, kind, raw).hex()}+{pybase64.b64encode_as_string(kind + raw)}"


def parse_vkey(text: str, kind: bytes = ED25519) -> PublicKey:
    """The key that a vkey spells, with its name as the `kid`."""
    with suppress(ValueError):
        name, _, encoded = (text := text.strip()).split("+", 2)  # base64 may hold a + too
        raw = decode_base64(encoded)[1:]
        if is_name(name) and len(raw) == 32 and vkey(name, raw, kind) == text:
            return PublicKey(name, raw)
    owner = "a ledger, as `jepkit keys --vkey`" if kind == ED25519 else "a witness, as it"
    # The text is not shown: a private key looks much the same.
    raise JepError(
        f"expected the verifier key of {owner} prints it: NAME+ID+KEY, of type {kind[0]}"
    )


def is_name(text: str) -> bool:
    return re.fullmatch(_NAME, text) is not None


def decode_base64(text: str) -> bytes:
    """Raises `ValueError` unless `text` is the one padded spelling of its bytes."""
    data = pybase64.b64decode(text, validate=True)
    if pybase64.b64encode_as_string(data) != text:
        raise ValueError("not canonical base64")
    return data
