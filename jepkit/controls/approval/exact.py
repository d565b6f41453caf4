"""An encoding in which two values have the same bytes only if their types and parts agree.

Each value is its type's name and its parts, every piece with its length before it. The order of a
set, and of a plain dict, is left out.
"""

import dataclasses
import hmac
import struct
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from hjs.capture import MAX_DEPTH
from jep.canonical import canonicalize, digest

_SPELLED_OUT = (type(None), bool, str, Decimal, UUID, date, timedelta)


class Inexact(TypeError):
    """A value has no exact encoding. The message names a type, never a value."""


class Unshown:
    """Values that are bound, and of which a view or evidence has only the names."""

    __slots__ = ("values",)

    def __init__(self, values: dict[str, object]) -> None:
        self.values = values

    def __repr__(self) -> str:
        return ", ".join(sorted(self.values))


def encode(value: object, depth: int = 0) -> bytes:
    """Raises `Inexact`."""
    if depth > MAX_DEPTH:
        raise Inexact("a value that holds itself, or is nested too deeply")
    kind = type(value)
    name = f"{kind.__module__}.{kind.__qualname__}".replace("__mp_main__", "__main__")
    return _joined([name.encode(), *_parts(value, depth + 1)])


def is_exact(value: object) -> bool:
    try:
        return bool(encode(value))
    except Inexact:
        return False


def binding(key: bytes, nonce: str, name: str, value: object) -> str:
    """What stands for one argument of one request, and confirms no guess without `key`."""
    return hmac.digest(key, _joined(map(encode, (nonce, name, value))), "sha256").hex()


def digest_of(bindings: Iterable[str]) -> str:
    return digest(canonicalize(sorted(bindings)))


def _parts(value: Any, depth: int) -> list[bytes]:
    def each(items: Iterable[object]) -> list[bytes]:
        return [encode(item, depth) for item in items]

    kind = type(value)
    if kind in _SPELLED_OUT or isinstance(value, PurePath):
        return [str(value).encode(errors="surrogatepass")]
    if kind is int:
        return [b"%x" % value]
    if kind is float:
        return [struct.pack(">d", value)]
    if kind is bytes or kind is bytearray:
        return [bytes(value)]
    if kind is datetime or kind is time:  # two zones may agree now, and differ a day later
        return each([value.isoformat(), value.fold, getattr(value.tzinfo, "key", None)])
    if kind in (list, tuple, deque) or (isinstance(value, tuple) and hasattr(kind, "_fields")):
        return each(value)
    if kind is set or kind is frozenset:
        return sorted(each(value))
    if kind in (dict, defaultdict, Counter, OrderedDict):
        members = [_joined(each(member)) for member in value.items()]
        return members if kind is OrderedDict else sorted(members)
    if kind is Unshown:
        return each([value.values])
    if isinstance(value, Enum):
        return each([value.name, value.value])
    if hasattr(kind, "get_secret_value"):
        return each([value.get_secret_value()])
    if dataclasses.is_dataclass(kind):
        names = [field.name for field in dataclasses.fields(kind)]
        fields = {name: getattr(value, name) for name in names if hasattr(value, name)}
        return each([getattr(value, "__dict__", {}) | fields])
    if hasattr(kind, "__pydantic_fields__"):
        return each([vars(value), value.__pydantic_extra__, value.__pydantic_private__])
    raise Inexact(f"a value of type {kind.__name__}")


def _joined(parts: Iterable[bytes]) -> bytes:
    return b"".join(b"%d:%b" % (len(part), part) for part in parts)
