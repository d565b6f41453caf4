"""A loopback relay to a test's own PostgreSQL server, which can drop a connection at a COMMIT."""

import select
import socket
import threading
from contextlib import suppress

from psycopg.conninfo import conninfo_to_dict

from tests.support.stores import with_parameters


class Proxy:
    """Set `cut` to lose the next COMMIT's connection:

    - "before": the server never sees the COMMIT.
    - "silently": nor does it see the connection end.
    - "after": the server answers, but the client never sees that.

    `meanwhile` runs just before the client finds out.
    """

    def __init__(self, url):
        server = conninfo_to_dict(url)
        self._server = server["host"], int(server.get("port", 5432))
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._abandoned = []
        self.cut, self.meanwhile, self.requests = None, lambda: None, 0
        port = self._listener.getsockname()[1]
        self.url = with_parameters(url, host="127.0.0.1", port=port, sslmode="disable")
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        for each in (self._listener, *self._abandoned):
            each.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._relay, args=[client], daemon=True).start()

    def _relay(self, client):
        with suppress(OSError), client, socket.create_connection(self._server) as server:
            while True:
                source = select.select([client, server], [], [])[0][0]
                if not (data := source.recv(1 << 20)):
                    return
                self.requests += source is client
                if source is client and self.cut and data.endswith(b"COMMIT\0"):
                    self._lose(server, data)
                    return
                (server if source is client else client).sendall(data)

    def _lose(self, server, commit):
        cut, self.cut = self.cut, None
        if cut == "silently":
            self._abandoned.append(server.dup())
        if cut == "after":
            server.sendall(commit)
            assert b"COMMIT" in server.recv(1 << 20)
        self.meanwhile()
