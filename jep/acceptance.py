"""Acceptance: an Event Identity takes effect at most once in a domain (Core §9).

    def pay(event, transaction):
        transaction.execute("INSERT INTO payments VALUES (?)", [event.fields["what"]["cents"]])

    with SqliteState("shop.db", "payments", create=True) as state:
        accept(data, keys, state, pay).outcome

`decide` holds the rules and does no I/O. A `State` holds what was accepted.
"""

import inspect
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Literal, Protocol, TypeVar

from jep.acceptance_state import SqliteState
from jep.canonical import Json, digest
from jep.errors import Fault, JepError
from jep.event import Event
from jep.keys import Keys
from jep.profile import CORE, Profile
from jep.result import Result
from jep.validation import Handler, Resolver, validate

__all__ = ["Acceptance", "Outcome", "SqliteState", "State", "Transaction", "accept", "decide"]

Outcome = Literal["accepted", "already_accepted", "rejected", "indeterminate"]

_EXPIRED = "ERR_EVENT_EXPIRED"


class Transaction(Protocol):
    def stored(self, identity: tuple[str, str]) -> str | None:
        """The digest of the Signing Payload that was accepted under `identity`, if any."""

    def record(self, identity: tuple[str, str], payload_digest: str) -> None: ...


T_co = TypeVar("T_co", bound=Transaction, covariant=True)


class State(Protocol[T_co]):
    """One acceptance domain. Every failure of the store is raised as a `JepError`."""

    def transaction(self) -> AbstractContextManager[T_co]:
        """Shuts out other writers. Commits durably at the end, or undoes all on an exception."""


class Acceptance(Result):
    """A result in acceptance mode. Truthy only for the one delivery that took effect."""

    __slots__ = ("_retry",)

    def __init__(self, result: Result, retry: bool = False) -> None:
        self.profile, self.event, self.key = result.profile, result.event, result.key
        self.checks, self.errors = result.checks.copy(), result.errors.copy()
        self._retry = retry

    @property
    def outcome(self) -> Outcome:
        if self.errors:
            return "rejected" if self.status == "invalid" else "indeterminate"
        return "already_accepted" if self._retry else "accepted"

    def to_dict(self) -> Json:
        acceptance = {"outcome": self.outcome, "effect_applied": bool(self)}
        return super().to_dict() | {"mode": "acceptance", "acceptance": acceptance}

    def __bool__(self) -> bool:
        return self.outcome == "accepted"

    def __repr__(self) -> str:
        return f"Acceptance({', '.join([self.outcome, *(error.code for error in self.errors)])})"


def decide(result: Result, stored: str | None, now: float | None = None) -> Acceptance:
    """The outcome for a validated event, given the payload digest stored for its identity.

    On "accepted", the caller must record `digest(event.payload)` and apply the effect in the very
    transaction in which it read `stored` (Core §9.4).
    """
    event, key = result.event, result.key
    if event is None or key is None:
        return Acceptance(result)
    if stored == digest(event.payload):
        # Freshness guards the effect, and a retry has none. Told "rejected", a sender would think
        # that nothing had happened, and act again under a new identity (Core §9.2).
        return _without_expiry(Acceptance(result, retry=True), "not_applicable")
    acceptance = Acceptance(result)
    if stored is not None:
        cause = f"{event.identity!r:.400} was already accepted with other content"
        acceptance.fail("event_identity", Fault("ERR_EVENT_ID_CONFLICT", cause))
    now = time.time() if now is None else now
    if result.profile.binding != "none" and not key.is_alive(now):
        # `when` is the signer's own word, so a key must be alive now to cause a new effect.
        cause = f"the key {key.kid!r} is not valid now, at {int(now)}"
        acceptance.fail("actor_binding", Fault("ERR_KEY_NOT_VALID_AT_EVENT_TIME", cause))
    return acceptance


def accept(
    data: bytes | str | Event,
    keys: Keys,
    state: State[T_co],
    effect: Callable[[Event, T_co], object] | None = None,
    *,
    profile: Profile = CORE,
    extensions: Mapping[str, Handler] | None = None,
    resolve: Resolver | None = None,
    now: float | None = None,
) -> Acceptance:
    """Validate an event and, if it is new, record it and run `effect` in one transaction.

    Only what `effect` writes through that transaction is atomic. If it raises, nothing is kept,
    the exception passes on, and the event may be delivered again. So may an event whose outcome is
    "indeterminate". The options are those of `jep.validate`.
    """
    result = validate(data, keys, profile=profile, extensions=extensions, resolve=resolve, now=now)
    event = result.event
    if event is None or any(error.code != _EXPIRED for error in result.errors):
        return Acceptance(result)  # Core §15.4: such an event never reaches the state
    in_effect = False
    try:
        with state.transaction() as transaction:
            if acceptance := decide(result, transaction.stored(event.identity), now):
                transaction.record(event.identity, digest(event.payload))
                in_effect = True
                if effect is not None:
                    _require_finished(effect(event, transaction))
                in_effect = False
    except JepError as error:
        if in_effect:
            raise
        # Core §23.3. Without the state, an old event cannot be told from a late retry either.
        acceptance = _without_expiry(Acceptance(result), "indeterminate")
        fault = Fault("ERR_ACCEPTANCE_STATE_UNAVAILABLE", str(error), True)
        acceptance.fail("event_identity", fault)
    return acceptance


def _without_expiry(acceptance: Acceptance, freshness: str) -> Acceptance:
    remaining = [error for error in acceptance.errors if error.code != _EXPIRED]
    if remaining != acceptance.errors:
        acceptance.errors, acceptance.checks["freshness"] = remaining, freshness
    return acceptance


def _require_finished(returned: object) -> None:
    """An async function that is merely called does nothing, and must not use the event up."""
    if inspect.iscoroutine(returned):
        returned.close()
        raise JepError("an effect must be an ordinary function, not an async one")
