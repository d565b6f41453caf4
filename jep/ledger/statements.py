"""The `what` of each event that a ledger signs itself, as spec_notes/ledger.md defines them."""

from collections.abc import Iterable, Sequence

from jep import base64url
from jep.canonical import Json, canonicalize
from jep.keys import PublicKey
from jep.ledger.rules import Rules
from jep.signer import Signer

FORMAT = 1
ORIGIN_PREFIX = "jepkit/"

REGISTRY = "registry"
"""The topic of every statement that decides how later entries are verified."""

GENESIS = "jepkit.ledger"
SUCCESSION = "jepkit.ledger-key"
REGISTRATION = "jepkit.key"
ROTATION = "jepkit.key-rotation"
REVOCATION = "jepkit.key-revocation"
IMPORT = "jepkit.import"
ERASURE = "jepkit.erasure"


def genesis(key: PublicKey) -> Json:
    return _registry(GENESIS, format=FORMAT, key=key.jwk())


def succession(key: PublicKey) -> Json:
    return _registry(SUCCESSION, key=key.jwk())


def registration(key: PublicKey) -> Json:
    return _registry(REGISTRATION, key=key.jwk())


def rotation(origin: str, old: Signer, new: PublicKey) -> Json:
    endorsement = base64url.encode(old.sign(endorsed_bytes(origin, new))).decode()
    return _registry(ROTATION, key=new.jwk(), replaces=old.public_jwk(), endorsement=endorsement)


def revocation(key: PublicKey) -> Json:
    return _registry(REVOCATION, key=key.jwk())


def imported(count: int, rules: Rules, gaps: Sequence[int] = ()) -> Json:
    """`gaps` says which of the `count` events lack a parent: from 1, and ascending."""
    span = {"gaps": [gaps[0], gaps[-1]]} if gaps else {}
    return _registry(IMPORT, count=count, rules=rules.to_dict(), **span)


def erasure(items: Iterable[tuple[int, int]], reason: str) -> Json:
    return {"type": ERASURE, "reason": reason, "items": [list(item) for item in items]}


def endorsed_bytes(origin: str, successor: PublicKey) -> bytes:
    """What an actor's old key signs. The line feeds keep it apart from any JWS or checkpoint."""
    return b"jepkit key rotation v1\n%b\n%b" % (origin.encode(), canonicalize(successor.jwk()))


def _registry(type: str, **members: object) -> Json:
    return {"type": type, "topic": REGISTRY, **members}
