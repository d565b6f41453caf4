"""Proofs as text: a C2SP tlog-proof, and the consistency proof that a C2SP tlog-witness takes."""

import re
from dataclasses import dataclass
from itertools import takewhile
from typing import Self

import pybase64

from jep.errors import Fault
from jep.ledger import merkle
from jep.ledger.checkpoint import NUMBER, Checkpoint, decode_base64, tidy

_HEADER = "c2sp.org/tlog-proof@v1"
_HASH = "[A-Za-z0-9+/]{43}="
_HASHES = rf"(?P<hashes>(?:{_HASH}\n){{0,63}})\n"
_INCLUSION = re.compile(
    rf"{re.escape(_HEADER)}\n(?:extra [A-Za-z0-9+/=]*\n)?index ({NUMBER})\n{_HASHES}".encode()
)
_CONSISTENCY = re.compile(rf"old ({NUMBER})\n{_HASHES}".encode())
_BEFORE_THE_HEAD = re.compile(rf"{re.escape(_HEADER)}|(extra|index|old) \S*|{_HASH}")


@dataclass(frozen=True, slots=True)
class Inclusion:
    """That an entry stands at `index`, from 0, under `head`. No signature is checked here."""

    index: int
    hashes: list[bytes]
    head: Checkpoint

    @classmethod
    def parse(cls, data: bytes) -> Self:
        return cls(*_parse(_INCLUSION, data, f"{_HEADER}, an index"))

    def encode(self) -> bytes:
        return _encode(f"{_HEADER}\nindex {self.index}", self.hashes, self.head)

    def covers(self, entry: bytes) -> bool:
        leaf, head = merkle.leaf_hash(entry), self.head
        return merkle.check_inclusion(leaf, self.index, head.size, self.hashes, head.root)


@dataclass(frozen=True, slots=True)
class Consistency:
    """That the tree under `head` begins with one of `old` entries."""

    old: int
    hashes: list[bytes]
    head: Checkpoint

    @classmethod
    def parse(cls, data: bytes) -> Self:
        return cls(*_parse(_CONSISTENCY, data, "the old size"))

    def encode(self) -> bytes:
        return _encode(f"old {self.old}", self.hashes, self.head)

    def starts_from(self, old_root: bytes) -> bool:
        head = self.head
        if self.old == 0:  # every tree begins with the empty one
            return not self.hashes and (head.size > 0 or head.root == merkle.EMPTY_ROOT)
        return merkle.check_consistency(self.old, head.size, self.hashes, old_root, head.root)


def tidy_proof(kept: bytes) -> bytes:
    """A proof as it was written, from a copy whose white space an editor may have changed."""
    text = kept.decode("utf-8-sig", "replace")
    lines = [line for raw in text.split("\n") if (line := raw.strip())]
    own = list(takewhile(_BEFORE_THE_HEAD.fullmatch, lines))
    return "\n".join([*own, "", ""]).encode() + tidy("\n".join(lines[len(own) :]))


def _parse(
    form: re.Pattern[bytes], data: bytes, opening: str
) -> tuple[int, list[bytes], Checkpoint]:
    try:
        if not (match := form.match(data)):
            raise ValueError(f"expected {opening}, up to 63 hashes and an empty line")
        hashes = [decode_base64(line) for line in match["hashes"].decode().split()]
    except ValueError as error:
        raise Fault("ERR_PROOF_INVALID", f"not a proof: {error}") from None
    return int(match[1]), hashes, Checkpoint.parse(data[match.end() :])


def _encode(opening: str, hashes: list[bytes], head: Checkpoint) -> bytes:
    return b"\n".join([opening.encode(), *map(pybase64.b64encode, hashes), b"", head.note])
