"""Finding content by its digest in the files that `verify --evidence` takes."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from hjs import sealed
from jep.canonical import parse
from jep.errors import Fault
from jep.files import MAX_FILE_BYTES
from jepkit.review.item import members
from jepkit.traces.evidence import Piece


class Found(NamedTuple):
    value: Any
    caveats: list[str]

    @classmethod
    def of_line(cls, line: bytes) -> "Found":
        """A sealed item in clear."""
        with suppress(Fault):
            if "value" in (item := members(parse(line))):
                return cls(item["value"], [name for name in sealed.CAVEATS if item.get(name)])
        return cls.of_bytes(line)

    @classmethod
    def of_bytes(cls, data: bytes) -> "Found":
        text = data.decode(errors="replace")
        caveats = ["inexact"] * (text.encode() != data)
        return cls(text, caveats + ["truncated"] * (len(data) >= MAX_FILE_BYTES))


def look_up(pieces: Iterable[Piece], wanted: Collection[str]) -> dict[str, Found | None]:
    """None stands for content that is labelled with a wanted digest, and has another."""
    found: dict[str, Found | None] = {}
    for piece in pieces:
        if piece.label in wanted and piece.label not in piece.digests:
            found[str(piece.label)] = None
        for name in filter(wanted.__contains__, piece.digests):
            found.setdefault(name, _content(piece, name))
    return found


def _content(piece: Piece, name: str) -> Found:
    if piece.data is None or (name != piece.digests[0] and piece.value is not None):
        return Found(piece.value, [])
    return Found.of_line(piece.data) if piece.sealed else Found.of_bytes(piece.data)
