"""A throwaway RFC 3161 authority on loopback. Its stamps prove nothing about time."""

import hashlib
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import NamedTuple

from asn1crypto import cms, tsp
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import ExtendedKeyUsageOID

from jep.ledger.timestamp.response import Response

_EXAMPLE_POLICY = "2.999.1"  # The arc 2.999 is set aside for examples.
_MAX_QUERY_BYTES = 4096


class Authority(NamedTuple):
    url: str
    root_pem: bytes


class QueryHandler(BaseHTTPRequestHandler):
    """The HTTP side of an authority (RFC 3161 section 3.4)."""

    def query(self) -> bytes:
        length = int(self.headers.get("Content-Length", 0))
        return self.rfile.read(length if 0 < length <= _MAX_QUERY_BYTES else 0)

    def reply(self, body: bytes, status: int = 200, headers: dict[str, str] | None = None) -> None:
        self.send_response(status)
        usual = {"Content-Type": "application/timestamp-reply", "Content-Length": str(len(body))}
        for name, value in (usual | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Keep requests out of the terminal."""


@contextmanager
def serving(handler: type[BaseHTTPRequestHandler]) -> Iterator[str]:
    """Serve on a free loopback port, and yield the URL."""
    with ThreadingTCPServer(("127.0.0.1", 0), handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}/"
        finally:
            server.shutdown()


@contextmanager
def throwaway_authority() -> Iterator[Authority]:
    """Serve timestamps under a new root, whose keys live only in memory and only this long."""
    stamper = _Stamper()

    class Handler(QueryHandler):
        def do_POST(self) -> None:
            try:
                response = {"status": {"status": "granted"}, "token": stamper.stamp(self.query())}
            except (ValueError, TypeError):
                response = {"status": {"status": "rejection", "fail_info": {"bad_data_format"}}}
            self.reply(Response(response).dump())

    with serving(Handler) as url:
        yield Authority(url, stamper.root.public_bytes(Encoding.PEM))


class _Stamper:
    def __init__(self) -> None:
        root_key, self.key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
        root_name = "CN=jepkit demo root (throwaway)"
        now = datetime.now(UTC)

        def certify(
            name: str, key: ec.EllipticCurvePrivateKey, role: x509.ExtensionType
        ) -> x509.Certificate:
            builder = x509.CertificateBuilder(
                issuer_name=x509.Name.from_rfc4514_string(root_name),
                subject_name=x509.Name.from_rfc4514_string(name),
                public_key=key.public_key(),
                serial_number=x509.random_serial_number(),
                not_valid_before=now - timedelta(days=1),
                not_valid_after=now + timedelta(days=3650),  # OpenSSL judges at today's date.
            )
            return builder.add_extension(role, critical=True).sign(root_key, hashes.SHA256())

        self.root = certify(root_name, root_key, x509.BasicConstraints(ca=True, path_length=0))
        purpose = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.TIME_STAMPING])
        signer = certify("CN=jepkit demo authority (throwaway)", self.key, purpose)
        self.signer = signer.public_bytes(Encoding.DER)

    def stamp(self, query: bytes) -> cms.ContentInfo:
        request = tsp.TimeStampReq.load(query, strict=True).native
        info = tsp.TSTInfo(
            {
                "version": 1,
                "policy": _EXAMPLE_POLICY,
                "message_imprint": request["message_imprint"],
                "serial_number": x509.random_serial_number(),
                "gen_time": datetime.now(UTC),
                "nonce": request["nonce"],
            }
        )
        certificate = cms.Certificate.load(self.signer)
        signed_data = {
            "version": "v3",
            "digest_algorithms": [{"algorithm": "sha256"}],
            "encap_content_info": {"content_type": "tst_info", "content": info},
            "certificates": [certificate] if request["cert_req"] else None,
            "signer_infos": [self._sign(info.dump(), certificate)],
        }
        return cms.ContentInfo({"content_type": "signed_data", "content": signed_data})

    def _sign(self, content: bytes, certificate: cms.Certificate) -> cms.SignerInfo:
        values = {
            "content_type": "tst_info",
            "message_digest": hashlib.sha256(content).digest(),
            "signing_certificate_v2": {"certs": [{"cert_hash": certificate.sha256}]},
        }
        attributes = cms.CMSAttributes([{"type": k, "values": [v]} for k, v in values.items()])
        issued = {"issuer": certificate.issuer, "serial_number": certificate.serial_number}
        return cms.SignerInfo(
            {
                "version": "v1",
                "sid": {"issuer_and_serial_number": issued},
                "digest_algorithm": {"algorithm": "sha256"},
                "signature_algorithm": {"algorithm": "sha256_ecdsa"},
                "signature": self.key.sign(attributes.dump(), ec.ECDSA(hashes.SHA256())),
                "signed_attrs": attributes,
            }
        )
