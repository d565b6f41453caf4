"""Copying one snapshot of a ledger, within or between the stores. It needs no private key."""

import stat
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from jep.database import DamagedError, StoreError
from jep.files import StrPath, sync
from jep.ledger import outcome
from jep.ledger.checkpoint import Checkpoint
from jep.ledger.merkle import Edge, leaf_hash
from jep.ledger.state import State
from jep.ledger.store import SLOTS, Store, is_url, open_store
from jep.ledger.view import END, Row, View, read

_BATCH_BYTES = 1 << 20
_ROW_OVERHEAD = 128


class Copied(NamedTuple):
    """The names are safe to print."""

    source: str
    target: str
    head: Checkpoint


def copy(source: StrPath, target: StrPath) -> Copied:
    """Make a new ledger with the source's head, entries, evidence, anchors and index.

    All or nothing, and nothing is overwritten. Raises `DamagedError` if the entries do not match
    the head. Whatever else `verify` would find in the source, it finds in the copy.
    """
    # The snapshot ends first, as only then does it say whether it held.
    with ExitStack() as outer, read(source) as view:
        if changes := view.store.irregularities(thorough=False):
            raise DamagedError(f"{view.store.name} is damaged: {changes[0]}")
        head = State.read(view).head
        view.store.flush()  # were the source to lose this head, the copy would look like a fork
        store = outer.enter_context(
            _new_ledger(target, head) if is_url(target) else _new_file(Path(target), head, source)
        )
        _insert(store, "head", [(1, view.note)])
        _insert(store, "entries", _entries(view, head))
        evidence = view.evidence(-END, END)
        _insert(store, "evidence", ((at * SLOTS + slot, data) for at, slot, data in evidence))
        _insert(store, "kept_heads", ((int(id), *kept) for id, *kept in view.kept_heads()))
        _insert(store, "terms", _index(view))
    return Copied(view.store.name, store.name if is_url(target) else str(target), head)


def _entries(view: View, head: Checkpoint) -> Iterator[Row]:
    edge, damaged = Edge(), f"{view.store.name} is damaged"
    for position, entry, hashes in view.entries():
        if edge.append(leaf_hash(entry)) != hashes or position != edge.size:
            raise DamagedError(f"{damaged}: entry {edge.size} is altered or missing")
        yield position, entry, hashes
    if (edge.size, edge.root()) != (head.size, head.root):
        raise DamagedError(f"{damaged}: its entries do not match its head")


def _index(view: View) -> Iterator[Sequence[Any]]:
    for row in view.index_rows():
        if tuple(map(type, row)) != (bytes, int, bytes):
            raise DamagedError(f"{view.store.name} is damaged: its index has a malformed row")
        yield row


def _insert(store: Store, table: str, rows: Iterable[Sequence[Any]]) -> None:
    for batch in _batches(rows):
        store.execute_many(f"INSERT INTO {table} VALUES ({', '.join('?' * len(batch[0]))})", batch)


def _batches(rows: Iterable[Sequence[Any]]) -> Iterator[list[Sequence[Any]]]:
    batch, size = [], 0
    for row in rows:
        batch.append(row)
        size += _ROW_OVERHEAD + sum(len(value) for value in row if type(value) is bytes)
        if size > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


@contextmanager
def _new_ledger(location: StrPath, head: Checkpoint) -> Iterator[Store]:
    store = open_store(location, writable=True, create=True)
    try:
        store.begin()
        if not store.is_blank():
            raise StoreError(f"{store.name} holds a ledger already, and nothing is overwritten")
        store.create_schema()
        yield store
        try:
            store.commit()
        except StoreError as failure:
            outcome.recover(store, failure, outcome.extends(head.note))
    finally:
        store.rollback()
        store.disconnect()


@contextmanager
def _new_file(path: Path, head: Checkpoint, source: StrPath) -> Iterator[Store]:
    """The ledger gets its name only when it is whole."""
    try:
        # SQLite would replay a journal that an earlier file of this name left behind.
        for taken in (path, Path(f"{path}-wal"), Path(f"{path}-journal")):
            if taken.exists():
                raise StoreError(f"{taken} exists already, and nothing is overwritten")
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".draft-") as scratch:
            with _new_ledger(draft := Path(scratch, path.name), head) as store:
                yield store
            if Path(f"{draft}-wal").exists():  # closing failed to move it into the file, silently
                raise StoreError(f"cannot finish {path}; is its disk full?")
            if not is_url(source):  # as private, but a read-only backup must restore writable
                draft.chmod(stat.S_IMODE(Path(source).stat().st_mode) | stat.S_IWUSR)
            path.touch(exist_ok=False)  # claims the name, also on drives that have no hard links
            draft.replace(path)
        sync(path.parent)
    except OSError as error:
        raise StoreError(f"cannot write {path}: {error.strerror}") from None
