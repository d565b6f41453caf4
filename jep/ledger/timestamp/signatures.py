"""RSA PKCS#1 v1.5, RSA-PSS and ECDSA signatures, as CMS and X.509 describe them."""

from typing import Any, NamedTuple

from asn1crypto import keys
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa
from cryptography.hazmat.primitives.serialization import load_der_public_key

from jep.ledger.timestamp.reading import as_received

STRONG_HASHES = {"sha256": hashes.SHA256(), "sha384": hashes.SHA384(), "sha512": hashes.SHA512()}
# SHA-1 is computed only to tell a weak link to a trusted root from no link at all.
_HASHES = {"sha1": hashes.SHA1(), **STRONG_HASHES}
_MIN_BITS = {"rsa": 2048, "rsassa_pss": 2048, "ec": 256}
_PSS = "rsassa_pss"


class Scheme(NamedTuple):
    """A signature algorithm, in asn1crypto's names. Only PSS has a mask hash and a salt length."""

    kind: str
    hash: str | None = None
    mask: str | None = None
    salt: int = 0

    @classmethod
    def read(cls, algorithm: Any, default_hash: str | None = None) -> "Scheme":
        name = algorithm["algorithm"].native
        if name == _PSS:
            return cls.read_pss(algorithm["parameters"])
        if name in ("rsassa_pkcs1v15", "ecdsa"):
            return cls(name, default_hash)
        try:
            return cls(algorithm.signature_algo, algorithm.hash_algo)
        except ValueError:  # Unknown here, which matters only if the signature is needed.
            return cls(name)

    @classmethod
    def read_pss(cls, parameters: Any) -> "Scheme":
        mask = parameters["mask_gen_algorithm"]
        if mask["algorithm"].native != "mgf1" or int(parameters["trailer_field"]) != 1:
            raise ValueError("RFC 4055 section 3.1 allows only MGF1 and trailer 1")
        return cls(
            _PSS,
            parameters["hash_algorithm"]["algorithm"].native,
            mask["parameters"]["algorithm"].native,
            parameters["salt_length"].native,
        )

    @property
    def is_accepted(self) -> bool:
        return self.kind in ("rsassa_pkcs1v15", _PSS, "ecdsa") and self.hash in STRONG_HASHES

    def __str__(self) -> str:
        return f"{self.kind} with {self.hash}" if self.hash else self.kind


class PublicKey(NamedTuple):
    """A certificate's key. One typed as PSS may bind its signatures to certain parameters."""

    der: bytes
    kind: str
    bound_to: Scheme | None = None

    @classmethod
    def read(cls, info: keys.PublicKeyInfo) -> "PublicKey":
        der, algorithm = as_received(info), info["algorithm"]
        kind = algorithm["algorithm"].native
        if kind != _PSS:
            return cls(der, kind)
        parameters = algorithm["parameters"]
        bound_to = None if parameters.native is None else Scheme.read_pss(parameters)
        return cls(bytes(info["public_key"]), kind, bound_to)  # The bare RSA key inside.

    def is_strong(self) -> bool:
        key = self._load()
        return key is not None and key.key_size >= _MIN_BITS[self.kind]

    def verifies(self, signature: bytes, message: bytes, scheme: Scheme) -> bool:
        key, hash_ = self._load(), _HASHES.get(scheme.hash or "")
        if hash_ is None:
            return False
        try:
            if isinstance(key, ec.EllipticCurvePublicKey) and scheme.kind == "ecdsa":
                key.verify(signature, message, ec.ECDSA(hash_))
            elif isinstance(key, rsa.RSAPublicKey) and (pad := self._padding(scheme)):
                key.verify(signature, message, pad, hash_)
            else:
                return False
        except (InvalidSignature, ValueError, OverflowError):
            return False
        return True

    def _padding(self, scheme: Scheme) -> padding.AsymmetricPadding | None:
        if scheme.kind == "rsassa_pkcs1v15" and self.kind == "rsa":
            return padding.PKCS1v15()
        # RFC 4055 section 3.3: the key's own hashes, and a salt at least as long as its own.
        bound = self.bound_to or scheme
        allowed = (scheme.hash, scheme.mask) == (bound.hash, bound.mask)
        fits = bound.salt <= scheme.salt < len(self.der)
        if scheme.mask in _HASHES and allowed and fits:
            return padding.PSS(padding.MGF1(_HASHES[scheme.mask]), scheme.salt)
        return None

    def _load(self) -> rsa.RSAPublicKey | ec.EllipticCurvePublicKey | None:
        if self.kind not in _MIN_BITS:
            return None
        try:
            key = load_der_public_key(self.der)
        except (ValueError, UnsupportedAlgorithm):
            return None
        expected = ec.EllipticCurvePublicKey if self.kind == "ec" else rsa.RSAPublicKey
        return key if isinstance(key, expected) else None
