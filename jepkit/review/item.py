"""One position of a target: what stands there, and whether to believe it."""

from functools import cached_property
from typing import Any

import jac
from jac.chain import EVENT
from jac.edges import Link
from jep.canonical import Json, canonicalize, decode, digest
from jep.errors import Fault
from jep.result import Status, status_of
from jepkit.review.judges import Judge


class Item:
    """Nothing here raises, whatever `data` is. It is verified when its verdict is first needed."""

    def __init__(self, position: int, data: bytes, judge: Judge) -> None:
        self.position, self.data, self._judge = position, data, judge

    @cached_property
    def faults(self) -> list[Fault]:
        return self._judge.check(self.position, self.data)

    @cached_property
    def verdict(self) -> Status:
        return status_of(fault.indeterminate for fault in (*self.faults, *self._judge.doubts))

    @property
    def bad(self) -> bool:
        """An invalid event is shown, but never counted or followed."""
        return self.verdict == "invalid"

    @property
    def suspect(self) -> bool:
        """Whether it is bad for having been edited. In a ledger, this costs no signature check."""
        return self._judge.suspects(self.position, self.data)

    @cached_property
    def fields(self) -> Json:
        """Empty if the entry is no JSON object. Unless the event is good, any shape may follow."""
        try:
            return members(decode(self.data))
        except Fault:
            return {}

    @property
    def event(self) -> Json | None:
        """`fields`, if they can be written as JSON again."""
        try:
            canonicalize(self.fields)
        except Fault:
            return None
        return self.fields or None

    @cached_property
    def what(self) -> Json:
        return members(self.fields.get("what"))

    @cached_property
    def hash(self) -> str:
        return digest(self.data)

    @cached_property
    def identity(self) -> tuple[str | None, str | None]:
        fields = self.fields
        return text(fields.get("who")), text(fields.get("id") or fields.get("nonce"))

    @cached_property
    def links(self) -> list[Link]:
        """What it claims to depend on. A link that only gives the order of writing is left out."""
        try:
            return [link for link in jac.links(self.fields) if not link.order_only]
        except (AttributeError, TypeError, LookupError):
            return []  # the shape is wrong, which `faults` says

    def answers(self, link: Link) -> bool:
        """Whether this is the event that a link names and pins."""
        named = link.identity in (None, self.identity) and link.digest in (None, self.hash)
        return named and link.kind == EVENT


def members(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def text(value: Any) -> str | None:
    return value if isinstance(value, str) else None
