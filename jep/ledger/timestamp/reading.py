"""Reading ASN.1 that anyone may have written."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from asn1crypto import parser

from jep.errors import Fault

SEQUENCE, SET = 16, 17
_MAX_TEXT = 200

# asn1crypto fills in each class's tables on first use, unguarded, so threads take turns.
ASN1_LOCK = threading.RLock()


def invalid(message: str) -> Fault:
    return Fault("ERR_TIMESTAMP_INVALID", message)


@contextmanager
def parsing(what: str) -> Iterator[None]:
    """Report damage as a Fault: asn1crypto parses lazily, and fails with any kind of exception."""
    try:
        with ASN1_LOCK:
            yield
    except Fault:
        raise
    except Exception as error:
        raise invalid(f"{what} is damaged or not in the expected ASN.1 form") from error


def as_received(value: Any, tag: int = SEQUENCE) -> bytes:
    """The signed bytes of a value whose members have not been read yet.

    `dump()` will not do: it re-encodes, and so re-sorts, whatever has a length ending in 0x80.
    """
    return bytes(parser.emit(0, 1, tag, value.contents))


def moment(value: Any) -> datetime:
    time = value.native
    if not isinstance(time, datetime) or time.tzinfo is None:
        raise ValueError("a time needs a zone and a year after 0")
    return time.astimezone(UTC)


def printable(text: str) -> str:
    """A stranger's text, made safe for one line of a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[:_MAX_TEXT])
