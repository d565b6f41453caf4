"""Events signed without jepkit's own JSON or JWS code, so that they can be as wrong as needed."""

import base64
import json
from hashlib import sha256

import rfc8785
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

SEED = b"jepkit conformance vectors: public, never for real use"
WHEN = 1_700_000_000

canonical = rfc8785.dumps


def seed(name):
    return sha256(SEED + name.encode()).digest()


def b64(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def sorted_json(value):
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()


def digest(value):
    """Of bytes, or of a value's canonical form."""
    return "sha256:" + sha256(value if isinstance(value, bytes) else canonical(value)).hexdigest()


class Key:
    def __init__(self, kid, name=None):
        self.kid, self.seed = kid, seed(name or kid)
        self._private = Ed25519PrivateKey.from_private_bytes(self.seed)
        self.raw = self._private.public_key().public_bytes_raw()
        self.jwk = {"kty": "OKP", "crv": "Ed25519", "kid": kid, "x": b64(self.raw)}

    def signature(self, message):
        return self._private.sign(message)

    def sign(self, fields, encode=canonical, **header):
        protected = b64(canonical({"alg": "Ed25519", "kid": self.kid} | header))
        signature = self.signature(f"{protected}.{b64(encode(fields))}".encode())
        return fields | {"sig": f"{protected}..{b64(signature)}"}


ALICE, BOB = Key("alice#1"), Key("bob#1")
NOWHERE = digest(b"no event has this hash")

_WHAT = {
    "J": {"claim": "ok"},
    "D": {"delegatee": "bob", "scope": "refunds"},
    "T": {"termination_scope": "all"},
    "V": {"verification_scope": "syntax", "result": "pass"},
}


def draft(id="e1", verb="J", **members):
    common = {"jep": "1", "id": id, "verb": verb, "who": "alice", "when": WHEN}
    return common | {"what": _WHAT.get(verb, _WHAT["J"])} | members


def event(id="e1", verb="J", key=ALICE, **members):
    return key.sign(draft(id, verb, **members))


def old_draft(**members):
    """Core 0.6."""
    return without(draft(nonce="3f2b8c1e-5d47-4a90-b6e3-0c9d7a1f4e52", **members), "id")


def without(fields, name):
    return {key: value for key, value in fields.items() if key != name}


def named(id, who="alice"):
    return {"type": "jep:event", "value": {"who": who, "id": id}}


def pinned(target):
    return named(target["id"], target["who"]) | {"hash": digest(target)}


def key_file(*keys):
    return {key.kid: key.jwk for key in keys}


def lines(*records):
    return b"".join((r if isinstance(r, bytes) else canonical(r)) + b"\n" for r in records)
