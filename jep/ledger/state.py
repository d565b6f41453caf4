"""A ledger's head, checked against its own key and the edge of its tree, in logarithmic time."""

from dataclasses import dataclass

from jep.database import DamagedError
from jep.errors import Fault
from jep.ledger import index, merkle, statements
from jep.ledger.checkpoint import Checkpoint
from jep.ledger.merkle import Edge
from jep.ledger.registry import Registry
from jep.ledger.view import View


@dataclass(slots=True)
class State:
    """Consistent in itself. That says nothing of the entries, or of whose ledger this is."""

    note: bytes
    edge: Edge
    registry: Registry

    @classmethod
    def read(cls, view: View, known: "State | None" = None) -> "State":
        """Raises `DamagedError`. `known` is an earlier state, whose registry this takes over."""
        try:
            head = Checkpoint.parse(view.note)
            if known and head.origin != known.registry.origin:
                raise DamagedError(f"{view.store.name} was replaced by another ledger")
            if known and head.size < known.edge.size:
                raise DamagedError(f"{view.store.name} was rolled back while it was open")
            registry = known.registry if known else Registry(head.origin)
            terms = index.label("topic", statements.REGISTRY), index.actor(registry.origin)
            for position, entry in view.find(*terms, first=known.edge.size + 1 if known else 1):
                if registry.is_own(entry):
                    registry.apply(position, entry)
            registry.check_head(head)
        except Fault as fault:
            raise DamagedError(f"{view.store.name} has no sound head: {fault}") from None
        edge = Edge.read(head.size, view.nodes)
        if edge.root() != head.root:
            raise DamagedError(f"{view.store.name} is damaged: its tree does not match its head")
        return cls(view.note, edge, registry)

    @property
    def head(self) -> Checkpoint:
        return Checkpoint.parse(self.note)

    def extends(self, earlier: Checkpoint, view: View) -> bool:
        if earlier.origin != self.registry.origin or not 0 < earlier.size <= self.edge.size:
            return False
        sizes = earlier.size, self.edge.size
        proof = merkle.prove_consistency(*sizes, view.nodes)
        return merkle.check_consistency(*sizes, proof, earlier.root, self.edge.root())

    def covers(self, position: int, entry: bytes, view: View) -> bool:
        """Whether the head commits to `entry` at `position`."""
        if not 1 <= position <= self.edge.size:
            return False
        place = position - 1, self.edge.size
        proof = merkle.prove_inclusion(*place, view.nodes)
        return merkle.check_inclusion(merkle.leaf_hash(entry), *place, proof, self.edge.root())
