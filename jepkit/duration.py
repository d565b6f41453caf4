"""Lengths of time as people write them."""

import re
from datetime import timedelta

Duration = str | float | timedelta

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400, "y": 365 * 86400}
_PART = re.compile(r"([0-9]+(?:\.[0-9]+)?) *([smhdwy]) *")
_LONGEST = 1000 * _UNITS["y"]


def seconds(duration: Duration) -> float:
    """The seconds in "10m", "30d" or "1h30m", in a timedelta, or in a number of seconds.

    Raises ValueError for anything else, and beyond the range from zero to 1000 years.
    """
    total = -1.0
    if isinstance(duration, timedelta):
        total = duration.total_seconds()
    elif isinstance(duration, str):
        if re.fullmatch(f"(?:{_PART.pattern})+", duration.strip()):
            total = sum(float(count) * _UNITS[unit] for count, unit in _PART.findall(duration))
    elif isinstance(duration, int | float) and not isinstance(duration, bool):
        total = duration
    if not 0 <= total <= _LONGEST:
        raise ValueError(
            "a duration is a number and a unit (s, m, h, d, w or y), such as 10m or 30d,"
            " of at most 1000 years"
        )
    return total


def spelled(total: float) -> str:
    """A number of seconds in its two largest units, such as "2h5m"."""
    parts, rest = list[str](), round(total)
    for unit in "dhms":
        count, rest = divmod(rest, _UNITS[unit])
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return "".join(parts[:2]) or "0s"
