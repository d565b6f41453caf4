"""The storage interface: a SQL database with five tables, and nothing that knows of events."""

import os
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from threading import RLock
from typing import Any, Protocol

from jep.database import StoreError
from jep.errors import JepError
from jep.extras import needs_extra
from jep.files import StrPath

FORMAT = 1

SCHEMA = (
    # `hashes`: the entry's leaf hash, then the root of each subtree that ends with it.
    "CREATE TABLE entries (position {key}, event {bytes} NOT NULL, hashes {bytes} NOT NULL)",
    "CREATE TABLE head (id {key}, checkpoint {bytes} NOT NULL)",
    # Heads that others vouched for: by an RFC 3161 `token`, or by cosignatures in the checkpoint.
    "CREATE TABLE kept_heads (id {key}, checkpoint {bytes} NOT NULL, token {bytes})",
    # `place` is the entry's position times SLOTS, plus the slot.
    "CREATE TABLE evidence (place {key}, sealed {bytes} NOT NULL)",
    "CREATE TABLE terms (term {bytes} NOT NULL, block BIGINT NOT NULL, offsets {bytes} NOT NULL,"
    " PRIMARY KEY (term, block)){clustered}",
)
SLOTS = 1 << 16

# A scheme that is no drive letter (`Path` drops its second slash), or libpq's `key=value` form.
_SERVER = re.compile(
    r"""^[\s"']*([a-z][\w+.:-]+:/|postgres(ql)?:)|\w\w://|\b(password|dbname)\s*=""", re.IGNORECASE
)
# USER:PASSWORD@HOST/ behind a mistyped scheme or none. A folder may have such a name too.
_LOGIN = re.compile(r"..:.*@.*/", re.DOTALL)


class ConnectionLost(StoreError):
    """The server is out of reach, and may or may not have run the last statement."""


class Store(Protocol):
    """Statements use `?` for parameters. Failures are raised as `StoreError`."""

    name: str
    """The location, safe to print."""
    lock: RLock
    patience: float
    """Seconds to wait for a lock, a reader or a server."""

    def begin(self, sync: bool = True) -> None:
        """A writer excludes every other writer until it commits. A reader gets one snapshot."""

    def commit(self) -> None:
        """A write that fails may say so only here. If this raises, see `outcome.recover`."""

    def rollback(self) -> None: ...

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]: ...

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None: ...

    def is_blank(self) -> bool:
        """Whether no ledger was ever created here."""

    def create_schema(self) -> None: ...

    def irregularities(self, thorough: bool = True) -> list[str]:
        """Whatever could make the database answer two queries for the same rows differently.

        Unless `thorough`, only the schema is looked at.
        """

    def flush(self) -> None:
        """Make every commit so far durable."""

    def scrub(self) -> None:
        """Outside a transaction, remove what was deleted from the files and journals."""

    def disconnect(self) -> None: ...


def attempts(patience: float) -> Iterator[None]:
    """Yields at once, and again at growing intervals for `patience` seconds."""
    deadline, pause = time.monotonic() + patience, 0.005
    yield
    while time.monotonic() < deadline:
        time.sleep(pause := min(2 * pause, 0.5))
        yield


def is_url(location: StrPath) -> bool:
    """Whether a location names a server, however badly. Such a one is never taken for a file."""
    text = os.fspath(location)
    return bool(_SERVER.search(text) or (_LOGIN.search(text) and not _is_in_a_folder(text)))


def local_folder(path: StrPath, owner: str) -> Path:
    """For a folder that is made with its parents, whose names would then spell out a password."""
    if is_url(str(path).replace(":/", "://", 1)):  # `Path` has folded the slashes
        raise JepError(f"{owner} goes to a folder, not to a database")
    return Path(path)


def _is_in_a_folder(text: str) -> bool:
    return os.access(Path(text).parent, os.F_OK)


def open_store(location: StrPath, *, writable: bool, create: bool = False) -> Store:
    if is_url(location):
        with needs_extra("postgres"):
            from jep.ledger.postgres_store import PostgresStore

        return PostgresStore(os.fspath(location), writable=writable)
    from jep.ledger.sqlite_store import SQLiteStore

    return SQLiteStore(location, writable=writable, create=create)
