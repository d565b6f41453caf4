"""Acceptance state in a SQLite file, which may also hold the tables that effects write to."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Self

from jep.database import StoreError
from jep.errors import JepError
from jep.files import StrPath
from jep.sqlite import SQLite

_TABLE = "jep_acceptance_v1"
_LEDGER_APPLICATION_ID = int.from_bytes(b"JEPL")


class SqliteTransaction:
    def __init__(self, database: SQLite, domain: str) -> None:
        self._database = database
        self._domain = domain
        self.ended = False

    def stored(self, identity: tuple[str, str]) -> str | None:
        query = f"SELECT payload_digest FROM {_TABLE} WHERE domain = ? AND who = ? AND id = ?"
        rows = self._database.execute(query, (self._domain, *identity))
        return str(rows[0][0]) if rows else None

    def record(self, identity: tuple[str, str], payload_digest: str) -> None:
        row = (self._domain, *identity, payload_digest)
        self._database.execute(f"INSERT INTO {_TABLE} VALUES (?, ?, ?, ?)", row)

    def execute(self, sql: str, parameters: Sequence[Any] | Mapping[str, Any] = ()) -> list[Any]:
        """Run one statement of an effect, and return its rows. Raises `sqlite3.Error`.

        The connection is not handed out, since several of its methods commit unasked.
        """
        if self.ended or not self._database.connection.in_transaction:
            raise JepError("the acceptance transaction has ended; an effect must not end it")
        return self._database.connection.execute(sql, parameters).fetchall()


class SqliteState:
    """One acceptance domain, safe for threads, forks and processes. A file may hold many.

    Lost state would let every event take effect again (Core §9.5). So a missing file or table is
    an outage, unless `create` says that this is the first use.
    """

    def __init__(self, path: StrPath, domain: str, *, create: bool = False) -> None:
        self._database = _Database(path, create=create)
        self._domain = domain
        self._may_be_blank = create

    @contextmanager
    def transaction(self) -> Iterator[SqliteTransaction]:
        database = self._database
        if self._may_be_blank:
            self._create_table()
        transaction = SqliteTransaction(database, self._domain)
        with database.transaction():
            database.check_in_place()
            try:
                yield transaction
            finally:
                transaction.ended = True
            database.check_in_place()

    def close(self) -> None:
        self._database.disconnect()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _create_table(self) -> None:
        any_version = "SELECT 1 FROM sqlite_master WHERE name GLOB 'jep_acceptance_v*'"
        with self._database.transaction():
            if not self._database.execute(any_version):
                self._database.execute(
                    f"CREATE TABLE {_TABLE} (domain TEXT, who TEXT, id TEXT,"
                    " payload_digest TEXT NOT NULL, PRIMARY KEY (domain, who, id)) WITHOUT ROWID"
                )
        self._may_be_blank = False


class _Database(SQLite):
    _inode: int | None = None

    def check_identity(self) -> None:
        if self.patiently("PRAGMA application_id") == [(_LEDGER_APPLICATION_ID,)]:
            raise StoreError(f"{self.name} is a ledger; acceptance state needs another file")
        self.check_in_place()

    def check_in_place(self) -> None:
        """SQLite goes on writing to a deleted or replaced file, which no other process sees."""
        try:
            inode = self.path.stat().st_ino
        except OSError as error:
            raise StoreError(f"{self.name}: {error.strerror}") from None
        if self._inode not in (None, inode):
            raise StoreError(f"{self.name} was replaced while in use")
        self._inode = inode
