"""Finding, among entries that were verified before, those that bear on the new ones."""

from collections.abc import Iterator

import orjson

from jac.graph import Graph
from jep.canonical import digest
from jep.errors import JepError
from jep.event import Event
from jep.ledger.export import Export
from jep.ledger.registry import Registry
from jep.ledger.view import View
from jepkit.audit.anchors import Timeline


def earlier_context(
    source: View | Export,
    first: int,
    registry: Registry,
    graph: Graph,
    ids: set[str],
    timeline: Timeline | None = None,
) -> Iterator[tuple[int, Event]]:
    """The parents that `graph` lacks, events with one of the new `ids`, and terminations.

    The entries are read themselves, since `--since` has not checked the index. `timeline` is told
    their claimed times on the way.
    """
    missing = graph.missing()
    ids = ids | {link.identity[1] for link in missing if link.identity}
    hashes = {link.digest for link in missing if not link.identity}
    for position, entry, _ in source.entries(1):
        if position >= first:
            return
        try:
            fields = orjson.loads(entry)
            if timeline:
                timeline.take([(position, fields["when"])])
            named = (fields.get("id") or fields["nonce"]) in ids
            if named or fields["verb"] == "T" or (hashes and digest(entry) in hashes):
                yield position, registry.event(position, entry)
        except (ValueError, LookupError, TypeError, AttributeError):
            cause = f"entry {position} is no event, so the head given to --since never verified"
            raise JepError(f"{cause}; verify in full") from None
