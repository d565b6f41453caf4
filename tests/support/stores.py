"""Places for ledgers in either store, and a way round jepkit to what is stored there."""

import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import uuid
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import quote, urlencode

from jep.ledger.store import is_url
from tests.support import require


class Server:
    """A throwaway PostgreSQL server on loopback, which asks for no password."""

    def __init__(self, folder):
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        initdb = shutil.which("initdb") or (debian and debian[-1])
        require(initdb, "PostgreSQL's server programs, or a URL in JEPKIT_TEST_POSTGRES")
        self._programs, self.folder = Path(initdb).resolve().parent, folder
        self._user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
        if self._user:  # the server refuses to run as root
            shutil.chown(folder, self._user)
        self._run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "-N")
        port = free_port()
        with (folder / "postgresql.conf").open("a") as settings:
            settings.write(
                f"port = {port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\n"
                "fsync = off\n"
            )
        self.url = f"postgresql://postgres@127.0.0.1:{port}/postgres"

    def start(self):
        self._run("pg_ctl", "start", "--wait", "--log", self.folder / "log")

    def stop(self, mode="immediate"):
        """By default as in a crash: what is only in the server's memory is lost."""
        self._run("pg_ctl", "stop", "--wait", "--mode", mode)

    def _run(self, program, *arguments):
        command = [self._programs / program, "-D", self.folder, *arguments]
        done = subprocess.run(command, user=self._user, cwd=self.folder, capture_output=True)
        assert done.returncode == 0, done


@contextmanager
def throwaway_server():
    # Not under pytest's own folder, which the server's user may not enter.
    with tempfile.TemporaryDirectory(prefix="jepkit-postgres-") as folder:
        server = Server(Path(folder))
        server.start()
        try:
            yield server
        finally:
            if (server.folder / "postmaster.pid").exists():
                server.stop()


@contextmanager
def new_schema(url):
    """The URL of an empty schema, whose sessions bear its name."""
    name = f"test_{uuid.uuid4().hex}"
    sql(url, f"CREATE SCHEMA {name}")
    try:
        yield with_parameters(url, application_name=name, options=f"-csearch_path={name}")
    finally:
        sessions = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
        sql(url, f"{sessions} WHERE application_name = ?", [name])
        sql(url, f"DROP SCHEMA IF EXISTS {name} CASCADE")


def with_parameters(url, **parameters):
    """Later parameters override earlier ones, and those before the `?`."""
    return f"{url}{'&' if '?' in url else '?'}{urlencode(parameters, quote_via=quote)}"


def sql(location, statement, parameters=()):
    """Run and commit one statement, with `?` for parameters, on either store. Returns its rows."""
    if not is_url(location):
        with closing(sqlite3.connect(location, timeout=60, isolation_level=None)) as connection:
            return connection.execute(statement, parameters).fetchall()
    import psycopg

    with psycopg.connect(location, autocommit=True) as connection:
        if parameters:
            statement = statement.replace("%", "%%").replace("?", "%s")
        cursor = connection.execute(statement, parameters or None)
        return [] if cursor.description is None else cursor.fetchall()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
