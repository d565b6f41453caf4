"""Finding an event's key among thousands: those that a ledger registered, and an auditor's."""

from bisect import bisect_left
from dataclasses import dataclass, replace

from jep.canonical import Json
from jep.errors import Fault
from jep.keys import Keys, PublicKey
from jep.ledger.statements import ORIGIN_PREFIX
from jep.profile import Profile


@dataclass(frozen=True, slots=True)
class Tenure:
    """A key in force after position `start`. `lineage`: it, and the keys that handed over to it."""

    key: PublicKey
    start: int
    lineage: frozenset[bytes]


def owners(key: PublicKey) -> list[str]:
    """Every actor for which `key.belongs_to` is true, the likeliest first."""
    prefixes = [key.kid[:at] for at, character in enumerate(key.kid) if character == "#"]
    return [*(key.actors or ()), *reversed(prefixes)]


def names_a_ledger(key: PublicKey) -> bool:
    return any(owner.startswith(ORIGIN_PREFIX) for owner in owners(key))


class Candidates(Keys):
    """Registered keys, offered in the order in which they most likely signed at `position`.

    A producer that makes a key for each run puts thousands under one `kid`.
    """

    def __init__(self) -> None:
        super().__init__()
        self.position = 0
        self.last_used: dict[str, PublicKey] = {}
        self._enrolled: dict[str, tuple[list[int], list[PublicKey]]] = {}
        self._known: set[PublicKey] = set()

    def enrol(self, key: PublicKey, position: int) -> None:
        if key not in self._known:
            self._known.add(key)
            starts, keys = self._enrolled.setdefault(key.kid, ([], []))
            starts.append(position)
            keys.append(key)

    def under(self, kid: str) -> list[PublicKey]:
        return self._enrolled[kid][1] if kid in self._enrolled else []

    def resolve(self, kid: str) -> list[PublicKey]:
        if kid not in self._enrolled:
            raise Fault("ERR_KEY_UNRESOLVED", f"the ledger registers no key {kid!r:.200}", True)
        starts, keys = self._enrolled[kid]
        if len(keys) == 1:
            return keys
        before = bisect_left(starts, self.position)
        return [self.last_used.get(kid, keys[before - 1]), *keys[:before][::-1], *keys[before:]]


class Pins:
    """Actors' keys that the auditor holds: they outrank whatever the ledger registered."""

    def __init__(self, keys: Keys, origin: str) -> None:
        self._by_owner: dict[str, dict[bytes, list[PublicKey]]] = {}
        self._by_kid: dict[str, dict[bytes, list[PublicKey]]] = {}
        for key in keys:
            if not key.belongs_to(origin):
                self._by_kid.setdefault(key.kid, {})[key.raw] = [key]
                for owner in owners(key):
                    self._by_owner.setdefault(owner, {}).setdefault(key.raw, []).append(key)

    def of(self, who: str, kid: str) -> dict[bytes, list[PublicKey]] | None:
        """What the auditor holds for this signer, if anything."""
        return self._by_owner.get(who) or self._by_kid.get(kid)

    def check(self, event: Json, tenure: Tenure, profile: Profile) -> bool:
        """Whether a pinned key shows that the signer is `who`. Raises `Fault`."""
        who, kid = event["who"], tenure.key.kid
        if not (pins := self.of(who, kid)):
            return False
        matching = [key for raw in tenure.lineage for key in pins.get(raw, ())]
        if not matching:
            cause = f"{kid!r} is neither a key that you hold for {who!r} nor a successor of one"
            raise Fault("ERR_KEY_NOT_BOUND_TO_ACTOR", cause)
        # A predecessor's lifetime ends with it, but its revocation taints what it signed, unless
        # the auditor holds the successor too.
        judged = pins.get(tenure.key.raw) or [replace(key, nbf=None, exp=None) for key in matching]
        return all([profile.check_binding(event, key) for key in judged])  # noqa: C419
