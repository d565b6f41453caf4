"""Changing a ledger's keys. Each change is a signed event, and takes effect by its position."""

from jep.errors import JepError
from jep.keys import PublicKey
from jep.ledger import statements
from jep.ledger.keyring import owners
from jep.ledger.registry import Registry
from jep.ledger.writer import Ledger
from jep.signer import Signer


def rotate_ledger_key(ledger: Ledger) -> tuple[int, PublicKey]:
    """Returns the position of the event, which the old key signs, and the new key."""
    with ledger.transaction(sync=True) as transaction:
        successor = ledger.new_key(transaction.registry, ledger.origin)
        position = transaction.hand_over(successor)
    ledger.home.trust(successor.public)
    return position, successor.public


def rotate(
    ledger: Ledger, name: str, old: Signer | None = None, new: PublicKey | None = None
) -> tuple[int, PublicKey]:
    """Replace the key of an actor, or the one with the `kid` `name`.

    The old key signs its successor. Give `old` and `new` for keys kept outside `$JEPKIT_HOME`.
    """
    with ledger.transaction(sync=True) as transaction:
        registry = transaction.registry
        candidates = _in_force(registry, name)
        old = old or next(filter(None, map(ledger.home.private_key, candidates)), None)
        if old is None:
            raise JepError(
                f"no private key of {name!r} that is in force is in {ledger.home.folder}"
            )
        if (listed := registry.current(PublicKey.from_jwk(old.public_jwk()))) not in candidates:
            raise JepError(f"{old.kid!r} is not a key of {name!r} that is in force")
        assert listed
        owner = name if listed.belongs_to(name) else next(iter(owners(listed)), name)
        if new is None:
            new = ledger.new_key(registry, owner).public
        elif new.raw in {key.raw for key in registry.signers()}:
            raise JepError(f"{new.kid!r} is not a new key")
        elif listed.belongs_to(owner) and new.belongs_to(owner) is False:
            raise JepError(f"the key {new.kid!r} does not belong to {owner!r}")
        return transaction.state(statements.rotation(ledger.origin, old, new)), new


def revoke(ledger: Ledger, name: str) -> list[tuple[int, PublicKey]]:
    """Revoke every key in force of an actor, or under the `kid` `name`."""
    with ledger.transaction(sync=True) as transaction:
        keys = _in_force(transaction.registry, name)
        return [(transaction.state(statements.revocation(key)), key) for key in keys]


def _in_force(registry: Registry, name: str) -> list[PublicKey]:
    named = registry.keys_under(name)
    if not (named and "#" in name):  # `a#1` is a's key before it is an actor
        named = list(dict.fromkeys([*named, *registry.keys_of(name)]))
    if any(key.belongs_to(registry.origin) for key in named):
        raise JepError("that is the ledger's own key; `jepkit rotate LEDGER` replaces it")
    if not (keys := [key for key in named if not registry.is_retired(key)]):
        raise JepError(f"no key in force has the kid or the owner {name!r}")
    return keys
