"""A ledger in one schema of a PostgreSQL database, for writers on many hosts."""

from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from jep.database import PATIENCE, Database, StoreError
from jep.ledger import postgres_schema as schema
from jep.ledger import postgres_url
from jep.ledger.postgres_session import Busy, Session
from jep.ledger.store import ConnectionLost, attempts

# With the schema's oid, the key of the advisory lock that writers queue for, in order of arrival.
# It needs no privilege on a table, and exists before the tables do.
_LOCK = int.from_bytes(b"JEPL")

_STALL = "idle_in_transaction_session_timeout"
_END_WHEN_STALLED = (
    f"SELECT set_config('{_STALL}', '{PATIENCE / 2:.0f}s', false)"
    f" WHERE current_setting('{_STALL}') = '0'"
)
# That timeout does not run while the server waits in a COPY, or for a result to be read.
_END_STALLED_HOLDER = f"""
    SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND classid = {_LOCK} AND objid = $1::oid
    AND datname = current_database() AND wait_event_type = 'Client'
    AND state_change < clock_timestamp() - current_setting('{_STALL}')::interval
"""
# A backend whose client is gone may not know it, and would keep its turn until that timeout.
_END_ORPHAN = (
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
    " WHERE pid = $1 AND backend_xid = $2::xid8::xid"
)

# A commit waits for the log only if it wrote to it; an empty message is the least it can write.
# A standby has nothing that its primary did not flush.
_FLUSH = """
    SELECT CASE WHEN pg_is_in_recovery() THEN NULL
    WHEN pg_current_wal_flush_lsn() < pg_current_wal_insert_lsn()
        OR current_setting('synchronous_standby_names') <> ''
    THEN pg_logical_emit_message(true, 'jepkit', '') END
"""

_OLDER_SESSIONS = """
    SELECT FROM pg_stat_activity WHERE pid <> pg_backend_pid() AND (
        age(backend_xid) > age($1::xid8::xid)
        OR datname = current_database() AND age(backend_xmin) > age($1::xid8::xid))
"""

_INLINE_ROWS = 8
_INLINE_BYTES = 32 << 10
"""Up to these sizes, a write travels with the next statement: COPY has round trips of its own."""


@dataclass(slots=True)
class _Work:
    """The open transaction."""

    session: Session
    id: str = ""
    unsent: list[str] = field(default_factory=list)


class PostgresStore(Database):
    """Connects on first use, and again between transactions if the connection was lost."""

    def __init__(self, url: str, *, writable: bool) -> None:
        super().__init__(writable)
        self.name, self._parameters = postgres_url.parse(url)
        self.patience = PATIENCE
        self._writable = writable
        self._session: Session | None = None
        self._work: _Work | None = None
        self._orphan: _Work | None = None

    def begin(self, sync: bool = True) -> None:
        if not self._writable:
            session = self._connected()
            session.script("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SELECT")
            self._work = _Work(session)
            return
        was_connected = self._session is not None
        try:
            self._work = self._take_turn(sync)
            return
        except StoreError as error:
            self.disconnect()
            stale = was_connected and isinstance(error, ConnectionLost)
            if not (stale or (isinstance(error, Busy) and self._end_stalled_holder())):
                raise
        self._work = self._take_turn(sync)

    def commit(self) -> None:
        work = self._current()
        if work.session.has_failed:  # COMMIT would roll back, and report no error
            raise StoreError(f"{self.name}: a statement failed, so nothing was committed")
        work.session.script(";".join([*work.unsent, "COMMIT"]))
        self._work = None

    def rollback(self) -> None:
        work, self._work = self._work, None
        if work and not work.session.is_inherited:
            with suppress(StoreError):  # the error that led here says more
                work.session.script("ROLLBACK")
                return
            self._orphan = work
        self.disconnect()  # also ends a `begin` that was interrupted with the lock in hand

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        if sql.startswith(("INSERT", "UPDATE")):
            self._current().unsent.append(_inline(sql, parameters))
            return []
        return self._caught_up().query(_numbered(sql), parameters)

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        work, rows = self._current(), list(rows)
        table = sql.partition(" VALUES ")[0].removeprefix("INSERT INTO ")
        if table in schema.COLUMNS and _is_bulk(rows):
            self._caught_up().copy(table, list(schema.COLUMNS[table].values()), rows)
        else:
            work.unsent += (_inline(sql, row) for row in rows)

    def is_blank(self) -> bool:
        return self._inspect(self._caught_up())

    def create_schema(self) -> None:
        self._caught_up().script(schema.CREATE)

    def irregularities(self, thorough: bool = True) -> list[str]:
        return schema.changes(self._caught_up())  # only a superuser may check the server's pages

    def flush(self) -> None:
        if self._work is None:
            try:
                self._connected().script(_FLUSH)
                return
            except ConnectionLost:
                self.disconnect()
        with closing(Session(self.name, self._parameters)) as session:
            session.script(_FLUSH)

    def scrub(self) -> None:
        """Rewrites the table of evidence. The write-ahead log, replicas and backups keep theirs."""
        with closing(Session(self.name, self._parameters)) as session:
            [(is_owner, now)] = session.script(
                "SET lock_timeout = '50ms';"  # writers queue behind a rewrite that waits
                "SELECT pg_has_role(relowner, 'USAGE'), pg_current_xact_id()::text"
                " FROM pg_class WHERE oid = 'evidence'::regclass"
            )
            if not is_owner:  # VACUUM would skip the table with a mere warning
                raise StoreError(f"{self.name}: only the tables' owner can erase; use that role")
            for _ in attempts(self.patience):  # the rewrite keeps what older snapshots may need
                if not session.query(_OLDER_SESSIONS, (now,)):
                    with suppress(Busy):
                        session.script("VACUUM FULL evidence")
                        return
        raise StoreError(f"{self.name}: a reader still holds the old bytes; erase again")

    def disconnect(self) -> None:
        with self.lock:
            if self._session and self._work is None:
                self._session.close()
                self._session = None

    def _connected(self) -> Session:
        if self._session is None or self._session.is_inherited:
            self._session = session = Session(self.name, self._parameters)
            try:
                if self._writable:
                    session.script(_END_WHEN_STALLED)
                    self._inspect(session)
            except BaseException:
                self.disconnect()
                raise
        return self._session

    def _inspect(self, session: Session) -> bool:
        blank = schema.is_blank(session, self.name)
        if self._writable and not blank and (changes := schema.changes(session)):
            raise StoreError(f"{self.name}: {changes[0]}")  # a trigger could drop what we write
        return blank

    def _current(self) -> _Work:
        if self._work is None or self._work.session.is_inherited:
            raise StoreError(f"{self.name}: this process has no transaction open")
        return self._work

    def _caught_up(self) -> Session:
        work = self._current()
        if work.unsent:
            statements, work.unsent = work.unsent, []
            work.session.script(";".join(statements))
        return work.session

    def _take_turn(self, sync: bool) -> _Work:
        session = self._connected()
        if orphan := self._orphan:
            self._orphan = None
            with suppress(StoreError):  # a role that may not end it waits for the timeout
                session.query(_END_ORPHAN, (orphan.session.backend, orphan.id))
        # At any stricter level, the snapshot would date from before the wait for the lock.
        [(id,)] = session.script(
            "BEGIN ISOLATION LEVEL READ COMMITTED READ WRITE;"
            f"{'' if sync else 'SET LOCAL synchronous_commit = off;'}"
            "SELECT pg_current_xact_id()::text"
            f" FROM pg_advisory_xact_lock({_LOCK << 32 | session.schema})"
        )
        return _Work(session, id)

    def _end_stalled_holder(self) -> bool:
        session = self._connected()
        return bool(session.query(_END_STALLED_HOLDER, (session.schema,)))


def _is_bulk(rows: Sequence[Sequence[Any]]) -> bool:
    sizes = (len(value) for row in rows for value in row if isinstance(value, bytes))
    return len(rows) > _INLINE_ROWS or sum(sizes) > _INLINE_BYTES


def _inline(sql: str, values: Sequence[bytes | int | None]) -> str:
    """Only statements without parameters can share a round trip. Values become mere digits."""
    return sql.replace("?", "{}").format(*map(_literal, values))


def _literal(value: bytes | int | None) -> str:
    if value is None:
        return "NULL"
    return f"({value:d})" if isinstance(value, int) else f"decode('{value.hex()}', 'hex')"


@lru_cache(maxsize=256)
def _numbered(sql: str) -> str:
    return sql.replace("?", "${}").format(*range(1, sql.count("?") + 1))
