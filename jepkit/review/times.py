"""Moments as people write them in a filter."""

import time
from datetime import UTC, datetime

from jep.errors import JepError
from jepkit import duration


def moment_of(text: str) -> float:
    """Unix seconds of an ISO 8601 date or time, in UTC unless it has an offset, or of "2h" ago."""
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        try:
            return time.time() - duration.seconds(text)
        except ValueError:
            raise JepError(
                f"{text!r:.80} is no time: give a date such as 2026-05-01 or 2026-05-01T09:30+02:00"
                ", or how long ago, such as 2h or 7d"
            ) from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
