"""Verifying other producers' events and adding them to a ledger, all or none."""

import pickle
import tempfile
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple

import jac
from hjs import sealed
from jac.graph import Finding as LinkFinding
from jac.graph import Graph, node
from jep.errors import Fault, JepError
from jep.event import Event
from jep.files import StrPath
from jep.keys import PublicKey
from jep.ledger import Entry, Ledger, Transaction, index, statements
from jep.ledger.rules import STRICT
from jep.ledger.store import is_url, open_store
from jepkit.audit import Finding, Options, Report
from jepkit.audit.links import link_findings
from jepkit.audit.trace import Accepted, examine_trace
from jepkit.controls.approval import rule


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
            if not (_exists(ledger) or incoming.links_hold()):
                return Appended(incoming.report.conclude())
            with Ledger(ledger) as opened:
                return incoming.add_to(opened)
    except OSError as error:
        raise JepError(f"cannot hold the events in a temporary file: {error.strerror}") from None


def _exists(location: StrPath) -> bool:
    if not (is_url(location) or Path(location).exists()):
        return False
    store = open_store(location, writable=False)
    try:
        store.begin()
        return not store.is_blank()
    finally:
        store.rollback()
        store.disconnect()


class _Incoming:
    def __init__(
        self, graph: Graph, spool: IO[bytes], options: Options, files: Sequence[StrPath]
    ) -> None:
        self._graph, self._spool, self._rules = graph, spool, options.rules
        self.report = examine_trace(files, options, graph, lambda batch: pickle.dump(batch, spool))

    def links_hold(self) -> bool:
        self.report.notes = []
        for finding in link_findings(self._graph, self.report, self._is_excused):
            if finding.code == "ERR_TERMINATED_REFERENCE_REUSED":
                advice = (
                    "in a ledger, a use must be appended before the termination: name its file "
                    "first, or append it first with --partial"
                )
                finding = finding._replace(message=f"{finding.message}; {advice}")
            self.report.add([finding])
        return bool(self.report)

    def _is_excused(self, found: LinkFinding) -> bool:
        if found.code == "ERR_ORDER_BROKEN" and found.other and found.other < found.position:
            # The graph sees one file, but a chain may go on from anywhere in an earlier one.
            return any(found.other <= before < found.position for before, _ in self.report.files)
        return self._rules.partial and found.severity == "gap"

    def add_to(self, ledger: Ledger) -> Appended:
        report = self.report
        with ledger.transaction() as transaction:
            self._recall(transaction)
            if not self.links_hold():
                return Appended(report.conclude())
            repeats = set(self._graph.redundant())
            keys = self._check_signers(transaction, repeats)
            if report and self._is_awaited(transaction, repeats):
                self._check_whole(transaction, repeats)
            if not report:
                return Appended(report.conclude())
            if added := report.events - len(repeats):
                transaction.admit(keys)
                if self._rules != STRICT:
                    transaction.state(statements.imported(added, self._rules, self._gaps(repeats)))
                for batch in self._batches():
                    new = (each for each in batch if each[0] not in repeats)
                    transaction.add([Entry(data, key) for _, _, data, key in new])
            return Appended(report.conclude(), added, len(repeats), transaction.size)

    def _batches(self) -> Iterator[list[Accepted]]:
        end = self._spool.seek(0, 2)
        self._spool.seek(0)
        while self._spool.tell() < end:
            yield pickle.load(self._spool)

    def _new(self, repeats: set[int]) -> Iterator[Accepted]:
        return (each for batch in self._batches() for each in batch if each[0] not in repeats)

    def _gaps(self, repeats: set[int]) -> list[int]:
        """Which of the new events, counted from 1, were excused a link."""
        excused = {note.position for note in self.report.notes if note.check == "chain_integrity"}
        new = enumerate(self._new(repeats), 1) if excused else ()
        return [number for number, (position, *_) in new if position in excused]

    def _recall(self, transaction: Transaction) -> None:
        """Show the graph the stored events that the new ones repeat, contradict or stand on."""
        for batch in self._batches():
            self._recall_any(transaction, [index.event_id(id) for _, id, _, _ in batch])
        missing = iter(self._graph.missing())
        while links := list(islice(missing, 500)):
            ids = [index.event_id(link.identity[1]) for link in links if link.identity]
            hashes = [index.event_hash(link.digest) for link in links if link.digest]
            self._recall_any(transaction, ids + hashes)

    def _recall_any(self, transaction: Transaction, terms: list[bytes]) -> None:
        view, stored = transaction.view, transaction.registry.event
        found = [(position, stored(position, data)) for position, data in view.find_any(terms)]
        delegations = [event for _, event in found if event.fields["verb"] == "D"]
        copies = view.find_any([index.event_id(event.identity[1]) for event in delegations])
        found += ((position, stored(position, data)) for position, data in copies)
        delegations = [event for _, event in found if event.fields["verb"] == "D"]
        names = {name for event in delegations for name in (event.identity[1], event.hash)}
        for position, data in view.find_any([index.refers_to(name) for name in names]):
            if (event := stored(position, data)).fields["verb"] == "T":
                found.append((position, event))
        if found:
            self._graph.add(node(position, event, context=True) for position, event in found)

    def _check_signers(self, transaction: Transaction, repeats: set[int]) -> list[PublicKey]:
        """The new events' keys. Whatever this ledger would later fail is refused now."""
        registry, keys = transaction.registry, dict[PublicKey, None]()
        origin = registry.origin.encode()
        for position, _, data, key in self._new(repeats):
            keys[key] = None
            try:
                registry.check_in_force(key, transaction.size + 1)
                if origin in data or key.belongs_to(registry.origin):
                    _refuse_own(Event(data), key, registry.origin)
            except Fault as fault:
                self.report.fault(fault, "actor_binding", position)
        return list(keys)

    def _is_awaited(self, transaction: Transaction, repeats: set[int]) -> bool:
        """Whether a new event is a parent that an earlier, partial append lacked."""
        spans = [each.gaps for each in transaction.registry.imports if each.gaps]
        if not spans:
            return False
        new = (Event(data) for _, _, data, _ in self._new(repeats))
        names = {name for event in new for name in (event.hash, event.identity)}
        return any(
            link.digest in names or link.identity in names
            for span in spans
            for _, data, _ in transaction.view.entries(*span)
            for link in jac.links(Event(data).fields)
        )

    def _check_whole(self, transaction: Transaction, repeats: set[int]) -> None:
        """A late parent can turn stored events bad, so the ledger is judged as it would be."""
        size, stored = transaction.size, transaction.registry.event
        with Graph() as graph:
            graph.add(node(at, stored(at, data)) for at, data, _ in transaction.view.entries())
            known = {(found.position, found.code) for found in graph.findings(False)}
            graph.add(
                node(size + position, self._rules.event(data))
                for position, _, data, _ in self._new(repeats)
            )
            for found in graph.findings(False):
                is_new = found.severity == "failure" and (found.position, found.code) not in known
                if is_new and found.code != "ERR_ORDER_BROKEN":  # a partial append allows for it
                    self.report.add([_as_refusal(found, size)])


def _as_refusal(found: LinkFinding, size: int) -> Finding:
    """Positions beyond `size` are those of new events."""
    if found.position > size:
        return Finding(found.position - size, found.code, found.message, "chain_integrity")
    cause = found.other - size if found.other and found.other > size else None
    message = f"the event at position {found.position} of the ledger would fail: {found.message}"
    return Finding(cause, found.code, message, "chain_integrity")


def _refuse_own(event: Event, key: PublicKey, origin: str) -> None:
    fields = event.fields
    if fields["who"] == origin or key.belongs_to(origin):
        raise Fault("ERR_KEY_NOT_BOUND_TO_ACTOR", "only the ledger itself writes in its name")
    if fields.get("aud") == origin and rule.is_gated_start(fields):
        raise Fault(rule.MISSING, "it claims to have passed this ledger's gate, and did not")
    if fields.get("aud") == origin and sealed.EXTENSION in fields.get("ext", ()):
        raise Fault(
            "ERR_EVIDENCE_MISSING", "it was recorded for this ledger, which lacks its evidence"
        )
