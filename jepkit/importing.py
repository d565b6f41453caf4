"""Verifying other producers' events and adding them to a ledger, all or none."""

import pickle
import tempfile
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple

from hjs import sealed
from jac.graph import Graph, node
from jep.errors import Fault, JepError
from jep.event import Event
from jep.files import StrPath
from jep.keys import PublicKey
from jep.ledger import Entry, Ledger, Transaction, index, statements
from jep.ledger.rules import STRICT
from jep.ledger.store import is_url
from jepkit.audit import Options, Report
from jepkit.audit.links import link_findings
from jepkit.audit.trace import Accepted, examine_trace


class Appended(NamedTuple):
    """Falsy if the events were refused: `report` then says why, and nothing was added."""

    report: Report
    added: int = 0
    repeated: int = 0
    size: int | None = None

    def __bool__(self) -> bool:
        return bool(self.report)


def append(ledger: Ledger | StrPath, *files: StrPath, options: Options) -> Appended:
    """Add the events of `files`, unchanged. A ledger that does not exist yet is created.

    Signatures are checked before the ledger is locked; links and conflicts while it is.
    """
    try:
        with Graph() as graph, tempfile.TemporaryFile() as spool:
            incoming = _Incoming(graph, spool, options, files)
            if not incoming.report:
                return Appended(incoming.report.conclude())
            if isinstance(ledger, Ledger):
                return incoming.add_to(ledger)
            if not (is_url(ledger) or Path(ledger).exists() or incoming.links_hold()):
                return Appended(incoming.report.conclude())
            with Ledger(ledger) as opened:
                return incoming.add_to(opened)
    except OSError as error:
        raise JepError(f"cannot hold the events in a temporary file: {error.strerror}") from None


class _Incoming:
    def __init__(
        self, graph: Graph, spool: IO[bytes], options: Options, files: Sequence[StrPath]
    ) -> None:
        self._graph, self._spool, self._rules = graph, spool, options.rules
        self.report = examine_trace(files, options, graph, lambda batch: pickle.dump(batch, spool))

    def links_hold(self) -> bool:
        partial, self.report.notes = self._rules.partial, []
        self.report.add(
            link_findings(
                self._graph, self.report, lambda found: partial and found.severity == "gap"
            )
        )
        return bool(self.report)

    def add_to(self, ledger: Ledger) -> Appended:
        report = self.report
        with ledger.transaction() as transaction:
            self._recall(transaction)
            if not self.links_hold():
                return Appended(report.conclude())
            repeats = set(self._graph.redundant())
            keys = self._check_signers(transaction, repeats)
            if not report:
                return Appended(report.conclude())
            if added := report.events - len(repeats):
                transaction.admit(keys)
                if self._rules != STRICT:
                    transaction.state(statements.imported(added, self._rules))
                for batch in self._batches():
                    new = (each for each in batch if each[0] not in repeats)
                    transaction.add([Entry(data, key) for _, _, data, key in new])
            return Appended(report.conclude(), added, len(repeats), transaction.size)

    def _batches(self) -> Iterator[list[Accepted]]:
        end = self._spool.seek(0, 2)
        self._spool.seek(0)
        while self._spool.tell() < end:
            yield pickle.load(self._spool)

    def _recall(self, transaction: Transaction) -> None:
        """Show the graph the stored events that the new ones repeat, contradict or stand on."""
        for batch in self._batches():
            self._recall_any(transaction, [index.event_id(id) for _, id, _, _ in batch])
        missing = iter(self._graph.missing())
        while links := list(islice(missing, 500)):
            ids = [index.event_id(link.identity[1]) for link in links if link.identity]
            hashes = [index.event_hash(link.digest[7:]).low for link in links if link.digest]
            self._recall_any(transaction, ids + hashes)

    def _recall_any(self, transaction: Transaction, terms: list[bytes]) -> None:
        view, stored = transaction.view, transaction.registry.event
        found = [(position, stored(position, data)) for position, data in view.find_any(terms)]
        delegations = [event for _, event in found if event.fields["verb"] == "D"]
        names = [name for event in delegations for name in (event.identity[1], event.hash)]
        for position, data in view.find_any([index.refers_to(name) for name in names]):
            if (event := stored(position, data)).fields["verb"] == "T":
                found.append((position, event))
        if found:
            self._graph.add(node(position, event, context=True) for position, event in found)

    def _check_signers(self, transaction: Transaction, repeats: set[int]) -> list[PublicKey]:
        """The new events' keys. Whatever this ledger would later fail is refused now."""
        registry, keys = transaction.registry, dict[PublicKey, None]()
        origin = registry.origin.encode()
        for batch in self._batches():
            for position, _, data, key in (each for each in batch if each[0] not in repeats):
                keys[key] = None
                try:
                    registry.check_in_force(key, transaction.size + 1)
                    if origin in data or key.belongs_to(registry.origin):
                        _refuse_own(Event(data), key, registry.origin)
                except Fault as fault:
                    self.report.fault(fault, "actor_binding", position)
        return list(keys)


def _refuse_own(event: Event, key: PublicKey, origin: str) -> None:
    fields = event.fields
    if fields["who"] == origin or key.belongs_to(origin):
        raise Fault("ERR_KEY_NOT_BOUND_TO_ACTOR", "only the ledger itself writes in its name")
    if fields.get("aud") == origin and sealed.EXTENSION in fields.get("ext", ()):
        raise Fault(
            "ERR_EVIDENCE_MISSING", "it was recorded for this ledger, which lacks its evidence"
        )
