"""Finding content by its digest in the files that `verify --evidence` takes."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from hashlib import file_digest
from pathlib import Path
from typing import Any, NamedTuple

from hjs import output_digest, sealed
from jep.canonical import canonicalize, digest, parse
from jep.errors import Fault, JepError
from jep.files import MAX_FILE_BYTES, StrPath, lines, read_bytes, read_text
from jep.ledger.export import EVIDENCE
from jepkit.review.item import members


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
        return cls(text, [] if text.encode() == data else ["inexact"])


def look_up(paths: Iterable[StrPath], wanted: Collection[str]) -> dict[str, Found | None]:
    """None stands for content that is labelled with a wanted digest, and has another."""
    found: dict[str, Found | None] = {}
    for path in map(Path, paths):
        try:
            for file in sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]:
                found.update(_in_file(file, wanted))
        except OSError as error:
            raise JepError(f"cannot read {path}: {error.strerror}") from None
    return found


def in_lines(clear: Iterable[bytes], wanted: Collection[str]) -> Iterator[tuple[str, Found]]:
    return ((name, Found.of_line(line)) for line in clear if (name := digest(line)) in wanted)


def _in_file(path: Path, wanted: Collection[str]) -> Iterator[tuple[str, Found | None]]:
    with path.open("rb") as file:
        if path.name == EVIDENCE:
            yield from in_lines((line for _, line in lines(file, MAX_FILE_BYTES)), wanted)
            return
        if (name := "sha256:" + file_digest(file, "sha256").hexdigest()) in wanted:
            yield name, Found.of_bytes(read_bytes(path))
    if path.suffix != ".json":
        return
    try:
        document = parse(read_text(path))
    except JepError:
        return
    if (name := digest(canonicalize(document))) in wanted:
        yield name, Found(document, [])
    for label, value in members(document).items():
        if label in wanted:
            matches = label in (output_digest(value), digest(canonicalize(value)))
            yield label, Found(value, []) if matches else None
