"""One step from an object that JSON lacks towards what it has. The objects' own code may run."""

import dataclasses
import threading
from collections import deque
from collections.abc import Iterator, Mapping, MappingView, Set
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from itertools import islice
from pathlib import PurePath
from types import SimpleNamespace
from typing import Any
from uuid import UUID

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
    """What an object holds, read without running its code."""
    try:
        held = object.__getattribute__(value, "__dict__")
        return [(name, item) for name, item in list(held.items()) if type(name) is str]
    except Exception:
        return []


def _simpler(value: Any, kind: type, most: int) -> Any:
    if hasattr(kind, "get_secret_value"):  # pydantic's SecretStr and its like
        return Secret(value.get_secret_value())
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
    if isinstance(value, BaseException):
        return {"type": kind.__name__, "message": _message(value)}
    if isinstance(value, Iterator):
        return f"<{kind.__name__}>"
    if dataclasses.is_dataclass(kind):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(kind)}
    if hasattr(kind, "__pydantic_fields__") or kind is SimpleNamespace:
        return vars(value) | (getattr(value, "__pydantic_extra__", None) or {})
    if isinstance(value, tuple) and hasattr(kind, "_fields"):
        return dict(zip(kind._fields, value, strict=True))
    if isinstance(value, Mapping):
        return dict(islice(value.items(), most))
    if isinstance(value, list | tuple | deque | Set | MappingView):
        return list(islice(value, most))  # type: ignore[arg-type]
    return str.__str__(repr(value))


def _message(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return "<unreadable>"
