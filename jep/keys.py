"""Public Ed25519 keys (RFC 8037), and sets of them that a verifier trusts."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import base58
from nacl.bindings import crypto_sign_open
from nacl.exceptions import BadSignatureError

from jep import base64url
from jep.canonical import Json, parse
from jep.errors import Fault, JepError
from jep.files import StrPath, read_text
from jep.shape import is_text

_DID_KEY = "did:key:z"
_ED25519_MULTICODEC = b"\xed\x01"
_BETWEEN_OBJECTS = re.compile(r"(?<=\})\s*\n(?=\{)")  # never inside one JSON value


@dataclass(frozen=True, slots=True)
class PublicKey:
    """A key, and what its JWK says of its owner and lifetime. Times are Unix seconds."""

    kid: str
    raw: bytes
    actors: tuple[str, ...] | None = None
    nbf: int | None = None
    exp: int | None = None
    revoked_at: int | None = None
    revoked: bool = False

    @classmethod
    def from_jwk(cls, jwk: Any, kid: str | None = None) -> Self:
        """Raises `JepError` unless `jwk` is a well-formed Ed25519 key for signatures."""
        if not isinstance(jwk, Mapping):
            raise JepError(f"the key {kid!r} is not a JWK object")
        kid = jwk.get("kid") if kid is None else kid
        if not is_text(kid):
            raise JepError("a key has no kid")
        if not _is_for_ed25519_signatures(jwk):
            raise JepError(f"the key {kid!r} is not an Ed25519 key for signatures")
        actors = jwk.get("actors")
        if actors is not None and not (isinstance(actors, list) and all(map(is_text, actors))):
            raise JepError(f"the key {kid!r}: actors must be an array of names")
        times = {name: jwk[name] for name in ("nbf", "exp", "revoked_at") if name in jwk}
        if any(type(time) is not int for time in times.values()):
            raise JepError(f"the key {kid!r}: nbf, exp and revoked_at must be Unix seconds")
        try:
            raw = key_bytes(jwk, "x")
        except JepError as error:
            raise JepError(f"the key {kid!r}: {error}") from None
        owners = None if actors is None else tuple(actors)
        return cls(kid, raw, owners, revoked=bool(jwk.get("revoked")), **times)

    def jwk(self) -> Json:
        stated = {
            "actors": None if self.actors is None else list(self.actors),
            "nbf": self.nbf,
            "exp": self.exp,
            "revoked_at": self.revoked_at,
            "revoked": self.revoked or None,
        }
        x = base64url.encode(self.raw).decode()
        base = {"kty": "OKP", "crv": "Ed25519", "kid": self.kid, "x": x}
        return base | {name: value for name, value in stated.items() if value is not None}

    def verifies(self, message: bytes, signature: bytes) -> bool:
        """libsodium also refuses small-order keys and signatures that are not canonical."""
        if len(signature) != 64 or len(self.raw) != 32:  # libsodium takes the lengths on trust
            return False
        try:
            crypto_sign_open(signature + message, self.raw)
        except BadSignatureError:
            return False
        return True

    def is_alive(self, at: float) -> bool:
        return (self.nbf is None or self.nbf <= at) and (self.exp is None or at < self.exp)

    def belongs_to(self, who: str) -> bool | None:
        """None if the key says nothing of its owner."""
        if self.kid.startswith(who + "#") or (self.actors and who in self.actors):
            return True
        return None if self.actors is None and "#" not in self.kid else False


class Keys:
    """Trusted keys by `kid`, which may have several.

    Takes a `{kid: JWK or [JWK, …]}` map, a JWK Set, or one JWK. A key that is listed twice under
    one `kid` has the restrictions of both listings. A revocation holds under every `kid` of the
    key, since whoever stole it chooses which one to name.
    """

    def __init__(self, source: Mapping[str, Any] | None = None) -> None:
        self._by_kid: dict[str, dict[bytes, PublicKey]] = {}
        self._strictest: dict[bytes, PublicKey] = {}
        self.given = False
        """Whether anyone said which keys to trust, even if the answer was none."""
        if source is not None:
            self._read(source)

    @classmethod
    def of(cls, keys: Iterable[PublicKey]) -> Self:
        collected = cls()
        for key in keys:
            collected.add(key)
        return collected

    @classmethod
    def load(cls, *paths: StrPath) -> Self:
        """A file may hold several objects, each from a new line, as `keygen >> FILE` leaves it."""
        merged = cls()
        for path in paths:
            text = read_text(path)
            if "-----BEGIN" in text[:1000] and not text.lstrip().startswith("{"):
                raise JepError(f"{path}: this is PEM, and a public key must be a JWK with a kid")
            for number, part in enumerate(_BETWEEN_OBJECTS.split(text), 1):
                try:
                    merged._read(parse(part))
                except JepError as error:
                    place = f"{path}, object {number}" if number > 1 else path
                    raise JepError(f"{place}: {error}") from None
        return merged

    def add(self, key: PublicKey) -> None:
        self.given = True
        for known in (self._by_kid.setdefault(key.kid, {}), self._strictest):
            known[key.raw] = _narrowed(known[key.raw], key) if key.raw in known else key

    def resolve(self, kid: str) -> list[PublicKey]:
        """The keys under `kid`. Raises `Fault` if there is none."""
        if kid not in self._by_kid:
            raise Fault("ERR_KEY_UNRESOLVED", f"no trusted key has the kid {kid!r:.200}", True)
        if not (keys := self._under(kid)):
            raise Fault("ERR_ALG_KEY_TYPE_MISMATCH", f"{kid!r} is no Ed25519 key for signatures")
        return keys

    def restrict(self, key: PublicKey) -> PublicKey:
        """An unlisted `key`, with the lifetime and revocation that it has under any `kid` here."""
        listed = self._strictest.get(key.raw)
        return replace(listed, kid=key.kid, actors=key.actors) if listed else key

    def to_dict(self) -> Json:
        return {
            kid: keys[0].jwk() if len(keys) == 1 else [key.jwk() for key in keys]
            for kid in self._by_kid
            if (keys := self._under(kid))
        }

    def __iter__(self) -> Iterator[PublicKey]:
        return (key for kid in self._by_kid for key in self._under(kid))

    def __contains__(self, kid: object) -> bool:
        return kid in self._by_kid

    def __len__(self) -> int:
        return len(self._by_kid)

    def _read(self, source: Any) -> None:
        if not isinstance(source, Mapping):
            raise JepError("expected a {kid: JWK} map, a JWK Set or one JWK")
        self.given = True
        for kid, jwk in _members(source):
            if not isinstance(jwk, Mapping) or "kty" not in jwk or _is_for_ed25519_signatures(jwk):
                self.add(PublicKey.from_jwk(jwk, kid))
            elif is_text(kid):
                self._by_kid.setdefault(kid, {})  # key sets often hold other kinds too

    def _under(self, kid: str) -> list[PublicKey]:
        keys = []
        for key in self._by_kid[kid].values():
            if (listed := self._strictest[key.raw]).revoked or listed.revoked_at is not None:
                key = replace(key, revoked=listed.revoked, revoked_at=listed.revoked_at)
            keys.append(key)
        return keys


def did_key(raw: bytes) -> str:
    """The `did:key` identifier of an Ed25519 key."""
    return _DID_KEY + base58.b58encode(_ED25519_MULTICODEC + raw).decode()


def resolve_did_key(kid: str, who: str) -> PublicKey | None:
    """The key that `who` spells out, if `kid` names it. It can sign for nobody else."""
    if len(who) != 56 or kid.partition("#")[0] != who:
        return None
    try:
        raw = base58.b58decode(who.removeprefix(_DID_KEY))[len(_ED25519_MULTICODEC) :]
    except ValueError:
        return None
    return PublicKey(kid, raw, (who,)) if len(raw) == 32 and did_key(raw) == who else None


def key_bytes(jwk: Mapping[str, Any], member: str) -> bytes:
    try:
        if len(raw := base64url.decode(jwk[member])) == 32:
            return raw
    except (KeyError, ValueError, AttributeError):
        pass
    raise JepError(f"the JWK member {member} must be 32 bytes in unpadded base64url")


def _narrowed(key: PublicKey, other: PublicKey) -> PublicKey:
    """`key`, allowed only what both listings allow. What a listing leaves unsaid bars nothing."""

    def stated(name: str) -> list[Any]:
        return [value for each in (key, other) if (value := getattr(each, name)) is not None]

    actors = stated("actors")
    return replace(
        key,
        actors=tuple(sorted(set(actors[0]) & set(actors[-1]))) if actors else None,
        nbf=max(stated("nbf"), default=None),
        exp=min(stated("exp"), default=None),
        revoked_at=min(stated("revoked_at"), default=None),
        revoked=key.revoked or other.revoked,
    )


def _is_for_ed25519_signatures(jwk: Mapping[str, Any]) -> bool:
    operations = jwk.get("key_ops", ["verify"])
    return (
        (jwk.get("kty"), jwk.get("crv"), jwk.get("use", "sig")) == ("OKP", "Ed25519", "sig")
        and jwk.get("alg", "Ed25519") in ("Ed25519", "EdDSA")
        and isinstance(operations, list)
        and ("verify" in operations or "sign" in operations)
    )


def _members(source: Mapping[str, Any]) -> Iterator[tuple[str | None, Any]]:
    if isinstance(source.get("kty"), str):
        yield source.get("kid"), source
    elif isinstance(source.get("keys"), list):
        for jwk in source["keys"]:
            yield jwk.get("kid") if isinstance(jwk, Mapping) else None, jwk
    else:
        for kid, value in source.items():
            for jwk in value if isinstance(value, list) else [value]:
                yield kid, jwk
