"""RFC 3161 responses that come out the same each time, through RFC 6979 signatures."""

from datetime import UTC, datetime
from hashlib import sha256

from asn1crypto import cms, tsp
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding

from generator.signing import seed

REJECTION = bytes.fromhex("30053003020102")  # a response with only the status "rejection"


def _key(name):
    return ec.derive_private_key(int.from_bytes(seed(name)[:31]), ec.SECP256R1())


def _certificate(name, serial, role):
    subject, issuer = (x509.Name.from_rfc4514_string(f"CN=vectors {n}") for n in (name, "root"))
    span = datetime(2020, 1, 1), datetime(2120, 1, 1)
    builder = x509.CertificateBuilder(issuer, subject, _key(name).public_key(), serial, *span)
    return builder.add_extension(role, True).sign(_key("root"), SHA256(), ecdsa_deterministic=True)


ROOT = _certificate("root", 1, x509.BasicConstraints(True, 0)).public_bytes(Encoding.PEM)
_PURPOSE = x509.ExtendedKeyUsage([x509.oid.ExtendedKeyUsageOID.TIME_STAMPING])
_SIGNER = cms.Certificate.load(_certificate("authority", 2, _PURPOSE).public_bytes(Encoding.DER))


def stamp(data, when):
    algorithm = {"algorithm": "sha256"}
    imprint = {"hash_algorithm": algorithm, "hashed_message": sha256(data).digest()}
    stated = {"message_imprint": imprint, "gen_time": datetime.fromtimestamp(when, UTC)}
    info = tsp.TSTInfo({"version": 1, "policy": "2.999.1", "serial_number": when} | stated)
    attributes = cms.CMSAttributes(
        [
            {"type": "content_type", "values": ["tst_info"]},
            {"type": "message_digest", "values": [sha256(info.dump()).digest()]},
            {
                "type": "signing_certificate_v2",
                "values": [{"certs": [{"cert_hash": _SIGNER.sha256}]}],
            },
        ]
    )
    signer = {
        "version": "v1",
        "sid": {"issuer_and_serial_number": {"issuer": _SIGNER.issuer, "serial_number": 2}},
        "digest_algorithm": algorithm,
        "signed_attrs": attributes,
        "signature_algorithm": {"algorithm": "sha256_ecdsa"},
        "signature": _key("authority").sign(attributes.dump(), ec.ECDSA(SHA256(), True)),
    }
    signed = {
        "version": "v3",
        "digest_algorithms": [algorithm],
        "encap_content_info": {"content_type": "tst_info", "content": info},
        "certificates": [_SIGNER],
        "signer_infos": [signer],
    }
    token = {"content_type": "signed_data", "content": signed}
    return tsp.TimeStampResp({"status": {"status": "granted"}, "time_stamp_token": token}).dump()
