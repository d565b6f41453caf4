"""Making proofs from a snapshot of a ledger. Each is checked before it is handed out."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cached_property
from hashlib import sha256

from jep.canonical import Json, decode
from jep.database import DamagedError
from jep.errors import Fault, JepError
from jep.keys import Keys, PublicKey
from jep.ledger import cosignature, index, merkle, receipt, statements
from jep.ledger.checkpoint import Checkpoint
from jep.ledger.home import Home
from jep.ledger.keyring import Pins
from jep.ledger.proofs import Consistency, Inclusion
from jep.ledger.state import State
from jep.ledger.view import View
from jepkit.audit.batch import EXTENSIONS
from jepkit.controls.scope import SCOPE, declared_in
from jepkit.proofs.excerpt import Earlier, Excerpt, Proven

KeyName = tuple[str, bytes]


class Prover:
    """Raises `DamagedError` rather than prove anything that a verifier would refuse."""

    def __init__(self, view: View) -> None:
        self.view = view
        self._state = State.read(view)
        self.registry, self.head = self._state.registry, self._state.head
        self._signers: dict[int, KeyName] = {}
        view.store.flush()  # a head that is handed out and then lost looks like a fork

    def inclusion(self, position: int) -> Inclusion:
        """Under the head that most witnesses cosigned, or else the latest."""
        self._signer(position)
        # A bare proof cannot show how the ledger's key changed, so only the present one serves.
        first = max(position, self.registry.succession[-1].start)
        copies: dict[bytes, list[Checkpoint]] = {}
        for _, head, token, _ in self._kept:
            if token is None and head.size >= first:
                copies.setdefault(head.text, []).append(head)
        heads = map(cosignature.merged, copies.values())
        head = max(heads, key=lambda each: (len(each.signatures), each.size), default=self.head)
        return Inclusion(position - 1, self._proven(position, self._sound(head)).hashes, head)

    def consistency(self, old: Checkpoint) -> Consistency:
        """From a head that someone kept to the latest. Raises `Fault` if there is no such proof."""
        if not self._is_own(old):
            cause = "it is of another ledger, or this one was rolled back or rewritten"
            raise Fault("ERR_HEAD_MISMATCH", f"the ledger does not begin with that head: {cause}")
        hashes = merkle.prove_consistency(old.size, self.head.size, self.view.nodes)
        return Consistency(old.size, hashes, self.head)

    def inclusion_receipt(self, position: int) -> bytes:
        self._signer(position)
        hashes = self._proven(position, self.head).hashes
        return self._receipt(receipt.INCLUSION, (self.head.size, position - 1), hashes)

    def consistency_receipt(self, old: Checkpoint) -> bytes:
        hashes = self.consistency(old).hashes
        return self._receipt(receipt.CONSISTENCY, (old.size, self.head.size), hashes)

    def excerpt(self, positions: Sequence[int], old: Checkpoint | None = None) -> Excerpt:
        """The events at ascending `positions`. With `old`, it also proves that it extends that.

        Its head is the largest of those that others vouched for, if that covers all that is needed.
        """
        last_uses = {self._signer(position): position for position in positions}
        needed = sorted([*self._statements(positions, last_uses), *self._scope(positions[-1])])
        earlier = [*self._anchors(positions), *self._cosigned(positions)]
        if old:
            self.consistency(old)
            earlier.append(Earlier("yours", old, None, []))
        head = max((each.head for each in earlier), key=lambda head: head.size, default=self.head)
        if head.size < max(positions[-1], needed[-1]):
            head = self.head
        return Excerpt(
            head,
            (self._proven(position, head) for position in positions),
            [self._proven(position, head) for position in needed],
            [self._linked(each, head) for each in earlier],
        )

    def entry(self, position: int) -> bytes:
        """An entry that is a valid event."""
        self._signer(position)
        return self.view.entry(position)

    def _signer(self, position: int) -> KeyName:
        if position not in self._signers:
            self._signers[position] = self._validate(position)
        return self._signers[position]

    def _validate(self, position: int) -> KeyName:
        if not 1 <= position <= self.head.size:
            raise JepError(f"there is no event {position}: positions run 1 to {self.head.size}")
        try:
            fields, pins = decode(entry := self.view.entry(position)), Pins(Keys(), "")
        except Fault as fault:
            raise self._damage(f"entry {position} is no event: {fault}") from None
        result = self.registry.validate(position, fields, EXTENSIONS, pins)
        if result.errors:
            raise self._damage(f"entry {position} is not valid: {result.errors[0].message}")
        if not (result.key and result.event and result.event.json == entry):
            raise self._damage(f"entry {position} is not the canonical form of its event")
        return result.key.kid, result.key.raw

    def _proven(self, position: int, head: Checkpoint) -> Proven:
        entry = self.view.entry(position)
        hashes = merkle.prove_inclusion(position - 1, head.size, self.view.nodes)
        if not Inclusion(position - 1, hashes, head).covers(entry):
            raise self._damage(f"entry {position} does not match its head")
        return Proven(position, entry, hashes)

    def _statements(self, positions: Sequence[int], last_uses: dict[KeyName, int]) -> list[int]:
        """The registry events that bear on `positions`, and none about other actors' keys."""
        terms = index.label("topic", statements.REGISTRY), index.actor(self.registry.origin)
        needed = []
        for position, entry in self.view.find(*terms, reverse=True):
            what = decode(entry)["what"] if self.registry.is_own(entry) else {}
            if what.get("topic") != statements.REGISTRY:
                continue
            kind = what["type"]
            last = position + int(what["count"]) if kind == statements.IMPORT else position
            if (
                kind in (statements.GENESIS, statements.SUCCESSION)
                or _any_between(positions, position, last)
                or ("key" in what and last_uses.get(_name(what["key"]), 0) > position)
            ):
                needed.append(position)
                if kind == statements.ROTATION:
                    last_uses[_name(what["replaces"])] = position
        return needed[::-1]

    def _scope(self, last: int) -> list[int]:
        """The declaration that was in force at position `last`, if there was one."""
        origin = self.registry.origin
        terms = index.label("type", SCOPE), index.actor(origin)
        for position, entry in self.view.find(*terms, last=last, reverse=True):
            if declared_in(position, decode(entry), origin):
                return [position]
        return []

    @cached_property
    def _kept(self) -> list[Earlier]:
        """Smallest first, and still without proofs."""
        try:
            kept = [
                Earlier(name, Checkpoint.parse(note), token, [])
                for name, note, token in self.view.kept_heads()
            ]
        except Fault as fault:
            raise self._damage(f"a head that it kept is {fault}") from None
        return sorted(kept, key=lambda each: each.head.size)

    def _anchors(self, positions: Sequence[int]) -> Iterator[Earlier]:
        """The anchors that were the first to cover one of `positions`."""
        before = size = 0
        for each in self._kept:
            if each.token is not None:
                if each.head.size > size:
                    before, size = size, each.head.size
                if _any_between(positions, before + 1, size):
                    yield each

    def _cosigned(self, positions: Sequence[int]) -> Iterator[Earlier]:
        """For each witness, the smallest head among those that cover the most of `positions`."""
        best: dict[KeyName, Earlier] = {}
        for each in self._kept:
            if each.token is None and each.head.size >= positions[0]:
                for name, blob in each.head.signatures:
                    known = best.get(signer := (name, blob[:4]))
                    if name != self.head.origin and (not known or known.head.size < positions[-1]):
                        best[signer] = each
        yield from {each.name: each for each in best.values()}.values()

    def _linked(self, earlier: Earlier, head: Checkpoint) -> Earlier:
        name, old, token, _ = earlier
        hashes = merkle.prove_consistency(self._sound(old).size, head.size, self.view.nodes)
        if not Consistency(old.size, hashes, head).starts_from(old.root):
            raise self._damage(f"its stored hashes do not lead on from the head {name}")
        if token is not None:
            from jep.ledger import timestamp

            try:
                timestamp.verify(token, sha256(old.note).digest(), timestamp.default_roots())
            except Fault as fault:
                if not fault.indeterminate:  # which roots to trust is for the verifier to say
                    raise self._damage(f"anchor {name}: {fault}") from None
        return earlier._replace(hashes=hashes)

    def _is_own(self, head: Checkpoint) -> bool:
        extended = self._state.extends(head, self.view)
        return extended and head.signed_by(self.registry.ledger_key(head.size))

    def _sound(self, head: Checkpoint) -> Checkpoint:
        if head is not self.head and not self._is_own(head):
            raise self._damage(f"the kept head of {head.size:,} entries is not one of its own")
        return head

    def _receipt(self, kind: int, numbers: tuple[int, int], hashes: list[bytes]) -> bytes:
        home, public = Home(self.head.origin), self.registry.ledger_key(self.head.size)
        key = home.private_key(public)
        if key is None or key.public.raw != public.raw:
            raise JepError(
                f"a receipt is signed anew, and the private key {public.kid} is not in "
                f"{home.folder}. A tlog-proof needs none"
            )
        return receipt.sign(kind, numbers, hashes, self.head.root, key)

    def _damage(self, cause: str) -> DamagedError:
        return DamagedError(f"{self.view.store.name} is damaged: {cause}")


def _name(jwk: Json) -> KeyName:
    key = PublicKey.from_jwk(jwk)
    return key.kid, key.raw


def _any_between(ascending: Sequence[int], first: int, last: int) -> bool:
    return bisect_left(ascending, first) < bisect_left(ascending, last + 1)
