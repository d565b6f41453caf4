"""At most so many starts of a tool in any window of time, counted in the ledger."""

import re
import time
from dataclasses import dataclass
from typing import Self

from jep.canonical import Json, canonicalize, decode, digest
from jep.errors import Fault, JepError
from jep.ledger import Transaction, index
from jepkit.controls.refusal import record_refusal
from jepkit.duration import seconds, spelled
from jepkit.recorder.span import Span

_UNITS = {"second": "s", "minute": "m", "hour": "h", "day": "d", "week": "w"}


class RateLimited(JepError):
    """The call did not run. One may start again in `retry_after` seconds."""

    def __init__(self, message: str, retry_after: float) -> None:
        super().__init__(message, retry_after)
        self.retry_after = retry_after

    def __str__(self) -> str:
        return str(self.args[0])


@dataclass(frozen=True)
class RateLimit:
    """A hook for `before=`. Each start carries the count forward, so a call reads two others."""

    limit: int
    per_ms: int

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read "10/hour", "10/h" or "3/90s". Raises ValueError."""
        if match := re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*(\S.*?)\s*", str(text)):
            window = _UNITS.get(match[2], match[2])
            limit = cls(int(match[1]), round(1000 * seconds("1" * window.isalpha() + window)))
            if limit.limit and limit.per_ms:
                return limit
        raise ValueError('rate_limit is a count for a length of time, such as "10/hour" or "3/90s"')

    def __call__(self, call: Span) -> None:
        call.admit_if(lambda transaction: self._count(call, transaction))

    def _count(self, call: Span, transaction: Transaction) -> None:
        view, now = transaction.view, time.time_ns() // 1_000_000
        tool = [call.scribe.origin, call.who, call.what["action"]]
        topic = "rate:" + digest(canonicalize(tool))[-32:]
        terms = index.label("topic", topic), index.label("status", "started")
        latest = next(view.find(*terms, reverse=True), None)
        state = _rate(latest[1]) if latest else {"counted": 0, "from": transaction.size + 1}
        counted, first = state["counted"], state["from"]
        oldest = view.find(*terms, first=first)
        while counted >= self.limit:
            position, data = next(oldest)
            if (wait := _rate(data)["at_ms"] + self.per_ms - now) > 0:
                cause = f"it may start {self.limit} times in {spelled(self.per_ms / 1000)}"
                record_refusal(call, "rate-limit", Fault("ERR_RATE_LIMITED", cause))
                raise RateLimited(f"{tool[2]} of {call.who} did not run: {cause}", wait / 1000)
            counted, first = counted - 1, position + 1
        rate = {"limit": self.limit, "per_ms": self.per_ms, "at_ms": now}
        rate |= {"counted": counted + 1, "from": first}
        call.what = call.what | {"topic": topic, "rate": rate}


def _rate(entry: bytes) -> Json:
    rate: Json = decode(entry)["what"]["rate"]
    return rate
