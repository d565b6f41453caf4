"""The storage interface: a SQL database with five tables, and nothing that knows of events."""

from collections.abc import Iterable, Sequence
from threading import RLock
from typing import Any, Protocol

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


class Store(Protocol):
    """Statements use `?` for parameters. Failures are raised as `StoreError`."""

    name: str
    """The location, safe to print."""
    lock: RLock

    def begin(self, sync: bool = True) -> None:
        """A writer excludes every other writer until it commits. A reader gets one snapshot."""

    def commit(self) -> None: ...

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


def is_url(location: StrPath) -> bool:
    return isinstance(location, str) and location.startswith(("postgresql://", "postgres://"))


def open_store(location: StrPath, *, writable: bool, create: bool = False) -> Store:
    from jep.ledger.sqlite_store import SQLiteStore

    return SQLiteStore(location, writable=writable, create=create)
