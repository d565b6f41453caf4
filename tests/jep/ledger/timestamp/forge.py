"""Well-signed tokens that break one rule each."""

import hashlib
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from asn1crypto import cms, core, tsp
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import ExtendedKeyUsageOID

from jep.ledger.timestamp import load_certificates

DIGEST = hashlib.sha256(b"head").digest()
TIME = datetime(2020, 6, 1, 12, 0, 0, 250_000, UTC)
YEAR = timedelta(days=365)
CA = x509.BasicConstraints(ca=True, path_length=None)
STAMPING = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.TIME_STAMPING])


class Party(NamedTuple):
    key: object
    x509: x509.Certificate

    @property
    def asn1(self):
        return cms.Certificate.load(self.x509.public_bytes(Encoding.DER))

    @property
    def loaded(self):
        return load_certificates(self.x509.public_bytes(Encoding.PEM))[0]


def party(name, issuer, *critical, plain=(), key=None, start=TIME - YEAR, serial=None):
    """A certificate valid for two years, self-signed if `issuer` is None."""
    key = key or ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name.from_rfc4514_string(name)
    builder = x509.CertificateBuilder(
        issuer.x509.subject if issuer else subject,
        subject,
        key.public_key(),
        serial or x509.random_serial_number(),
        start,
        start + 2 * YEAR,
    )
    for extension in (
        *critical,
        *plain,
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
    ):
        builder = builder.add_extension(extension, extension in critical)
    return Party(key, builder.sign(issuer.key if issuer else key, hashes.SHA256()))


def token(
    signer, *others, info=None, attributes=None, signer_info=None, signed_data=None, copies=1
):
    """Each dict overrides members of that structure. An attribute set to [] is left out."""
    statement = {
        "version": 1,
        "policy": "2.999.1",
        "message_imprint": {"hash_algorithm": {"algorithm": "sha256"}, "hashed_message": DIGEST},
        "serial_number": 7,
        "gen_time": TIME,
    }
    content = tsp.TSTInfo(statement | (info or {})).dump()
    values = {
        "content_type": ["tst_info"],
        "message_digest": [hashlib.sha256(content).digest()],
        "signing_certificate_v2": [{"certs": [{"cert_hash": signer.asn1.sha256}]}],
    } | (attributes or {})
    # Kept in the order given, which need not be DER's.
    encoded = (cms.CMSAttribute({"type": k, "values": v}).dump() for k, v in values.items() if v)
    signed = cms.CMSAttributes(contents=b"".join(encoded))
    is_rsa = isinstance(signer.key, rsa.RSAPrivateKey)
    how = (padding.PKCS1v15(), hashes.SHA256()) if is_rsa else (ec.ECDSA(hashes.SHA256()),)
    issued = {"issuer": signer.asn1.issuer, "serial_number": signer.x509.serial_number}
    signature = {
        "version": "v1",
        "sid": {"issuer_and_serial_number": issued},
        "digest_algorithm": {"algorithm": "sha256"},
        "signature_algorithm": {"algorithm": "sha256_rsa" if is_rsa else "sha256_ecdsa"},
        "signature": signer.key.sign(signed.dump(), *how),
        "signed_attrs": signed,
    } | (signer_info or {})
    whole = {
        "version": "v3",
        "digest_algorithms": [{"algorithm": "sha256"}],
        "encap_content_info": {
            "content_type": "tst_info",
            "content": core.ParsableOctetString(content),
        },
        "certificates": [one.asn1 for one in (signer, *others)],
        "signer_infos": [signature] * copies,
    } | (signed_data or {})
    return cms.ContentInfo({"content_type": "signed_data", "content": whole}).dump()
