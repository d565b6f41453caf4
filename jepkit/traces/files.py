"""Cutting a file into records: JSON Lines as a stream, and any other JSON whole."""

import gzip
import io
import json
import re
import sys
import zlib
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, cast

import jac
from jep.canonical import MAX_DEPTH, decode
from jep.errors import Fault, JepError
from jep.files import StrPath, lines
from jep.profile import Canonical

MAX_LINE_BYTES = 8 << 20
"""Above the limit of an event, to leave room for a wrapper and for escaped text."""
MAX_DOCUMENT_BYTES = 256 << 20

Record = tuple[int, bytes | Fault]
"""The number of a line or item, and its JSON or why it has none. Number 0 is the whole file."""

_SPACE = re.compile(r"[ \t\r\n\ufeff]*")
_FRAGMENT = re.compile(rb'"chain-fragment"|"event_count"')


def records(path: StrPath, canonical: Canonical = "rfc8785") -> Iterator[Record]:
    """Raises `JepError` if the file is missing, unreadable or empty. `-` is standard input."""
    number = 0
    try:
        with _open(path) as file:
            start = _first_lines(file)
            if start.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
                raise JepError(f"{path} is UTF-16 text; save it as UTF-8")
            if _is_document(start):
                found = _document(path, start + file.read(MAX_DOCUMENT_BYTES), canonical)
            else:
                found = _lines(io.BufferedReader(_Resumed(start, file), 1 << 16))
            for record in found:
                number = record[0] or number
                yield record
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        yield number + 1, _unreadable(f"the compressed file breaks off here: {error}")
        return
    except OSError as error:
        raise JepError(f"cannot read {path}: {error.strerror}") from None
    if not number:
        raise JepError(f"{path} is empty: it holds no event")


@contextmanager
def _open(path: StrPath) -> Iterator[io.BufferedIOBase]:
    with ExitStack() as stack:
        file: Any = sys.stdin.buffer if path == "-" else stack.enter_context(Path(path).open("rb"))
        yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file


class _Resumed(io.RawIOBase):
    """A stream with what was already read put back, since a pipe cannot seek."""

    def __init__(self, start: bytes, rest: io.BufferedIOBase) -> None:
        self._start, self._rest = io.BytesIO(start), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._start.readinto(buffer) or self._rest.readinto1(buffer)


def _first_lines(file: io.BufferedIOBase) -> bytes:
    """As far as the second line that is not blank."""
    start, filled = bytearray(), 0
    while filled < 2 and len(start) <= MAX_LINE_BYTES and (line := file.readline(MAX_LINE_BYTES)):
        start += line
        filled += bool(line.removeprefix(BOM_UTF8).strip())
    return bytes(start)


def _is_document(start: bytes) -> bool:
    first, _, second = (
        part.strip() for part in start.removeprefix(BOM_UTF8).strip().partition(b"\n")
    )
    if not first.startswith(b"{"):
        return first.startswith(b"[")
    if _FRAGMENT.search(first):
        try:
            return _is_fragment(decode(first))
        except Fault:
            return not second
    # A damaged first line of JSON Lines is followed by another object, an indented one is not.
    return not first.endswith(b"}") and second.startswith((b'"', b","))


def _lines(file: IO[bytes]) -> Iterator[Record]:
    for number, line in lines(file, MAX_LINE_BYTES):
        too_long = len(line) > MAX_LINE_BYTES
        yield number, _unreadable("the line is far over the limit of 1 MiB") if too_long else line


def _document(path: StrPath, data: bytes, canonical: Canonical) -> Iterator[Record]:
    if len(data) > MAX_DOCUMENT_BYTES:
        raise JepError(f"{path} is one JSON document of over 256 MiB; write one event a line")
    number = 0
    try:
        for value, text in _values(data.decode(errors="surrogateescape")):
            items = [text.encode(errors="surrogateescape")]
            if _is_fragment(value):
                fragment = decode(items[0])
                for fault in jac.check_fragment(fragment, canonical, need_hash=False).errors:
                    yield 0, fault
                events = fragment.get("events")
                items = [json.dumps(e).encode() for e in events] if type(events) is list else []
            for item in items:
                yield (number := number + 1), item
    except RecursionError:
        yield number + 1, _unreadable(f"nested deeper than the limit of {MAX_DEPTH} levels")
    except ValueError as error:
        yield number + 1, error if isinstance(error, Fault) else _unreadable(f"not JSON: {error}")


def _values(text: str) -> Iterator[tuple[Any, str]]:
    """Each value of a sequence, arrays opened. This only finds their ends: it judges nothing."""
    scanner, in_array = json.JSONDecoder(), False

    def skip(at: int) -> int:
        return cast("re.Match[str]", _SPACE.match(text, at)).end()

    at = skip(0)
    while at < len(text) or in_array:
        if not in_array and text[at] == "[":
            at = skip(at + 1)
            in_array = not text.startswith("]", at)
            at = at if in_array else skip(at + 1)
            continue
        value, end = scanner.raw_decode(text, at)
        yield value, text[at:end]
        at = skip(end)
        if in_array:
            if not text.startswith((",", "]"), at):
                raise json.JSONDecodeError("expected , or ]", text, at)
            in_array, at = text[at] == ",", skip(at + 1)


def _is_fragment(value: Any) -> bool:
    return isinstance(value, dict) and "jac" in value and "jep" not in value


def _unreadable(cause: str) -> Fault:
    return Fault("ERR_INVALID_JSON", cause)
