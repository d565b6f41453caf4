"""Which keys and rules were in force at each position of a ledger. No I/O.

The registry is what the ledger says of itself. Whether to believe it is `trusted_by`'s question.
"""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from jep import base64url
from jep.canonical import Json, decode, encode
from jep.errors import Fault, JepError
from jep.event import Event
from jep.keys import Keys, PublicKey
from jep.ledger import statements
from jep.ledger.checkpoint import Checkpoint
from jep.ledger.keyring import Candidates, Pins, Tenure, owners
from jep.ledger.rules import STRICT, Rules
from jep.profile import Profile
from jep.result import Result
from jep.validation import Handler, validate_decoded


class Import(NamedTuple):
    first: int
    last: int
    rules: Rules
    gaps: tuple[int, int] | None
    """The first and last of its positions that lacked a parent. Only `append` relies on it."""


class Registry:
    def __init__(self, origin: str) -> None:
        self.origin = origin
        self.succession: list[Tenure] = []
        self.imports: list[Import] = []
        self._tenures: dict[tuple[str, bytes], list[Tenure]] = {}
        self._retired: dict[bytes, tuple[int, str]] = {}
        self._erased: dict[tuple[int, int], int] = {}  # a bit a position, by slot and 256 positions
        self._candidates = Candidates()
        self._by_owner: dict[str, dict[PublicKey, None]] = {}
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
        known = [tenure.key.raw for tenure in self.succession]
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
        newest = next(trusted[raw] for raw in reversed(known) if raw in trusted)
        if newest.revoked or newest.revoked_at is not None:  # a thief could have signed the rest
            raise Fault("ERR_KEY_REVOKED", f"your newest key for it, {newest.kid}, is revoked")

    def rules_at(self, position: int) -> Rules:
        index = bisect_left(self.imports, position, key=lambda each: each.last)
        inside = index < len(self.imports) and self.imports[index].first <= position
        return self.imports[index].rules if inside else STRICT

    def validate(
        self,
        position: int,
        fields: Any,
        extensions: Mapping[str, Handler],
        pinned: Pins,
        any_actor: bool = False,
    ) -> Result:
        """Validate a decoded entry under the keys and rules in force at its position."""
        rules = self.rules_at(position) if self.imports else STRICT
        if any_actor:
            rules = replace(rules, any_actor=True)
        if rules not in self._profiles:
            self._profiles[rules] = replace(rules.profile, binding="none")
        self._candidates.position = position
        result = validate_decoded(fields, self._candidates, self._profiles[rules], extensions)
        if result.key:
            self._candidates.last_used[result.key.kid] = result.key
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
        return self.rules_at(position).event(entry)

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
        return bool(self._erased.get((slot, position >> 8), 0) >> (position & 255) & 1)

    def signers(self) -> Iterator[PublicKey]:
        """Every key that was ever registered, the ledger's own first."""
        yield from (tenure.key for tenure in self.succession)
        yield from (tenures[-1].key for tenures in self._tenures.values())

    def keys_under(self, kid: str) -> list[PublicKey]:
        """Every key that was ever registered under `kid`, oldest first."""
        return [self.current(key) or key for key in self._candidates.under(kid)]

    def keys_of(self, owner: str) -> list[PublicKey]:
        """Every key that was ever registered as `owner`'s and still names it, oldest first."""
        keys = (self.current(key) or key for key in self._by_owner.get(owner, ()))
        return [key for key in keys if key.belongs_to(owner)]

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
            if not 0 < position < now:
                raise JepError("it erases the evidence of an event that does not precede it")
            place = slot, position >> 8
            self._erased[place] = self._erased.get(place, 0) | 1 << (position & 255)

    def _enact(self, position: int, what: Json) -> None:
        kind = what["type"]
        if kind == statements.IMPORT:
            last = position + int(what["count"])
            if last <= position or (self.imports and self.imports[-1].last >= position):
                raise JepError("its range is empty or overlaps another")
            span = what.get("gaps")
            gaps = (position + int(span[0]), position + int(span[1])) if span else None
            self.imports.append(Import(position + 1, last, Rules(**what["rules"]), gaps))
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
        self._candidates.enrol(bare := PublicKey(key.kid, key.raw), position)
        for owner in owners(key):
            self._by_owner.setdefault(owner, {})[bare] = None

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
