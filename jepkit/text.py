"""Numbers, times and other people's text, fit to show."""

from datetime import UTC, datetime


def printable(value: object) -> str:
    """One line that cannot move the cursor, change colours or reverse what follows it."""
    text = str(value)
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def moment(seconds: float) -> str:
    """A claimed time in UTC, or the bare number if no calendar reaches it."""
    try:
        return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S} UTC"
    except (OverflowError, OSError, ValueError):
        return f"{seconds} s after 1970"
