"""A timestamp authority that is not our code: `openssl ts -reply` behind HTTP on loopback."""

import gzip
import shutil
import subprocess
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

from asn1crypto import tsp

from jepkit.demo.authority import QueryHandler, serving
from tests.support import require

CONFIG = """
[req]
distinguished_name = empty
[empty]
[root]
basicConstraints = critical,CA:true
keyUsage = critical,keyCertSign
[signer]
keyUsage = critical,digitalSignature
extendedKeyUsage = critical,timeStamping
[tsa]
default_tsa = test
[test]
serial = serial
signer_cert = signer.pem
signer_key = signer.key
signer_digest = sha256
default_policy = 2.999.1
digests = sha256,sha384,sha512
ess_cert_id_alg = sha256
accuracy = secs:1
clock_precision_digits = 3
"""
P256 = "-newkey ec -pkeyopt ec_paramgen_curve:P-256"


def openssl(folder, command, *more):
    """Run `openssl` in a folder and return its output. Paths with spaces go in `more`."""
    require(shutil.which("openssl"), "the openssl command")
    done = subprocess.run(["openssl", *command.split(), *more], cwd=folder, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def make_certificates(folder, key=P256, signing=""):
    """Write root.pem, signer.pem and their keys."""
    (folder / "tsa.cnf").write_text(CONFIG)
    for role, issuer in ("root", ""), ("signer", "-CA root.pem -CAkey root.key"):
        openssl(
            folder,
            f"req -config tsa.cnf -x509 -noenc -days 3650 {key} {signing} {issuer} "
            f"-extensions {role} -subj /CN=test-{role} -keyout {role}.key -out {role}.pem",
        )


class Authority:
    """Has `url`, `root` (a PEM file), `requests` (the headers of each so far) and `behaviour`.

    `behaviour` is one of these, or a list of them to use up before being honest again:
    "honest", "hang", "drip", "drip_headers", "hang_up", "garbage", "huge", "compressed",
    "redirect", "reject", "busy" (failure bit systemFailure), "bare_token", "other_nonce",
    "no_nonce", "other_digest", an HTTP status such as 500 or 429, or (status, headers).
    """

    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        make_certificates(folder)
        (folder / "serial").write_text("01\n")
        self.folder = folder
        self.root = folder / "root.pem"
        self.url = None
        self.behaviour = "honest"
        self.requests = []
        self.closed = threading.Event()
        self._lock = threading.Lock()

    def reply(self, query, options=""):
        """OpenSSL's response to a DER request."""
        with self._lock:
            (self.folder / "query.tsq").write_bytes(query)
            return openssl(self.folder, f"ts -reply -config tsa.cnf -queryfile query.tsq {options}")

    def answer(self, http):
        query = http.query()
        self.requests.append(http.headers)
        behaviour = self.behaviour
        if isinstance(behaviour, list):
            behaviour = behaviour.pop(0) if behaviour else "honest"
        match behaviour:
            case "honest":
                http.reply(self.reply(query))
            case 201:
                http.reply(self.reply(query), 201)
            case int(status):
                http.reply(b"no", status)
            case (status, headers):
                http.reply(b"no", status, headers)
            case "hang":
                self.closed.wait()
            case "hang_up":
                pass
            case "drip" | "drip_headers":
                http.wfile.write(b"HTTP/1.0 200 OK\r\n" + (b"\r\n" if behaviour == "drip" else b""))
                while not self.closed.wait(0.02):
                    http.wfile.write(b"x")
            case "huge":
                http.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
                while not self.closed.is_set():
                    http.wfile.write(bytes(65536))
            case "garbage":
                http.reply(b"<html>Sign in to use this network</html>")
            case "compressed":
                http.reply(gzip.compress(bytes(10_000_000)), 200, {"Content-Encoding": "gzip"})
            case "redirect":
                http.reply(b"", 307, {"Location": f"{self.url}elsewhere"})
            case "busy":
                status = tsp.PKIStatusInfo({"status": 2, "fail_info": {"system_failure"}}).dump()
                http.reply(bytes([0x30, len(status)]) + status)
            case "bare_token":
                http.reply(self.reply(query, "-token_out"))
            case _:
                http.reply(self.reply(_another_request(query, behaviour)))


def _another_request(query, behaviour):
    request = tsp.TimeStampReq.load(query).native
    sha1 = {"hash_algorithm": {"algorithm": "sha1"}, "hashed_message": bytes(20)}
    other = request["message_imprint"] | {"hashed_message": bytes(32)}
    changes = {
        "reject": {"message_imprint": sha1},
        "other_digest": {"message_imprint": other},
        "other_nonce": {"nonce": (request["nonce"] or 0) + 1},
        "no_nonce": {"nonce": None},
    }
    return tsp.TimeStampReq(request | changes[behaviour]).dump()


@contextmanager
def openssl_authority(folder):
    """Serve a new Authority, with its files in `folder`."""
    authority = Authority(Path(folder))

    class Handler(QueryHandler):
        def do_POST(self):
            with suppress(ConnectionError):  # The client is meant to leave a bad server.
                authority.answer(self)

    with serving(Handler) as authority.url:
        try:
            yield authority
        finally:
            authority.closed.set()
