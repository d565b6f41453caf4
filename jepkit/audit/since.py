"""Finding, among entries that were verified before, those that bear on the new ones."""

from collections.abc import Iterator

import orjson

from jac.graph import Graph
from jep.canonical import digest
from jep.event import Event
from jep.ledger.export import Export
from jep.ledger.registry import Registry
from jep.ledger.view import View


def earlier_context(
    source: View | Export, first: int, registry: Registry, graph: Graph, ids: set[str]
) -> Iterator[tuple[int, Event]]:
    """The parents that `graph` lacks, events with one of the new `ids`, and terminations.

    The entries are read themselves, since `--since` has not checked the index.
    """
    missing = graph.missing()
    ids = ids | {link.identity[1] for link in missing if link.identity}
    hashes = {link.digest for link in missing if not link.identity}
    for position, entry, _ in source.entries(1):
        if position >= first:
            return
        fields = orjson.loads(entry)
        named = (fields.get("id") or fields["nonce"]) in ids
        if named or fields["verb"] == "T" or (hashes and digest(entry) in hashes):
            yield position, registry.event(position, entry)
