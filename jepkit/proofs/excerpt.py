"""What a bundle and a selection both hold: some entries of a ledger, and what vouches for them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from jep.ledger.checkpoint import Checkpoint


class Proven(NamedTuple):
    """An entry, and its inclusion proof under the excerpt's head."""

    position: int
    entry: bytes
    hashes: list[bytes]


class Earlier(NamedTuple):
    """A head with its timestamp or cosignatures, and its consistency proof to the excerpt's."""

    name: str
    head: Checkpoint
    token: bytes | None
    hashes: list[bytes]


class Excerpt(NamedTuple):
    """Entries are in order. `events` can be read once, so that memory need not grow with them."""

    head: Checkpoint
    events: Iterable[Proven]
    registry: Sequence[Proven]
    """The ledger's own events: from its first key to those of the head and `events`; its scope."""
    earlier: Sequence[Earlier]
