"""One step from an object that JSON lacks towards what it has. The objects' own code may run."""

import dataclasses
import threading
from collections import deque
from collections.abc import Iterator, Mapping, MappingView, Set
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from itertools import islice
from pathlib import PurePath
from types import MemberDescriptorType, SimpleNamespace
from typing import Any
from urllib.parse import ParseResult, SplitResult
from uuid import UUID

_COOKIE_JARS = {"Cookies", "CookieJar", "RequestsCookieJar", "SimpleCookie"}

_busy = threading.local()


@dataclasses.dataclass(slots=True)
class Secret:
    """Marks a value that is to be redacted as a whole."""

    value: object


def simplify(value: Any, most: int) -> Any:
    """A dict, list, bytes or scalar that stands for `value`, with at most `most` members."""
    kind = type(value)
    unreadable = f"<{kind.__name__}>"
    # An object's own code may call a traced function with that object, and so without end.
    if getattr(_busy, "now", False):
        return unreadable
    _busy.now = True
    try:
        return _simpler(value, kind, most)
    except Exception:
        return unreadable
    finally:
        _busy.now = False


def attributes(value: object) -> list[tuple[str, object]]:
    """What an object holds, in its `__dict__` or its slots, read without running its code."""
    held: list[tuple[str, object]] = []
    with suppress(Exception):
        held += list(object.__getattribute__(value, "__dict__").items())
    for kind in type(value).__mro__:
        for name, slot in list(vars(kind).items()) if "__slots__" in vars(kind) else ():
            if type(slot) is MemberDescriptorType:
                with suppress(AttributeError):  # it is not set
                    held.append((name, slot.__get__(value)))
    return [(name, item) for name, item in held if type(name) is str]


def _simpler(value: Any, kind: type, most: int) -> Any:
    if hasattr(kind, "get_secret_value"):  # pydantic's SecretStr and its like
        return Secret(value.get_secret_value())
    if kind.__name__ in _COOKIE_JARS:  # whose cookies have names of any kind
        return Secret(dict(value.items()) if hasattr(kind, "items") else [c.value for c in value])
    if isinstance(value, ParseResult | SplitResult):  # apart, its pieces are no URL to the rules
        return value.geturl()
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int):
        return int(value)
    if isinstance(value, float):
        return float(value)
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value[: 2 * most])
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal | UUID | PurePath | timedelta):
        return str(value)
    if isinstance(value, BaseExceptionGroup):  # its own message only counts them
        return {"type": kind.__name__, "message": value.message, "exceptions": value.exceptions}
    if isinstance(value, BaseException):
        return {"type": kind.__name__, "message": _message(value)}
    if isinstance(value, Iterator):
        return f"<{kind.__name__}>"
    if dataclasses.is_dataclass(kind):
        fields = {field.name: field for field in dataclasses.fields(kind)}
        return _as_shown({name: getattr(value, name, None) for name in fields}, fields)
    if hasattr(kind, "__pydantic_fields__"):
        return _as_shown(
            vars(value) | (getattr(value, "__pydantic_extra__", None) or {}),
            kind.__pydantic_fields__,
        )
    if kind is SimpleNamespace:
        return dict(vars(value))
    if isinstance(value, tuple) and hasattr(kind, "_fields"):
        return dict(zip(kind._fields, value, strict=True))
    if isinstance(value, Mapping):
        return dict(islice(value.items(), most))
    if isinstance(value, set | frozenset):
        return _in_order(list(islice(value, most)))
    if isinstance(value, list | tuple | deque | Set | MappingView):
        return list(islice(value, most))  # type: ignore[arg-type]
    return str.__str__(repr(value))


def _in_order(members: list[Any]) -> list[Any]:
    """So that equal sets give equal evidence in every process."""
    kinds = set(map(type, members))
    return sorted(members, key=None if kinds <= {int, float} or kinds == {str} else repr)


def _as_shown(values: dict[str, Any], fields: Mapping[str, Any]) -> dict[str, Any]:
    """Text in a field declared with `repr=False` is what its author keeps out of logs."""
    for name, field in fields.items():
        if not field.repr and isinstance(values.get(name), str | bytes):
            values[name] = Secret(values[name])
    return values


def _message(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return "<unreadable>"
