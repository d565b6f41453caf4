"""A ledger in one SQLite file."""

import time
from pathlib import Path

from jep.database import StoreError
from jep.files import StrPath
from jep.ledger.store import FORMAT, SCHEMA
from jep.sqlite import SQLite

MAGIC = b"SQLite format 3\0"

_APPLICATION_ID = int.from_bytes(b"JEPL")
_TABLES = [
    table.format(key="INTEGER PRIMARY KEY", bytes="BLOB", clustered=" WITHOUT ROWID")
    for table in SCHEMA
]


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
        if objects and self._writable and (changes := self._schema_changes()):
            raise StoreError(f"{self.name}: {changes[0]}")  # a trigger could drop what we write

    def is_blank(self) -> bool:
        return not self.execute("SELECT 1 FROM sqlite_master LIMIT 1")

    def create_schema(self) -> None:
        for table in _TABLES:
            self.execute(table)
        self.execute(f"PRAGMA application_id={_APPLICATION_ID}")
        self.execute(f"PRAGMA user_version={FORMAT}")

    def irregularities(self, thorough: bool = True) -> list[str]:
        rows = self.execute("PRAGMA integrity_check(3)") if thorough else []
        damage = [text for (text,) in rows if text != b"ok"]
        return self._schema_changes() + [text.decode(errors="replace") for text in damage]

    def scrub(self) -> None:
        # Moving rows between pages leaves copies behind, so only a rebuilt file is surely clean.
        self.patiently("VACUUM")
        deadline = time.monotonic() + self.patience
        while self.patiently("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
            if time.monotonic() > deadline:
                raise StoreError(f"{self.name}: a reader still holds the old bytes; erase again")
            time.sleep(0.01)

    def _schema_changes(self) -> list[str]:
        rows = self.patiently("SELECT sql FROM sqlite_master WHERE name NOT LIKE 'sqlite_stat_'")
        found = {(sql or b"").decode(errors="replace") for (sql,) in rows}
        return [f"the schema was changed: {sql!r:.120}" for sql in sorted(found ^ set(_TABLES))]
