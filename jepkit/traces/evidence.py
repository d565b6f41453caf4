"""Evidence as people bring it: `{digest: text}` as JSON, an export's lines, any file, folders.

Compressed JSON is unpacked. Any other archive is taken as it is.
"""

import re
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from gzip import BadGzipFile
from hashlib import file_digest, sha256
from io import BufferedReader
from pathlib import Path
from typing import Any, NamedTuple

import hjs
from jep.canonical import canonicalize, digest, is_digest, parse
from jep.errors import Fault, JepError
from jep.files import MAX_FILE_BYTES, StrPath, lines
from jep.ledger.export import EVIDENCE
from jepkit.traces.streams import opened

_NAMED_BY_DIGEST = re.compile(r"(?:sha256[-_:])?([0-9a-f]{64})")
_BY_DIGEST = re.compile(rb'\{\s*"sha256:[0-9a-f]{64}"\s*:')
_SALTED = re.compile(rb'\W*\{"salt":"[0-9a-f]{32}",')


class Piece(NamedTuple):
    place: str
    digests: tuple[str, ...]
    """Any of them may be signed. The first is of `data`, if there is any."""
    data: bytes | None = None
    """As it was written, up to `MAX_FILE_BYTES`."""
    value: Any = None
    """What it says, if it is JSON and not `sealed`."""
    sealed: bool = False
    """It is one sealed item, in clear."""
    label: str | None = None
    """The digest under which it came, rightly or not."""
    unreadable: str = ""
    """Why it is of no use, unless an event signs these very bytes."""


def pieces(paths: Iterable[StrPath], enclosed: Iterable[bytes] = ()) -> Iterator[Piece]:
    """`enclosed` are the sealed items of a bundle. Raises `JepError` for what cannot be read."""
    for number, line in enumerate(enclosed, 1):
        yield _sealed(f"item {number} of the enclosed evidence", line)
    for path in map(Path, paths):
        try:
            for file in _files_in(path) if path.is_dir() else [path]:
                yield from _read(file)
        except OSError as error:
            raise JepError(f"cannot read {error.filename or path}: {error.strerror}") from None


def _files_in(folder: Path) -> list[Path]:
    """Without the hidden ones, such as .DS_Store and .git, which nobody put there as evidence."""
    files = [
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file() and not any(part[0] == "." for part in path.relative_to(folder).parts)
    ]
    if not files:
        raise JepError(f"{folder} is empty: it holds no evidence")
    return files


def _read(path: Path) -> Iterator[Piece]:
    packed = path.name.endswith((".json.gz", ".jsonl.gz"))
    name = path.with_suffix("") if packed else path
    with _unpacked(path) if packed else path.open("rb") as file:
        if name.name == EVIDENCE or (name.suffix == ".jsonl" and _SALTED.match(file.peek())):
            for number, line in lines(file, MAX_FILE_BYTES):
                yield _sealed(f"line {number} of {path}", line)
            return
        data = file.read(MAX_FILE_BYTES)
        digests = ["sha256:" + file_digest(file, lambda: sha256(data)).hexdigest()]
    named = _NAMED_BY_DIGEST.fullmatch(name.stem)
    document, cause = None, ""
    try:
        document = parse(data.removeprefix(BOM_UTF8))
        digests.append(digest(canonicalize(document)))
    except Fault as fault:
        malformed = _BY_DIGEST.search(data[:4096].replace(b"\0", b""))
        cause = f"it must be JSON in UTF-8: {fault}" if malformed else "it is empty" * (not data)
    if not named and isinstance(document, dict) and document and all(map(is_digest, document)):
        for label, value in document.items():
            forms = hjs.output_digest(value), digest(canonicalize(value))
            yield Piece(f"{label:.80} in {path}", forms, value=value, label=label)
        return
    if packed:  # an event may cite the archive itself
        with path.open("rb") as file:
            digests.append("sha256:" + file_digest(file, "sha256").hexdigest())
    label = f"sha256:{named[1]}" if named else None
    yield Piece(str(path), tuple(digests), data, document, label=label, unreadable=cause)


def _sealed(place: str, line: bytes) -> Piece:
    return Piece(place, (digest(line),), line, sealed=True)


@contextmanager
def _unpacked(path: Path) -> Iterator[BufferedReader]:
    try:
        with opened(path) as file:
            yield file
    except (EOFError, zlib.error, BadGzipFile) as error:
        raise JepError(f"{path} is compressed and damaged: {error}") from None
