"""RFC 3161 timestamps. `verify` works offline; `jep.ledger.timestamp.client` asks for one."""

from jep.ledger.timestamp.certificates import Certificate, default_roots, load_certificates
from jep.ledger.timestamp.verifier import Timestamp, verify

# Plain HTTP shows the digest to the network; the signature and the nonce protect the answer.
DEFAULT_URL = "http://timestamp.digicert.com"

__all__ = [
    "DEFAULT_URL",
    "Certificate",
    "Timestamp",
    "default_roots",
    "load_certificates",
    "verify",
]
