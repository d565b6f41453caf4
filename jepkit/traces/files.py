"""Cutting a file into records: JSON Lines as a stream, and any other JSON whole."""

import gzip
import io
import json
import re
import zlib
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from typing import Any, Literal, cast

import jac
from jep.canonical import MAX_DEPTH, decode
from jep.errors import Fault, JepError
from jep.files import StrPath, lines
from jep.ledger.sqlite_store import MAGIC
from jep.profile import Canonical
from jepkit.traces.openings import proof_in
from jepkit.traces.streams import opened, resumed

MAX_LINE_BYTES = 8 << 20
"""Above the limit of an event, to leave room for a wrapper and for escaped text."""
MAX_DOCUMENT_BYTES = 256 << 20
MAX_STRAYS = 1000
"""A file is given up after so many records that do not even look like an event."""

Record = tuple[int, bytes | Fault]
"""The number of a line or item, and its JSON or why it has none. Number 0 is the whole file."""

_SHORTEST_EVENT = len('{"verb":"J","who":"a","what":{"a":1}}')
_SPACE = re.compile(r"[ \t\r\n\ufeff]*")
_ARRAY = re.compile(rb"\[\s*(?:[{\[\]]|\Z)")
_BARE_RETURN = re.compile(rb"\}[ \t]*\r\s*\{")
_FRAGMENT = re.compile(rb'"chain-fragment"|"event_count"')


def records(path: StrPath, canonical: Canonical = "rfc8785") -> Iterator[Record]:
    """Raises `JepError` if the file is missing, unreadable or empty. `-` is standard input."""
    return iter(TraceFile(path, canonical))


class TraceFile:
    """Iterates as `records` does, and learns meanwhile what kind of file it is."""

    def __init__(self, path: StrPath, canonical: Canonical = "rfc8785") -> None:
        self.name = "standard input" if path == "-" else str(path)
        self.unit: Literal["line", "item"] = "line"
        """What the records' numbers count."""
        self.fragments = self.unhashed_fragments = 0
        self._path, self._canonical = path, canonical

    def __iter__(self) -> Iterator[Record]:
        last, strays = None, 0
        try:
            with opened(self._path) as file:
                for number, data in self._cut(file):
                    last = number or last or 0
                    if isinstance(data, Fault) or len(data) < _SHORTEST_EVENT or data[:1] != b"{":
                        strays += 1
                    if strays > MAX_STRAYS:
                        cause = f"after {MAX_STRAYS:,} {self.unit}s that are no events"
                        yield number, _unreadable(f"{cause}, the rest of the file was not read")
                        return
                    yield number, data
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            yield (last or 0) + 1, _unreadable(f"the compressed file is damaged here: {error}")
            return
        except OSError as error:
            raise JepError(f"cannot read {self.name}: {error.strerror}") from None
        if last is None:
            raise JepError(f"{self.name} is empty: it holds no event")

    def _cut(self, file: io.BufferedReader) -> Iterator[Record]:
        start = _first_lines(file)
        if start.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
            raise JepError(f"{self.name} is UTF-16 text; save it as UTF-8")
        if kind := "database" if start.startswith(MAGIC) else proof_in(start):
            raise JepError(f"{self.name} is a {kind}, and a file of events is needed here")
        if not _is_document(start):
            return _lines(resumed(start, file))
        self.unit = "item"
        if len(data := start + file.read(MAX_DOCUMENT_BYTES)) > MAX_DOCUMENT_BYTES:
            raise JepError(f"{self.name} is one JSON text of over 256 MiB; write one event a line")
        return self._items(data.decode(errors="surrogateescape"))

    def _items(self, document: str) -> Iterator[Record]:
        number = 0
        try:
            for value, text in _values(document):
                items = [text.encode(errors="surrogateescape")]
                if _is_fragment(value):
                    fragment = decode(items[0])
                    self.fragments += 1
                    self.unhashed_fragments += "fragment_hash" not in fragment
                    result = jac.check_fragment(fragment, self._canonical, need_hash=False)
                    yield from ((0, fault) for fault in result.errors)
                    events = fragment.get("events")
                    items = [json.dumps(e).encode() for e in events] if type(events) is list else []
                for item in items:
                    yield (number := number + 1), item
            return
        except RecursionError:
            fault = _unreadable(f"the value is nested deeper than the limit of {MAX_DEPTH} levels")
        except ValueError as error:
            fault = error if isinstance(error, Fault) else _unreadable(f"not valid JSON: {error}")
        yield number + 1, Fault(fault.code, f"{fault}; nothing after this was read")


def _first_lines(file: io.BufferedReader) -> bytes:
    """As far as the second line that is not blank."""
    start, filled = bytearray(), 0
    while filled < 2 and len(start) <= MAX_LINE_BYTES and (line := file.readline(MAX_LINE_BYTES)):
        start += line
        filled += bool(line.removeprefix(BOM_UTF8).strip())
    return bytes(start)


def _is_document(start: bytes) -> bool:
    start = start.removeprefix(BOM_UTF8).strip()
    if not start.startswith(b"{"):
        return _ARRAY.match(start) is not None
    first, _, second = (part.strip() for part in start.partition(b"\n"))
    # A damaged first line of JSON Lines is followed by another object, an indented one is not.
    if second.startswith((b'"', b",", b"}")) and not _is_json(first):
        return True
    if _BARE_RETURN.search(first):  # lines that end in CR alone
        return True
    if not _FRAGMENT.search(first):
        return False
    try:
        return _is_fragment(decode(first))
    except Fault:
        return not second or first.endswith(b"[")


def _is_json(line: bytes) -> bool:
    try:
        decode(line)
    except Fault:
        return False
    return True


def _lines(file: io.BufferedReader) -> Iterator[Record]:
    for number, line in lines(file, MAX_LINE_BYTES):
        too_long = len(line) > MAX_LINE_BYTES
        yield number, _unreadable("the line is far over the limit of 1 MiB") if too_long else line


def _values(text: str) -> Iterator[tuple[Any, str]]:
    """Each value of a sequence, arrays opened. This only finds their ends: it judges nothing."""
    scanner, in_array = json.JSONDecoder(parse_int=str), False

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
