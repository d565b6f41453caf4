"""Selections and bundles: some of a ledger's events, each with its own proof."""

from collections.abc import Iterable, Iterator

from jep.errors import Fault
from jep.files import StrPath, read_text
from jep.ledger.proofs import Inclusion
from jep.ledger.registry import Registry
from jep.ledger.view import Row
from jepkit.audit.options import Options
from jepkit.proofs import bundle
from jepkit.proofs.excerpt import Excerpt, Proven
from jepkit.proofs.selection import Selection
from jepkit.review.judges import HeadJudge
from jepkit.review.scratch import Scratch


def read_excerpt(kind: str, path: StrPath) -> tuple[Excerpt, list[bytes]]:
    """It, and the lines of evidence that it holds itself."""
    return bundle.decode(read_text(path)) if kind == "bundle" else (Selection(path).excerpt(), [])


class ExcerptJudge(HeadJudge):
    """Loads the events into `store`, and checks their proofs on the way."""

    def __init__(self, excerpt: Excerpt, store: Scratch, options: Options) -> None:
        super().__init__(options)
        self._head, self._unproven = excerpt.head, set[int]()
        self.size = store.load(self._rows(excerpt.events))
        try:
            self._judge_by(self._registry_of(excerpt.registry))
        except Fault as fault:
            self.doubts.append(fault)
        self.faults += self.doubts

    def suspects(self, position: int, entry: bytes) -> bool:
        return position in self._unproven

    def _registry_of(self, statements: Iterable[Proven]) -> Registry:
        registry = Registry(self._head.origin)
        for position, entry, _ in self._rows(statements):
            if position in self._unproven or not registry.is_own(entry):
                raise Fault("ERR_PROOF_INVALID", f"the registry event {position} is not proven")
            registry.apply(position, entry)
        registry.check_head(self._head)
        return registry

    def _rows(self, listed: Iterable[Proven]) -> Iterator[Row]:
        last = 0
        for position, entry, hashes in listed:
            if not last < position < 1 << 53:
                raise Fault("ERR_PROOF_INVALID", f"the position {position} is out of order")
            if not Inclusion(position - 1, hashes, self._head).covers(entry):
                self._unproven.add(position)
            yield (last := position), entry, b""
