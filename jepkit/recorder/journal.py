"""The queue between making an event and committing it.

Events wait in the order in which they were made, and every commit takes all that wait. So threads
share commits, and no event is committed before its parent. They are signed only then: a key that
was rotated meanwhile costs nothing, and no hash is ever known that the ledger will not hold.
"""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

import jac
import jep
from hjs.redaction import Redaction
from jep import jws
from jep.canonical import Json, encode
from jep.errors import Fault, JepError
from jep.event import check_size
from jep.ledger import Entry, KeyRetired, Ledger, Transaction, index
from jepkit.recorder import rehearsal
from jepkit.recorder.record import Pinned, Record

log = logging.getLogger("jepkit")

# A batch that has this much waiting commits early.
MAX_WAITING = 10_000
MAX_WAITING_BYTES = 64 << 20


class Batch:
    """Open for as long as it is among its journal's `batches`."""


class Journal:
    def __init__(self, ledger: Ledger, rules: Redaction) -> None:
        self.ledger = ledger
        self._rules = rules
        self.closed = False
        self.before_close: list[Callable[[], object]] = []  # of those who queue events elsewhere
        self.reset()

    def reset(self) -> None:
        """Start with nothing waiting. A forked child does so too: what waits is its parent's."""
        self.ordering = threading.RLock()  # held while choosing parents and joining the queue
        self.batches: set[Batch] = set()
        self._committing = threading.RLock()
        self._busy = False
        self._waiting: list[Record] = []
        self._waiting_bytes = 0
        self._in_flight: list[Record] = []  # signed and handed to the ledger, but not acknowledged
        self._failure: JepError | None = None

    def add(self, record: Record) -> Record:
        if rehearsal.stand_in:
            rehearsal.stand_in.refuse()
        with self.ordering:
            self._waiting.append(record)
            self._waiting_bytes += sum(map(len, record.evidence))
        return record

    def check(self) -> None:
        """Raise, once, the failure of a write that came after its call."""
        if rehearsal.stand_in:
            rehearsal.stand_in.refuse()
        if self._failure:
            failure, self._failure = self._failure, None
            raise failure
        if self.closed:
            raise JepError("the recorder is closed")

    def settle(self, batches: Sequence[Batch] = ()) -> None:
        """Commit, unless one of `batches` is open. A failure is logged and kept for `check`."""
        if (
            batches
            and not self.batches.isdisjoint(batches)
            and len(self._waiting) < MAX_WAITING
            and self._waiting_bytes < MAX_WAITING_BYTES
        ):
            return
        try:
            self.commit()
        except JepError as failure:
            log.error("%s", failure)
            self._failure = failure

    def commit(self) -> None:
        """Commit all that waits. After a failure it still waits, for the next attempt."""
        if not (last := self._waiting[-1:]):
            return
        with self._committing:
            # A finalizer or a signal handler may record in the midst of this thread's commit.
            # It then only moves the goal, for the loop that it interrupted.
            [self._goal] = last
            while not self._goal.committed and self._waiting and not self._busy:
                self._busy = True
                try:
                    self._append()
                except Exception as error:
                    cause = self._rules.text(str(error))
                    raise JepError(f"could not record: {cause}") from None
                finally:
                    self._busy = False

    def require(self, record: Record) -> None:
        """Commit a waiting record now, or else take it back and raise."""
        with self._committing:  # or another thread could commit it between the two
            try:
                if not record.committed:
                    self.commit()
            finally:
                if not record.committed:
                    self._withdraw(record)
        if not record.committed:
            raise JepError("could not record: the event was refused, or came amid another commit")

    def admit(
        self,
        who: str,
        checks: Sequence[Callable[[Transaction], object]],
        start: Callable[[], Record],
        sync: bool | None,
    ) -> None:
        """Run `checks` and commit the record that `start` then makes, in one transaction."""
        with self._committing:
            self.commit()
            record, busy, self._busy = None, self._busy, True
            try:
                while record is None:
                    key = self.ledger.signer(who)
                    with self.ledger.transaction(sync) as transaction:
                        if transaction.registry.is_retired(key.public):
                            continue  # by another process, as this one has only now seen
                        for check in checks:
                            check(transaction)
                        record = start()
                        transaction.add(self._signed(self._with_ancestors(record)))
                self._acknowledge()
            finally:
                self._busy = busy
                if record and not record.committed:
                    self._withdraw(record)
                self.settle()  # what the checks recorded, such as a refusal

    def close(self) -> None:
        """Commit what waits. Raises if that fails, or if an earlier write did."""
        for flush in self.before_close:
            flush()
        self.closed = True
        self.commit()
        if self._failure:
            self.check()

    def _append(self) -> None:
        if self._in_flight:
            self._resolve_doubt()
            return
        try:
            self.ledger.append(self._signed(self._waiting[:]))
        except KeyRetired:
            self.ledger.append(self._signed(self._waiting[:]))
        self._acknowledge()

    def _signed(self, records: list[Record]) -> list[Entry]:
        entries, signed = [], set()
        for record in records:
            unsigned, parents, relations = record.unsigned.copy(), [], []
            for parent, relation in record.links:
                if type(parent) is Record:
                    if not (parent.committed or parent in signed):
                        continue  # it was taken back, so there is nothing to point at
                    parent = Pinned(parent.identity, parent.signed.hash)
                parents.append(parent)
                relations.append(relation)
            key = self.ledger.signer(unsigned["who"])
            try:
                record.signed = _sign(jac.attach(unsigned, *parents, relation=relations), key)
            except Fault:
                self._withdraw(record)  # no later attempt could succeed, and all would wait for it
                raise
            signed.add(record)
            entries.append(Entry(record.signed.json, key.public, record.evidence))
        self._in_flight = records
        return entries

    def _acknowledge(self) -> None:
        for record in self._in_flight:
            record.committed, record.links, record.evidence = True, (), ()
        with self.ordering:
            self._waiting[:] = [record for record in self._waiting if not record.committed]
        self._in_flight, self._waiting_bytes = [], 0

    def _resolve_doubt(self) -> None:
        """An interrupt or a lost connection can hide a commit that happened. Never write twice."""
        record = self._in_flight[0]
        with self.ledger.transaction() as transaction:
            found = list(transaction.view.find(index.event_id(record.identity[1])))
        if any(data == record.signed.json for _, data in found):
            self._acknowledge()
        self._in_flight = []

    def _with_ancestors(self, record: Record) -> list[Record]:
        waiting, needed = self._waiting[:], {record}
        for each in reversed(waiting):
            if each in needed:
                needed.update(parent for parent, _ in each.links if type(parent) is Record)
        return [each for each in waiting if each in needed]

    def _withdraw(self, record: Record) -> None:
        with self._committing, suppress(ValueError):
            self._waiting.remove(record)


def _sign(prepared: Json, key: jep.SigningKey) -> jep.Event:
    """`jep.sign` without its walk over the event, whose free members the scribe has prepared."""
    prepared["sig"] = jws.sign(encode(prepared), key)
    data = encode(prepared)
    check_size(data)
    return jep.Event(data)
