"""JEP Core 0.7: build, sign and validate events."""

from jep.canonical import canonicalize, digest, is_digest, parse
from jep.errors import Fault, JepError
from jep.event import Event, delegation, judgment, reference, sign, termination, verification
from jep.keys import Keys, PublicKey
from jep.profile import Profile
from jep.result import Result
from jep.signer import Signer, SigningKey
from jep.validation import validate

__all__ = [
    "Event",
    "Fault",
    "JepError",
    "Keys",
    "Profile",
    "PublicKey",
    "Result",
    "Signer",
    "SigningKey",
    "canonicalize",
    "delegation",
    "digest",
    "is_digest",
    "judgment",
    "parse",
    "reference",
    "sign",
    "termination",
    "validate",
    "verification",
]
