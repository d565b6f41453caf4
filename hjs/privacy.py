"""Privacy conventions: what to sign as `who`, and two extensions that record intent only."""

import jep
from hjs.common import extend, is_seconds, schema_fault
from jep.canonical import Json

PRIVACY = "https://hjs.org/privacy"
RETENTION = "https://hjs.org/retention"
MODES = ("plaintext", "digest_only", "ephemeral_did", "pubkey_hash")

_ED25519_SPKI_PREFIX = bytes.fromhex("302a300506032b6570032100")  # RFC 8410 §4


def private_who(
    identity: str, mode: str, *, salt: str | None = None, key: jep.PublicKey | Json | None = None
) -> str:
    """The `who` to sign in place of `identity`. Choose a `kid` that does not name it either.

    "digest_only" needs a secret `salt`, and "pubkey_hash" the public `key` or its JWK.
    """
    if mode == "plaintext":
        return identity
    if mode == "digest_only":
        if not salt:
            raise ValueError("digest_only needs a secret salt, or the identity can be guessed")
        return jep.digest(f"{identity}:{salt}".encode())
    if mode == "ephemeral_did":
        import uuid  # slow to import

        return f"did:hjs:tmp:{uuid.uuid4().hex}"
    if mode == "pubkey_hash":
        if key is None:
            raise ValueError("pubkey_hash needs the public key")
        public = key if isinstance(key, jep.PublicKey) else jep.PublicKey.from_jwk(key, "public")
        return jep.digest(_ED25519_SPKI_PREFIX + public.raw)
    raise ValueError(f"the privacy mode must be one of {', '.join(MODES)}, not {mode!r}")


def attach_privacy(unsigned: Json, mode: str, *, rotation_requested: bool = False) -> Json:
    """Record how `who` was chosen, in place. This does not change `who`: `private_who` does."""
    body = {"mode": mode, "rotation_requested": rotation_requested}
    check_privacy(body, unsigned)
    return extend(unsigned, PRIVACY, body)


def attach_retention(unsigned: Json, expires_at: int, *, metadata_only: bool = False) -> Json:
    """Record a wish about retention, in place. Nothing is deleted because of it."""
    body = {"expires_at": expires_at, "metadata_only": metadata_only}
    check_retention(body, unsigned)
    return extend(unsigned, RETENTION, body)


def check_privacy(body: Json, event: Json) -> None:
    if body.get("mode") not in (*MODES, "digest-only"):  # the draft's fixtures use the hyphen
        raise schema_fault(PRIVACY, f"needs as mode one of {', '.join(MODES)}")
    if not isinstance(body.get("rotation_requested", False), bool):
        raise schema_fault(PRIVACY, "needs true or false as rotation_requested")


def check_retention(body: Json, event: Json) -> None:
    if not is_seconds(body.get("expires_at")):
        raise schema_fault(RETENTION, "needs Unix seconds as expires_at")
    if not isinstance(body.get("metadata_only", False), bool):
        raise schema_fault(RETENTION, "needs true or false as metadata_only")
