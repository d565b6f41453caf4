"""The writer of a ledger."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import count
from typing import Self
from urllib.parse import quote

from jep.database import DamagedError, InDoubtError, StoreError
from jep.errors import JepError
from jep.files import StrPath
from jep.ledger import outcome, statements
from jep.ledger.checkpoint import Checkpoint
from jep.ledger.home import Home
from jep.ledger.merkle import Edge
from jep.ledger.registry import Registry
from jep.ledger.state import State
from jep.ledger.store import open_store
from jep.ledger.transaction import Entry, KeyRetired, Transaction
from jep.ledger.view import Tail, View
from jep.signer import SigningKey


@dataclass(slots=True)
class _Job:
    entries: Sequence[Entry]
    process: int
    outcome: int | BaseException | None = None
    sent: tuple[bytes, int] | None = None
    """The head under which another thread set out to commit it, and its position there."""


class Ledger:
    """An append-only ledger, open for writing. Safe for many threads, forks and processes.

    A commit is on disk when it returns. `sync=False` gives up only safety against power loss.
    A failed commit wrote nothing, unless it raises `InDoubtError` or was interrupted.
    Raises `JepError` if the ledger exists and its private key is not in `$JEPKIT_HOME`.
    """

    origin: str
    home: Home
    _key: SigningKey

    def __init__(self, location: StrPath, *, sync: bool = True, create: bool = True) -> None:
        self._store = open_store(location, writable=True, create=create)
        self.name = self._store.name
        self._sync = sync
        self._may_create = create
        self._closed = self._writing = False
        self._state: State | None = None
        self._last_seen: bytes | None = None
        self._tail = Tail()
        self._waiting: deque[_Job] = deque()
        self._signers: dict[str, SigningKey] = {}
        try:
            with self.transaction(sync=True):
                self._may_create = False
        except BaseException:
            self._store.disconnect()
            raise

    @contextmanager
    def transaction(
        self, sync: bool | None = None, *, effect: outcome.Effect | None = None
    ) -> Iterator[Transaction]:
        """Look things up and append, all or nothing, with every other writer shut out.

        One that writes without adding an entry names its `effect`, in case a reply is lost.
        """
        with self._store.lock:
            self._check_idle()
            transaction = None
            try:
                transaction = self._begin(self._sync if sync is None else sync)
                yield transaction
                self._seal(transaction)
                self._commit(transaction, effect)
            except BaseException:
                self._abort(keep_state=transaction is not None and not transaction.changed)
                raise

    def append(self, entries: Sequence[Entry]) -> int:
        """Commit entries, in one commit with those of other waiting threads.

        Returns the position of the last. They are not validated: `jepkit.append` does that.
        """
        job = _Job(entries, os.getpid())
        try:
            self._waiting.append(job)
            with self._store.lock:
                if job.outcome is None:
                    self._commit_waiting(job)
        except BaseException as error:
            job.outcome = error  # so that no other thread commits what was reported as failed
            raise
        if isinstance(job.outcome, int):
            return job.outcome
        raise job.outcome or AssertionError("the job was neither committed nor refused")

    def signer(self, actor: str) -> SigningKey:
        """The actor's key in force. It is made and registered on first use.

        If another process has retired it since, `append` raises `KeyRetired`: ask again then.
        """
        key, state = self._signers.get(actor), self._state
        if key and state and not state.registry.is_retired(key.public):
            return key
        with self.transaction() as transaction:
            key = next(self._held_keys(transaction.registry, actor), None)
            if key is None:
                key = self.new_key(transaction.registry, actor)
                transaction.admit([key.public])
            else:  # entries that name it otherwise would register it anew
                key.public = transaction.registry.current(key.public) or key.public
        self._signers[actor] = key
        return key

    def new_key(self, registry: Registry, owner: str) -> SigningKey:
        """A key with the owner's next free `kid`, saved before anything can depend on it."""
        # A kid that begins `a#b#` would belong to `a` too, so such an owner is named in `actors`.
        plain = "#" not in owner
        stem = f"{owner}#" if plain else f"{quote(owner, safe=':@')}/"
        kids = (f"{stem}{number}" for number in count(len(registry.keys_of(owner)) + 1))
        key = self.home.generate(next(kid for kid in kids if not registry.keys_under(kid)))
        if not plain:
            key.public = replace(key.public, actors=(owner,))
        return key

    def secret(self, purpose: str) -> bytes:
        return self.home.secret(purpose)

    def head(self) -> Checkpoint:
        """The signed head, synced first: one that is handed out and lost looks like a fork."""
        with self.transaction() as transaction:
            note = transaction.view.note
        with self._store.lock:
            self._store.flush()
        return Checkpoint.parse(note)

    def keep(self, checkpoint: bytes, token: bytes | None = None) -> None:
        """Store an earlier head with its timestamp token, or with its cosignatures."""

        def is_kept(view: View) -> bool:
            return any(kept[1:] == (checkpoint, token) for kept in view.kept_heads())

        with self.transaction(sync=True, effect=is_kept):
            self._store.execute(
                "INSERT INTO kept_heads SELECT coalesce(max(id), 0) + 1, ?, ? FROM kept_heads",
                (checkpoint, token),
            )

    def scrub(self) -> None:
        """Remove deleted evidence from the database's files and journal."""
        with self._store.lock:
            self._store.scrub()

    def close(self) -> None:
        with self._store.lock:
            self._closed = True
            self._store.disconnect()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _held_keys(self, registry: Registry, actor: str) -> Iterator[SigningKey]:
        if actor.startswith(statements.ORIGIN_PREFIX):
            raise JepError(f"{actor!r} is a ledger's name, which an actor cannot bear")
        for key in registry.keys_of(actor):
            if not registry.is_retired(key) and (private := self.home.private_key(key)):
                yield private

    def _commit_waiting(self, own: _Job) -> None:
        """If this fails, the other jobs stay open, and their threads try for themselves."""
        self._check_idle()
        if own.sent and outcome.was_committed(self._store, outcome.extends(own.sent[0])):
            note, own.outcome = own.sent
            self._last_seen = max(note, self._last_seen or note, key=_size)
            return
        jobs, added = [own], list[tuple[_Job, int]]()
        try:
            transaction = self._begin(self._sync)
            for _ in range(len(self._waiting)):
                job = self._waiting.popleft()
                if job is not own and job.process == own.process:  # a fork copies the queue
                    jobs.append(job)
            for job in jobs:
                try:
                    if job.outcome is None:
                        added.append((job, transaction.add(job.entries)))
                except KeyRetired as refusal:
                    job.outcome = refusal
            note = self._seal(transaction)
            for job, position in added:
                job.sent = note, position
            self._commit(transaction)
        except BaseException as error:
            self._abort()
            if isinstance(error, StoreError) and not isinstance(error, InDoubtError):
                for job, _ in added:  # it is known that nothing was committed
                    job.sent = None
            raise
        for job, position in added:
            job.outcome = position

    def _check_idle(self) -> None:
        if self._closed or self._writing:
            state = "closed" if self._closed else "inside a transaction of this thread"
            raise JepError(f"{self.name} is {state}")

    def _begin(self, sync: bool) -> Transaction:
        self._writing = True
        self._store.begin(sync)
        view = View(self._store, self._tail)
        if self._state is None and self._store.is_blank():
            return self._create(view)
        if self._state is None or view.note != self._state.note:
            self._state = self._catch_up(view)
            self._last_seen = view.note
        return Transaction(view, self._state, self._key)

    def _seal(self, transaction: Transaction) -> bytes:
        if transaction.changed:
            self._key = transaction.seal()
        return transaction.note

    def _commit(self, transaction: Transaction, effect: outcome.Effect | None = None) -> None:
        try:
            self._store.commit()
        except StoreError as failure:
            if transaction.changed:
                effect = outcome.extends(transaction.note)
            if effect is None:
                raise
            outcome.recover(self._store, failure, effect)
        self._last_seen, self._writing = transaction.note, False

    def _abort(self, keep_state: bool = False) -> None:
        self._store.rollback()
        self._tail, self._writing = Tail(), False
        if not keep_state:  # reading it again costs a signature check for each registered key
            self._state = None

    def _catch_up(self, view: View) -> State:
        """Check a head that this writer did not write, so as never to sign over an edit."""
        state = State.read(view, self._state)
        if self._last_seen and not state.extends(Checkpoint.parse(self._last_seen), view):
            raise DamagedError(f"{self.name} was rolled back or replaced while it was open")
        wanted = state.registry.ledger_key(state.edge.size)
        if not self._last_seen:
            self.origin, self.home = state.registry.origin, Home(state.registry.origin)
        elif wanted.raw == self._key.public.raw:
            return state
        if not (key := self.home.private_key(wanted)):
            raise JepError(
                f"cannot write to {self.name}: its private key {wanted.kid} is not in "
                f"{self.home.folder}. Copy that folder from where the ledger was written, "
                "or set JEPKIT_HOME"
            )
        self._key = key
        return state

    def _create(self, view: View) -> Transaction:
        if not self._may_create:
            raise StoreError(f"{self.name} is empty")
        self._store.create_schema()
        self._store.execute("INSERT INTO head VALUES (1, ?)", (b"",))
        self.origin = statements.ORIGIN_PREFIX + os.urandom(16).hex()
        self.home, registry = Home(self.origin), Registry(self.origin)
        self._key = self.new_key(registry, self.origin)
        self.home.create_secret()
        self.home.trust(self._key.public)
        self._state = State(b"", Edge(), registry)
        transaction = Transaction(view, self._state, self._key)
        transaction.state(statements.genesis(self._key.public))
        return transaction


def _size(note: bytes) -> int:
    return Checkpoint.parse(note).size
