"""Opening a trace that may be compressed, or a pipe."""

import gzip
import io
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from jep.errors import JepError
from jep.files import GZIP, StrPath, standard_input

MAX_EXPANSION = 100
"""Signatures do not compress, so real traces expand about tenfold."""

_FREE_EXPANSION = 4 << 20
_BUFFER = 1 << 16


@contextmanager
def opened(path: StrPath) -> Iterator[io.BufferedReader]:
    with ExitStack() as stack:
        file = standard_input() if path == "-" else stack.enter_context(Path(path).open("rb"))
        magic = file.read(2)
        source = _Resumed(magic, file)
        yield io.BufferedReader(_Unpacked(source, path) if magic == GZIP else source, _BUFFER)


def resumed(start: bytes, rest: io.BufferedReader) -> io.BufferedReader:
    """A stream with what was already read put back, since a pipe cannot seek."""
    return io.BufferedReader(_Resumed(start, rest), _BUFFER)


class _Resumed(io.RawIOBase):
    def __init__(self, start: bytes, rest: io.BufferedReader) -> None:
        self._start, self._rest = io.BytesIO(start), rest
        self.consumed = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        # Unlike `readinto1`, this hands over what is buffered before it meets any damage.
        data = self._start.read(len(buffer)) or self._rest.read1(len(buffer))
        buffer[: len(data)] = data
        self.consumed += len(data)
        return len(data)


class _Unpacked(io.RawIOBase):
    def __init__(self, packed: _Resumed, path: StrPath) -> None:
        self._packed, self._path = packed, path
        self._file = gzip.GzipFile(fileobj=io.BufferedReader(packed))

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._file.tell() > _FREE_EXPANSION + MAX_EXPANSION * self._packed.consumed:
            raise JepError(
                f"{self._path} expands to over {MAX_EXPANSION} times its size, as a "
                "decompression bomb does; if you trust it, unpack it first"
            )
        return self._file.readinto1(buffer)
