"""One SQLite file in WAL mode, shared by threads and processes."""

import os
import random
import sqlite3
import time
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from jep.database import PATIENCE, DamagedError, Database, StoreError
from jep.files import StrPath, sync

_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_CONSTRAINT", "SQLITE_MISMATCH")
_WITHOUT_LOCKS = "win32-none" if os.name == "nt" else "unix-none"

_instances: "weakref.WeakValueDictionary[int, SQLite]" = weakref.WeakValueDictionary()


class SQLite(Database):
    """Connects on first use. Every failure of SQLite is raised as a `StoreError`."""

    def __init__(self, path: StrPath, *, writable: bool = True, create: bool = True) -> None:
        super().__init__(writable)
        self.name = str(path)
        self.path = Path(path).resolve()
        self.patience = PATIENCE
        self._writable = writable
        self._create = writable and create
        self._connection: sqlite3.Connection | None = None
        self._syncing: bool | None = None
        self._frozen_at: int | None = None
        self._file_name, self._wal_name = str(self.path), f"{self.path}-wal"  # quicker than a Path
        self._files: tuple[int, int] | None = None
        self._connected_in = 0
        _instances[id(self)] = self

    @property
    def connection(self) -> sqlite3.Connection:
        return self._connection or self._connect()

    def begin(self, sync: bool = True) -> None:
        """Start writing or, if opened to read, start one snapshot.

        Without `sync`, a power cut may undo the commit, but cannot damage the file.
        """
        if not self._writable:
            self.execute("BEGIN")
            self.patiently("PRAGMA schema_version")  # the first read fixes the snapshot
            return
        if sync is not self._syncing:
            self.patiently(f"PRAGMA synchronous={'FULL' if sync else 'NORMAL'}")
            self._syncing = sync
        self.patiently("BEGIN IMMEDIATE")
        files = self._files_on_disk()
        self._files = self._files or files
        if files != self._files:
            self._abandon()
            self.begin(sync)

    def commit(self) -> None:
        if self._writable and self._is_inherited():
            raise StoreError(f"{self.name}: the transaction belongs to this process's parent")
        self.execute("COMMIT")

    def rollback(self) -> None:
        if self._connection:
            with suppress(sqlite3.Error):  # the error that led here says more
                self._connection.rollback()

    @contextmanager
    def transaction(self, sync: bool = True) -> Iterator[sqlite3.Connection]:
        with self.lock:
            self.begin(sync)
            try:
                yield self.connection
                self.commit()
            except BaseException:
                self.rollback()
                raise

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        try:
            return (self._connection or self._connect()).execute(sql, parameters).fetchall()
        except (sqlite3.Error, UnicodeDecodeError) as error:  # its message may quote the damage
            raise self._translate(error) from error
        finally:
            if self._frozen_at is not None and self._frozen_at != self._modified_at():
                raise StoreError(f"{self.name} was written to while it was being read; try again")

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        try:
            (self._connection or self._connect()).executemany(sql, rows)
        except sqlite3.Error as error:
            raise self._translate(error) from error

    def patiently(self, sql: str) -> list[Any]:
        """Run a statement that needs a lock.

        SQLite's own waiting backs off to 100 ms between tries, so that a busy writer starves the
        others. Short, random waits give each the same chance.
        """
        deadline = None
        while True:
            try:
                return self.execute(sql)
            except StoreError as error:
                if not _code(error.__cause__).startswith(("SQLITE_BUSY", "SQLITE_PROTOCOL")):
                    raise
                deadline = deadline or time.monotonic() + self.patience
                if time.monotonic() > deadline:
                    raise
                time.sleep(random.uniform(0.0001, 0.002))

    def flush(self) -> None:
        """Make every commit so far durable, whoever made it."""
        sync(Path(self._wal_name))
        sync(self.path.parent)

    def disconnect(self) -> None:
        with self.lock:
            if self._connection and not self._connection.in_transaction:
                self._connection.close()
                self._connection = self._syncing = self._files = None

    def check_identity(self) -> None:
        """Runs on each new connection before anything is written, to refuse a foreign file."""

    def _files_on_disk(self) -> tuple[int, int] | None:
        try:
            return os.stat(self._file_name).st_ino, os.stat(self._wal_name).st_ino  # noqa: PTH116
        except OSError:
            return None

    def _abandon(self) -> None:
        """Let go of files that lost their names: SQLite would commit to them, for nobody to find.

        The journal is emptied into the old file, or it would be applied to the one in its place.
        """
        self.rollback()
        with suppress(StoreError):
            self.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        self.disconnect()
        if not self.path.exists():
            raise StoreError(f"{self.name} was deleted or moved while it was open")

    def _modified_at(self) -> int:
        try:
            return self.path.stat().st_mtime_ns
        except OSError:
            return 0

    def _is_inherited(self) -> bool:
        return self._connection is not None and self._connected_in != os.getpid()

    def _check_no_inherited_locks(self) -> None:
        """SQLite would count a parent's locks as ours, and write without holding any."""
        for reference in _instances.valuerefs():
            if (other := reference()) and other._is_inherited() and other.path == self.path:
                raise StoreError(
                    f"cannot write to {self.name}: this process was forked while its parent was "
                    "reading it. Start it with the spawn method, or outside the read"
                )

    def _connect(self) -> sqlite3.Connection:
        if self._writable:
            self._check_no_inherited_locks()
        self._connected_in = os.getpid()
        connection = self._connection = sqlite3.connect(
            f"{self.path.as_uri()}?{self._mode()}",
            uri=True,
            timeout=0,
            isolation_level=None,
            check_same_thread=False,
        )
        try:
            if self._frozen_at is not None:  # keeps the journal's index in memory
                self.execute("PRAGMA locking_mode=EXCLUSIVE")
            self.check_identity()
            if self._writable:
                self.patiently("PRAGMA journal_mode=WAL")
                self.patiently("PRAGMA fullfsync=ON")  # on macOS, fsync stops at the drive's cache
                self.patiently("PRAGMA wal_autocheckpoint=4000")
                self.patiently("PRAGMA cache_size=-16000")
            else:
                self.patiently("PRAGMA query_only=ON")
        except BaseException:
            self.disconnect()
            raise
        self._create = False  # a file that vanishes later must not quietly start again
        return connection

    def _mode(self) -> str:
        if self._writable:
            return "mode=rwc" if self._create else "mode=rw"
        if os.access(self.path, os.W_OK) and os.access(self.path.parent, os.W_OK):
            return "mode=rw"  # only such a connection removes the WAL files when it closes last
        has_journal = Path(self._wal_name).exists()
        if has_journal and Path(f"{self.path}-shm").exists():
            return "mode=ro"
        # Locking needs both files beside the database. Without it, `execute` looks whether a
        # writer came.
        self._frozen_at = self._modified_at()
        return f"mode=ro&vfs={_WITHOUT_LOCKS}" if has_journal else "immutable=1"

    def _translate(self, error: Exception) -> StoreError:
        if isinstance(error, UnicodeDecodeError) or _code(error).startswith(_DAMAGE):
            return DamagedError(f"{self.name} is damaged: {error}")
        return StoreError(f"{self.name}: {error}")


def _code(error: BaseException | None) -> str:
    return getattr(error, "sqlite_errorname", "")
