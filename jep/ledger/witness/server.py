"""A witness behind HTTP, with every request bounded in size and time."""

import re
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from jep.errors import JepError
from jep.ledger.witness.state import Answer, Witness

MAX_REQUEST_BYTES = 16 << 10
MAX_CONNECTIONS = 64


class Server(ThreadingTCPServer):
    """Listens once it is made; `serve_forever` answers. `log` is told of each refusal."""

    allow_reuse_address = daemon_threads = True
    request_queue_size = MAX_CONNECTIONS

    def __init__(
        self,
        witness: Witness,
        host: str = "127.0.0.1",
        port: int = 0,
        *,
        seconds_per_request: float = 10.0,
        log: Callable[[str], object] = lambda line: None,
    ) -> None:
        self.witness, self.seconds_per_request, self.log = witness, seconds_per_request, log
        self._slots = threading.Semaphore(MAX_CONNECTIONS)
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host, port), _Handler)
        except OSError as error:
            raise JepError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self.server_address[1]}"

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._slots.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        # A socket's time-out is for each read, and would not stop a client that drips bytes.
        deadline = threading.Timer(self.seconds_per_request, _hang_up, [request])
        deadline.daemon = True
        try:
            deadline.start()
            with suppress(OSError):  # the client left
                super().finish_request(request, client_address)
        finally:
            deadline.cancel()
            self._slots.release()


class _Handler(BaseHTTPRequestHandler):
    server: Server

    def do_POST(self) -> None:
        status, body = self._answer()
        conflict = status == HTTPStatus.CONFLICT  # also how a client first learns the size
        if status != HTTPStatus.OK and not conflict:
            self.server.log(f"{self.client_address[0]} got {status:d}: {body.decode().strip()}")
        self.send_response(status)
        self.send_header("Content-Type", "text/x.tlog.size" if conflict else "text/plain")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Requests themselves are not logged."""

    def _answer(self) -> Answer:
        length = self.headers.get("Content-Length", "")
        if not re.fullmatch("[0-9]{1,18}", length):
            return Answer.refusal(HTTPStatus.LENGTH_REQUIRED, "the request states no length")
        if int(length) > MAX_REQUEST_BYTES:
            cause = f"a request has at most {MAX_REQUEST_BYTES} bytes"
            return Answer.refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, cause)
        request = self.rfile.read(int(length))
        if self.path != "/add-checkpoint":
            return Answer.refusal(HTTPStatus.NOT_FOUND, "only /add-checkpoint is served")
        try:
            return self.server.witness.add_checkpoint(request)
        except JepError as error:
            self.server.log(str(error))
            return Answer.refusal(HTTPStatus.INTERNAL_SERVER_ERROR, "the witness's state failed")


def _hang_up(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
