"""A ledger in one SQLite file."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

from jep.database import DamagedError, StoreError
from jep.files import StrPath
from jep.ledger.store import FORMAT, SCHEMA
from jep.sqlite import SQLite

MAGIC = b"SQLite format 3\0"

_APPLICATION_ID = int.from_bytes(b"JEPL")
_TABLES = [
    table.format(key="INTEGER PRIMARY KEY", bytes="BLOB", clustered=" WITHOUT ROWID")
    for table in SCHEMA
]
_STATISTICS = {  # what ANALYZE leaves behind
    "CREATE TABLE sqlite_stat1(tbl,idx,stat)",
    "CREATE TABLE sqlite_stat4(tbl,idx,neq,nlt,ndlt,sample)",
}
_SMALLEST_PAGE = 512


def is_sqlite(path: Path) -> bool:
    """Whether a regular file is a SQLite database, sound or not.

    SQLite is asked first. Closing a file that Python opened would drop every lock that this process
    holds on it, and others would then take the journal away from under our writers.
    """
    if path.stat().st_size >= _SMALLEST_PAGE:
        try:
            with closing(sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True)) as db:
                db.execute("PRAGMA schema_version")
            return True
        except sqlite3.Error as error:
            if error.sqlite_errorname.startswith("SQLITE_CORRUPT"):  # or amid a checkpoint
                return True
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


class SQLiteStore(SQLite):
    def __init__(self, path: StrPath, *, writable: bool, create: bool) -> None:
        if Path(path).is_dir():
            raise StoreError(f"{path} is a folder, and a ledger is a file")
        if not (Path(path).parent.is_dir() if create else Path(path).exists()):
            raise StoreError(f"{path}: no such {'folder to create it in' if create else 'ledger'}")
        super().__init__(path, writable=writable, create=create)

    def check_identity(self) -> None:
        self.connection.text_factory = bytes  # an edit in SQL may turn a blob into text
        self.patiently("PRAGMA trusted_schema=OFF")
        [(application, version, objects)] = self.patiently(
            "SELECT *, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        )
        if objects and application != _APPLICATION_ID:
            raise StoreError(f"{self.name} is a SQLite database, but not a ledger")
        if objects and version != FORMAT:
            raise StoreError(f"{self.name} has format {version}, and this jepkit reads {FORMAT}")
        # A trigger could drop what we write, and a view in a table's place could run forever.
        changes = self._schema_changes() if objects else {}
        for sql, message in changes.items():
            if self._writable or sql in _TABLES:
                raise DamagedError(f"{self.name}: {message}")

    def is_blank(self) -> bool:
        return not self.execute("SELECT 1 FROM sqlite_master LIMIT 1")

    def create_schema(self) -> None:
        for table in _TABLES:
            self.execute(table)
        self.execute(f"PRAGMA application_id={_APPLICATION_ID}")
        self.execute(f"PRAGMA user_version={FORMAT}")

    def irregularities(self, thorough: bool = True) -> list[str]:
        if changes := self._schema_changes():
            return list(changes.values())
        rows = self.execute("PRAGMA integrity_check(3)") if thorough else []
        return [text.decode(errors="replace") for (text,) in rows if text != b"ok"]

    def scrub(self) -> None:
        # Moving rows between pages leaves copies behind, so only a rebuilt file is surely clean.
        self.patiently("VACUUM")
        deadline = time.monotonic() + self.patience
        while self.patiently("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
            if time.monotonic() > deadline:
                raise StoreError(f"{self.name}: a reader still holds the old bytes; erase again")
            time.sleep(0.01)

    def _schema_changes(self) -> dict[str, str]:
        rows = self.patiently("SELECT CAST(coalesce(sql, name, '') AS TEXT) FROM sqlite_master")
        found = {sql.decode(errors="replace") for (sql,) in rows} - _STATISTICS
        return {
            sql: f"the schema {'gained' if sql in found else 'lacks'} {sql!r:.120}"
            for sql in sorted(found ^ set(_TABLES))
        }
