"""Small files as people save them, and files that must be whole, private and never replaced."""

import io
import os
import sys
import tempfile
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, cast

from jep.errors import JepError

StrPath = str | os.PathLike[str]

MAX_FILE_BYTES = 64 << 20
GZIP = b"\x1f\x8b"


def read_bytes(path: StrPath) -> bytes:
    try:
        with Path(path).open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise JepError(f"cannot read {path}: {error.strerror}") from None
    return _within_limit(data, path)


def read_input(path: StrPath) -> bytes:
    """A file as someone brings it: `-` is standard input, and gzip is unpacked."""
    data = standard_input().read(MAX_FILE_BYTES + 1) if str(path) == "-" else read_bytes(path)
    if data.startswith(GZIP):
        import gzip

        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_FILE_BYTES + 1)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise JepError(f"{path} is compressed and damaged: {error}") from None
    return _within_limit(data, path)


def standard_input() -> io.BufferedReader:
    if sys.stdin is None:
        raise JepError("standard input is closed")
    return cast("io.BufferedReader", sys.stdin.buffer)


def _within_limit(data: bytes, path: StrPath) -> bytes:
    if len(data) > MAX_FILE_BYTES:
        raise JepError(f"{path} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    return data


def read_text(path: StrPath) -> str:
    """UTF-8 text without its BOM, with line ends as LF."""
    try:
        return read_input(path).decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        raise JepError(f"{path} is not UTF-8 text (byte {error.start}); save it as UTF-8") from None


def lines(file: IO[bytes], limit: int) -> Iterator[tuple[int, bytes]]:
    """Each line that is not blank, with its number, and without a BOM or white space around it.

    Only LF ends a line: JSON may hold U+2028. A line over `limit` is cut to one byte more.
    """
    for number, line in enumerate(iter(partial(file.readline, limit + 1), b""), 1):
        if len(line) > limit:
            rest = line
            while rest and not rest.endswith(b"\n"):
                rest = file.readline(limit)
            yield number, line
        elif line := line.removeprefix(BOM_UTF8).strip():
            yield number, line


def create_private(path: StrPath, data: bytes) -> None:
    """Create `path` with mode 0600, durably and all at once. Raises `FileExistsError`."""
    folder = Path(path).parent
    descriptor, draft = tempfile.mkstemp(dir=folder, prefix=".draft-")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        os.link(draft, path)  # unlike a rename, a link never replaces
    finally:
        Path(draft).unlink()
    sync(folder)


def sync(path: Path) -> None:
    """Flush a file or folder to disk, if it exists and this system lets us open it to do so."""
    with suppress(FileNotFoundError, PermissionError):
        descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
