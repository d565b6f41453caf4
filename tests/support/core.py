"""Events signed, and verdicts reached, by code other than ours."""

import base64
import json

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from jep_conformance import jep_validate_07 as reference

import jep

SEED = bytes(range(32))
KEY = jep.SigningKey(SEED, "a#1")
JWKS = {KEY.kid: KEY.public_jwk()}
KEYS = jep.Keys(JWKS)
HEADER = b'{"alg":"Ed25519","kid":"a#1"}'
_PRIVATE = Ed25519PrivateKey.from_private_bytes(SEED)


def b64(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def unsigned(**members):
    plain = {"jep": "1", "id": "e1", "verb": "J", "who": "a", "when": 1, "what": {"claim": "x"}}
    return plain | members


def signed_elsewhere(fields, header=HEADER, canonicalize=reference.canonicalize):
    """`fields` with a good signature, however wrong they are."""
    message = f"{b64(header)}.{b64(canonicalize(fields))}".encode()
    return fields | {"sig": f"{b64(header)}..{b64(_PRIVATE.sign(message))}"}


def wire(fields):
    return json.dumps(fields).encode()


def reference_result(data, keys=JWKS, **options):
    """What the reference validator says of a file that holds `data`."""
    try:
        event = reference.parse_json(data.decode())
    except (ValueError, RecursionError) as error:
        repeated = isinstance(error, reference.DuplicateKeyError)
        code = "ERR_DUPLICATE_MEMBER" if repeated else "ERR_INVALID_JSON"
        return {"status": "invalid", "errors": [{"code": code}]}
    return reference.validate_event(event, keys=keys, **options)


def verdict(result):
    """The status and the codes, without their prefix, as one line."""
    return " ".join([result.status, *(error.code.removeprefix("ERR_") for error in result.errors)])
