"""One connection to PostgreSQL, set up for a ledger. Every failure is raised as a `StoreError`."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus

from jep.database import PATIENCE, DamagedError, StoreError
from jep.ledger.store import ConnectionLost

# A host that vanishes without closing its sockets is noticed within a minute.
_DEFAULTS: dict[str, Any] = {
    "fallback_application_name": "jepkit",
    "keepalives_idle": 20,
    "keepalives_interval": 5,
    "keepalives_count": 4,
    "tcp_user_timeout": 40_000,
}
_CONNECT_SECONDS = 10

# Every query follows a primary key. Left to its statistics, which lag behind a growing table, the
# planner would sort the rest of the ledger for each page. Row security must fail, not filter.
_SETTINGS = f"""
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_sort = off; SET jit = off;
    SET max_parallel_workers_per_gather = 0; SET row_security = off;
    SELECT set_config(name, wanted, false) FROM (VALUES
        ('synchronous_commit', 'off', 'on'), ('lock_timeout', '0', '{PATIENCE:.0f}s')
    ) AS defaults (name, unset, wanted) WHERE current_setting(name) = unset;
    SELECT oid, set_config('search_path', quote_ident(nspname), false)
    FROM pg_namespace WHERE nspname = current_schema()
"""

# SQLSTATEs: a broken constraint, a missing table or column, corrupt data or a corrupt index.
_DAMAGE = ("23", "42P01", "42703", "XX001", "XX002")
_LOCK_NOT_AVAILABLE = "55P03"


class Busy(StoreError):
    """A lock was not granted in time."""


class Session:
    """Sees only the first schema of the search path, so that two ledgers' tables never mix."""

    def __init__(self, name: str, parameters: dict[str, Any]) -> None:
        self._name = name
        self._process = os.getpid()
        settings = _DEFAULTS | parameters
        settings["client_encoding"] = "utf8"
        settings.setdefault("connect_timeout", os.getenv("PGCONNECT_TIMEOUT", _CONNECT_SECONDS))
        try:
            self._connection = psycopg.connect(**settings, autocommit=True)
        except (psycopg.Error, UnicodeError) as error:
            raise ConnectionLost(f"cannot connect to {name}: {_one_line(error)}") from None
        self._cursor = psycopg.RawCursor(self._connection)
        self.backend = self._connection.info.backend_pid
        try:
            if not (found := self.script(_SETTINGS)):
                raise StoreError(f"{name}: its search_path names no schema that this role may use")
        except BaseException:
            self.close()
            raise
        self.schema: int = found[0][0]

    @property
    def is_inherited(self) -> bool:
        return self._process != os.getpid()

    @property
    def has_failed(self) -> bool:
        return self._connection.pgconn.transaction_status != TransactionStatus.INTRANS

    def script(self, statements: str) -> list[Any]:
        """Run several statements in one round trip. Returns the rows of the last."""
        try:
            cursor = self._cursor.execute(statements, prepare=False)
            while cursor.nextset():
                pass
            return [] if cursor.rownumber is None else cursor.fetchall()
        except psycopg.Error as error:
            raise self._translate(error) from None

    def query(self, statement: str, parameters: Sequence[Any] = ()) -> list[Any]:
        """Parameters are `$1`, `$2` and so on."""
        try:
            cursor = self._cursor.execute(statement, parameters, binary=True)
            return [] if cursor.rownumber is None else cursor.fetchall()
        except psycopg.Error as error:
            raise self._translate(error) from None

    def copy(self, table: str, types: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        try:
            with self._cursor.copy(f"COPY {table} FROM STDIN (FORMAT binary)") as copy:
                copy.set_types(types)
                for row in rows:
                    copy.write_row(row)
        except psycopg.Error as error:
            raise self._translate(error) from None

    def close(self) -> None:
        if not self.is_inherited:  # a child's goodbye would end its parent's session
            self._connection.close()

    def _translate(self, error: psycopg.Error) -> StoreError:
        cause, state = error.diag.message_primary or _one_line(error), error.sqlstate or ""
        if self._connection.closed:
            return ConnectionLost(f"{self._name}: the connection was lost ({cause})")
        if state.startswith(_DAMAGE):
            return DamagedError(f"{self._name} is damaged: {cause}")
        if state == _LOCK_NOT_AVAILABLE:
            return Busy(f"{self._name} stayed locked by another session for too long")
        return StoreError(f"{self._name}: {cause}")


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())
