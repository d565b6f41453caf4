"""The outcome of validation, with each check reported apart (Core §15, §16)."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from jep.canonical import Json
from jep.errors import Fault
from jep.event import Event
from jep.jws import BASELINE
from jep.keys import PublicKey
from jep.profile import Profile

Status = Literal["valid", "invalid", "indeterminate"]

CHECKS = (
    "syntax",
    "cryptographic",
    "event_identity",
    "reference_integrity",
    "extension_processing",
    "actor_binding",
    "freshness",
    "audience",
    "chain_integrity",
    "policy",
)
_NOTHING_CHECKED = dict.fromkeys(CHECKS, "not_checked")


class Diagnostic(NamedTuple):
    code: str
    check: str
    message: str
    indeterminate: bool


def status_of(indeterminate: Iterable[bool]) -> Status:
    """Core §15.2, given for each fault whether it is merely indeterminate."""
    kinds = set(indeterminate)
    return "invalid" if False in kinds else "indeterminate" if kinds else "valid"


class Result:
    """Falsy unless valid.

    `event` is set once the syntax has passed, and `key` once the signature has.
    """

    __slots__ = ("checks", "errors", "event", "key", "profile")

    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self.checks = _NOTHING_CHECKED.copy()
        self.errors: list[Diagnostic] = []
        self.event: Event | None = None
        self.key: PublicKey | None = None

    def fail(self, check: str, fault: Fault) -> None:
        self.errors.append(Diagnostic(fault.code, check, fault.message, fault.indeterminate))
        if self.checks[check] != "fail":
            self.checks[check] = "indeterminate" if fault.indeterminate else "fail"

    @property
    def status(self) -> Status:
        return status_of(error.indeterminate for error in self.errors) if self.errors else "valid"

    def to_dict(self) -> Json:
        event, current = self.event, self.profile.core == "0.7"
        identity = dict(zip(("who", "id"), event.identity, strict=True)) if event else None
        return {
            "status": self.status,
            "mode": "archival",
            "profile": self.profile.name,
            **({"conformance_class": BASELINE} if current else {}),
            "event_identity": identity if current else None,
            "event_hash": event.hash if event and "sig" in event.fields else None,
            "checks": dict(self.checks),
            "warnings": [],
            "errors": [
                {"code": error.code, "check": error.check, "message": error.message}
                for error in self.errors
            ],
        }

    def __bool__(self) -> bool:
        return not self.errors

    def __repr__(self) -> str:
        return f"Result({', '.join([self.status, *(error.code for error in self.errors)])})"
