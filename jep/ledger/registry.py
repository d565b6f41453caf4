"""Which keys and rules were in force at each position of a ledger. No I/O.

The registry is what the ledger says of itself. Whether to believe it is `trusted_by`'s question.
"""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from jep import base64url
from jep.canonical import Json, decode, encode
from jep.errors import Fault, JepError
from jep.event import Event, without_signature
from jep.keys import Keys, PublicKey
from jep.ledger import statements
from jep.ledger.checkpoint import Checkpoint
from jep.ledger.rules import STRICT, Rules
from jep.legacy import sorted_json
from jep.profile import Profile
from jep.result import Result
from jep.validation import Handler, validate_decoded


@dataclass(frozen=True, slots=True)
class Tenure:
    """A key in force after position `start`. `lineage`: it, and the keys that handed over to it."""

    key: PublicKey
    start: int
    lineage: frozenset[bytes]


class Import(NamedTuple):
    first: int
    last: int
    rules: Rules


class Registry:
    def __init__(self, origin: str) -> None:
        self.origin = origin
        self.succession: list[Tenure] = []
        self.imports: list[Import] = []
        self._tenures: dict[tuple[str, bytes], list[Tenure]] = {}
        self._retired: dict[bytes, tuple[int, str]] = {}
        self._erased: dict[int, bytearray] = {}
        self._candidates = Keys()
        self._own_suffix = b'"who":%b}' % encode(origin)
        self._profiles: dict[Rules, Profile] = {}

    def is_own(self, entry: bytes) -> bool:
        """Whether the ledger itself is the actor. In canonical form, `who` comes last."""
        return entry.endswith(self._own_suffix)

    def apply(self, position: int, entry: bytes) -> Json:
        """Take in the ledger's next own entry. Returns its `what`, or raises `Fault`."""
        fields = decode(entry)
        try:
            what = dict(fields["what"])
            first = what.get("type") == statements.GENESIS
            if first != (position == 1):
                raise JepError("a ledger opens with its genesis event, and has only one")
            signer = PublicKey.from_jwk(what["key"]) if first else self.ledger_key(position - 1)
            if not (result := validate_decoded(fields, Keys.of([signer]))):
                raise JepError(result.errors[0].message)
            if what.get("topic") == statements.REGISTRY:
                self._enact(position, what)
            elif what.get("type") == statements.ERASURE:
                self._erase(position, what["items"])
        except (JepError, LookupError, TypeError, ValueError, AttributeError) as error:
            cause = error if isinstance(error, JepError) else "it is malformed"
            raise Fault(
                "ERR_LEDGER_STATEMENT", f"the ledger's own event is void: {cause}"
            ) from None
        return what

    def ledger_key(self, size: int) -> PublicKey:
        """The key that signs the head of `size` entries, and the ledger's next own event."""
        for tenure in reversed(self.succession):
            if tenure.start <= size:
                return tenure.key
        raise Fault("ERR_LEDGER_STATEMENT", "the ledger's first event, with its key, is not sound")

    def check_head(self, head: Checkpoint) -> None:
        if head.origin != self.origin:
            raise Fault("ERR_CHECKPOINT_INVALID", f"it is of another ledger, {head.origin!r}")
        if not head.signed_by(self.ledger_key(head.size)):
            raise Fault("ERR_CHECKPOINT_INVALID", "the ledger's key did not sign it")

    def trusted_by(self, keys: Keys) -> None:
        """Raise `Fault` unless `keys` vouch for this ledger.

        One key of the succession is enough: each signs the next, and the last signs the head,
        which covers every entry.
        """
        trusted = {key.raw: key for key in keys if key.belongs_to(self.origin)}
        known = {tenure.key.raw for tenure in self.succession}
        if not trusted:
            cause = f"no trusted key for {self.origin}: give --keys the output of `jepkit keys`"
            raise Fault("ERR_KEY_UNRESOLVED", f"{cause}, obtained apart from this copy", True)
        if not any(raw in known for raw in trusted):
            raise Fault("ERR_LEDGER_KEY_MISMATCH", "the ledger is signed by other keys than yours")
        for raw, key in trusted.items():
            if raw not in known:
                cause = f"the trusted key {key.kid} never took over here"
                older = "this copy is older than that key, or was forged with a retired one"
                raise Fault("ERR_LEDGER_KEY_SUPERSEDED", f"{cause}: {older}", True)
        if all(key.revoked or key.revoked_at is not None for key in trusted.values()):
            raise Fault("ERR_KEY_REVOKED", "every key that you hold for this ledger is revoked")

    def rules_at(self, position: int) -> Rules:
        index = bisect_left(self.imports, position, key=lambda each: each.last)
        inside = index < len(self.imports) and self.imports[index].first <= position
        return self.imports[index].rules if inside else STRICT

    def validate(
        self,
        position: int,
        fields: Any,
        extensions: Mapping[str, Handler],
        pinned: "Pins",
        any_actor: bool = False,
    ) -> Result:
        """Validate a decoded entry under the keys and rules in force at its position."""
        rules = self.rules_at(position) if self.imports else STRICT
        if any_actor:
            rules = replace(rules, any_actor=True)
        if rules not in self._profiles:
            self._profiles[rules] = replace(rules.profile, binding="none")
        result = validate_decoded(fields, self._candidates, self._profiles[rules], extensions)
        if result.key:
            try:
                tenure = self._tenure_at(position, fields["who"], result.key)
                owned = rules.profile.check_binding(fields, tenure.key)
                if pinned.check(fields, tenure, rules.profile) or owned:
                    result.checks["actor_binding"] = "pass"
            except Fault as fault:
                result.fail("actor_binding", fault)
        return result

    def event(self, position: int, entry: bytes) -> Event:
        """An entry as an event, without validating it."""
        if self.rules_at(position).canonical == "rfc8785":
            return Event(entry)
        fields = decode(entry)
        return Event(entry, fields, sorted_json(without_signature(fields)))

    def current(self, key: PublicKey) -> PublicKey | None:
        """How `key` is registered now, if it is."""
        tenures = self._tenures.get((key.kid, key.raw))
        return tenures[-1].key if tenures else None

    def check_in_force(self, key: PublicKey, position: int) -> None:
        if (retired := self._retired.get(key.raw)) and retired[0] < position:
            end, how = retired
            code = "ERR_KEY_REVOKED" if how == "revoked" else "ERR_KEY_NOT_VALID_AT_EVENT_TIME"
            raise Fault(code, f"the key {key.kid!r} was {how} at position {end}")

    def is_retired(self, key: PublicKey) -> bool:
        return key.raw in self._retired

    def is_erased(self, position: int, slot: int) -> bool:
        """Known only where all of the ledger's own events were applied, as in `verify`."""
        bits = self._erased.get(slot, b"")
        return position >> 3 < len(bits) and bool(bits[position >> 3] >> (position & 7) & 1)

    def signers(self) -> Iterator[PublicKey]:
        """Every key that was ever registered, the ledger's own first."""
        yield from (tenure.key for tenure in self.succession)
        yield from (tenures[-1].key for tenures in self._tenures.values())

    def _tenure_at(self, position: int, who: str, key: PublicKey) -> Tenure:
        if who == self.origin:
            if self.ledger_key(max(position - 1, 1)).raw == key.raw:
                return Tenure(key, 0, frozenset())
            raise Fault("ERR_KEY_NOT_BOUND_TO_ACTOR", "only the ledger's key signs in its name")
        self.check_in_force(key, position)
        for tenure in reversed(self._tenures.get((key.kid, key.raw), ())):
            if tenure.start < position:
                return tenure
        raise Fault(
            "ERR_KEY_NOT_VALID_AT_EVENT_TIME", f"the key {key.kid!r} was not registered yet"
        )

    def _erase(self, now: int, items: list[list[int]]) -> None:
        for position, slot in items:
            if not 0 < position < min(now, 1 << 34):
                raise JepError("it erases the evidence of an event that does not precede it")
            bits = self._erased.setdefault(slot, bytearray())
            bits += bytes(max((position >> 3) + 1 - len(bits), 0))
            bits[position >> 3] |= 1 << (position & 7)

    def _enact(self, position: int, what: Json) -> None:
        kind = what["type"]
        if kind == statements.IMPORT:
            last = position + int(what["count"])
            if last <= position or (self.imports and self.imports[-1].last >= position):
                raise JepError("its range is empty or overlaps another")
            self.imports.append(Import(position + 1, last, Rules(**what["rules"])))
            return
        key = PublicKey.from_jwk(what["key"])
        if kind == statements.REVOCATION:
            self._retired.setdefault(key.raw, (position, "revoked"))
            return
        tenure = Tenure(key, position, frozenset([key.raw]))
        if kind in (statements.GENESIS, statements.SUCCESSION):
            if what.get("format", statements.FORMAT) != statements.FORMAT:
                raise JepError("a later jepkit wrote this ledger; upgrade to read it")
            self.succession.append(tenure)
        elif key.belongs_to(self.origin):
            raise JepError("an actor's key cannot bear the ledger's name")
        elif kind == statements.ROTATION:
            self._admit(replace(tenure, lineage=tenure.lineage | self._hand_over(position, what)))
        elif kind == statements.REGISTRATION:
            self._admit(
                self._tenures.get((key.kid, key.raw), [tenure])[-1], key=key, start=position
            )
        else:
            raise JepError(f"its type {kind!r:.80} is unknown; a later jepkit may read it")
        self._candidates.add(PublicKey(key.kid, key.raw))

    def _admit(self, tenure: Tenure, **changes: Any) -> None:
        self._tenures.setdefault((tenure.key.kid, tenure.key.raw), []).append(
            replace(tenure, **changes)
        )

    def _hand_over(self, position: int, what: Json) -> frozenset[bytes]:
        old = self._tenure_at(position, "", PublicKey.from_jwk(what["replaces"]))
        endorsed = statements.endorsed_bytes(self.origin, PublicKey.from_jwk(what["key"]))
        if not old.key.verifies(endorsed, base64url.decode(what["endorsement"])):
            raise JepError("the old key did not sign its successor")
        self._retired[old.key.raw] = (position, "rotated out")
        return old.lineage


class Pins:
    """Actors' keys that the auditor holds: they outrank whatever the ledger registered."""

    def __init__(self, keys: Keys, origin: str) -> None:
        self._keys = [key for key in keys if not key.belongs_to(origin)]
        self._of_signer: dict[tuple[str, str], list[PublicKey]] = {}

    def __len__(self) -> int:
        return len(self._keys)

    def check(self, event: Json, tenure: Tenure, profile: Profile) -> bool:
        """Whether a pinned key shows that the signer is `who`. Raises `Fault`."""
        if not self._keys:
            return False
        who, kid = signer = event["who"], tenure.key.kid
        if signer not in self._of_signer:
            owned = [key for key in self._keys if key.belongs_to(who)]
            self._of_signer[signer] = owned or [key for key in self._keys if key.kid == kid]
        if not (pins := self._of_signer[signer]):
            return False
        matching = [key for key in pins if key.raw in tenure.lineage]
        if not matching:
            cause = f"{kid!r} is neither a key that you hold for {who!r} nor a successor of one"
            raise Fault("ERR_KEY_NOT_BOUND_TO_ACTOR", cause)
        # A predecessor's lifetime ends with it, but its revocation taints what it signed.
        judged = [
            key if key.raw == tenure.key.raw else replace(key, nbf=None, exp=None)
            for key in matching
        ]
        return all([profile.check_binding(event, key) for key in judged])  # noqa: C419
