"""A decision: what it read, which model it asked, and what it did."""

import time
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any, Literal, get_args

import jep
from jep.canonical import Json
from jepkit.event_types import MODEL, READ
from jepkit.recorder.labels import one_of
from jepkit.recorder.record import Record
from jepkit.recorder.scope import Scope
from jepkit.recorder.scribe import Scribe
from jepkit.recorder.span import NOTHING, Call, Span

Role = Literal["source", "execution", "authority", "outcome"]  # what a document is evidence of
Moment = date | str | float  # a datetime too, ISO 8601 text, or Unix seconds


class Decision(Span):
    """What `with recorder.decision(...)` gives. Events inside depend on its earlier reads."""

    def __init__(self, scribe: Scribe, call: Call, scope: Scope, at: float | None = None) -> None:
        super().__init__(scribe, call, scope, at)
        self.decisions += (self,)

    def read(
        self,
        document: bytes | str,
        source: object = None,
        fetched_at: Moment | None = None,
        *,
        version: str | int | None = None,
        effective_at: Moment | None = None,
        role: Role = "source",
    ) -> Record:
        """Cite a document by the plain SHA-256 of its bytes; text is taken as UTF-8.

        Its source and its redacted content are evidence. `fetched_at`, when it was observed,
        defaults to now. `effective_at` is when what it says took effect.
        """
        if not isinstance(document, str | bytes | bytearray | memoryview):
            raise TypeError(f"a document is its bytes or its text, not a {type(document).__name__}")
        data = document.encode(errors="surrogatepass") if isinstance(document, str) else document
        digest = jep.digest(data)
        facts: Json = {"fetched_at": _seconds(time.time() if fetched_at is None else fetched_at)}
        if version is not None:
            facts["version"] = str(version)
        if effective_at is not None:
            facts["effective_at"] = _seconds(effective_at)
        if one_of("role", role, get_args(Role)) != "source":
            facts["role"] = role
        content: bytes | str = bytes(data)
        with suppress(UnicodeDecodeError):
            content = str(data, "utf-8")
        step = self.step(READ, "read", "read_only")
        if source is not None:
            step.attach({"source": source})
        step.attach({"content": content})
        step.describe(facts)
        self.opened()
        with self.scribe.journal.ordering:
            step.depends_on(*self.reads())  # another thread may have read meanwhile
            self.last_read = read = step.emit({"document": digest, "topic": digest})
        self.scribe.journal.settle(self.batches)
        return read

    def asked(
        self,
        model: str,
        *,
        tier: str | None = None,
        input_tokens: int | None = None,
        output_tokens: int | None = None,
        cost: float | Decimal | str | None = None,
        prompt: object = NOTHING,
        response: object = NOTHING,
        store_prompt: bool = False,
        what: Json | None = None,
    ) -> Record:
        """Record a model call that was made, with the usage and cost that its provider reported.

        Only a salted digest of `prompt` is kept, unless `store_prompt` is true.
        """
        step = self.step(MODEL, "ask", "external_call")
        if prompt is not NOTHING:
            labels = self.labels if store_prompt else {"capture": "digest"}
            step.keep("input", step.capture(prompt), labels)
        if response is not NOTHING:
            step.attach({"output": response})
        reported = {
            "model": model,
            "tier": tier,
            "input_tokens": _number(input_tokens),
            "output_tokens": _number(output_tokens),
            "cost": _number(cost),
        }
        step.describe({name: value for name, value in reported.items() if value is not None})
        step.describe(what or {})
        return self.add(step)

    def did(self, outcome: object) -> None:
        """Set what was decided. It is the evidence named `output` on the decision's end."""
        self.output(outcome)

    # For controls: make a step, give it evidence and members, then add it.

    def add(self, step: Span, redacted: Json | None = None) -> Record:
        record = step.emit(redacted or {})
        self.scribe.journal.settle(self.batches)
        return record

    def step(self, type: str, action: str, side_effect: str | None = None) -> Span:
        """Without a side effect it is a statement, and has no status as a call has."""
        what = {"type": type, "action": action, "actor_kind": self.what["actor_kind"]}
        if side_effect:
            what |= {"side_effect": side_effect, "status": "success"}
        return Span(self.scribe, Call(self.who, what, {}), Scope(self, (), self.labels, ()))


def _number(reported: Any) -> object:
    """Providers also report amounts as decimals and, in headers, as text."""
    with suppress(TypeError, ValueError, OverflowError):
        return float(reported) if type(reported) is not int else reported
    return reported


def _seconds(moment: Moment) -> int:
    """A day begins at midnight UTC. A time without a zone is local, as it is to Python."""
    try:
        if isinstance(moment, str):
            moment = (datetime if len(moment) > 10 else date).fromisoformat(moment)
        if isinstance(moment, datetime):
            return int(moment.timestamp())
        if isinstance(moment, date):
            return int(datetime(moment.year, moment.month, moment.day, tzinfo=UTC).timestamp())
        return int(moment)
    except (TypeError, ValueError, OverflowError):  # whose messages quote the value, unredacted
        raise ValueError("a time is a datetime, a date, ISO 8601 text or Unix seconds") from None
