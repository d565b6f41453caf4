"""Which events of a ledger a selection takes. Positions come in ascending order."""

from collections.abc import Iterator

import jac
from jep.canonical import Json, decode
from jep.errors import JepError
from jep.ledger import index
from jepkit.proofs.prover import Prover


def engagement_of(event: Json) -> object:
    what = event.get("what")
    return what.get("engagement") if isinstance(what, dict) else None


def of_engagement(prover: Prover, name: str) -> list[int]:
    found = prover.view.find(index.label("engagement", name))
    positions = [at for at, _ in found if engagement_of(decode(prover.entry(at))) == name]
    if not positions:
        raise JepError(f"no event belongs to the engagement {name!r:.100}")
    return positions


def with_ancestors(prover: Prover, position: int) -> list[int]:
    """Merely having been written earlier, as an order link says, makes no ancestor."""

    def parents(child: int) -> Iterator[int]:
        for link in jac.links(decode(prover.entry(child))):
            if link.kind == jac.EVENT and not link.order_only:
                yield from _targets(prover, link)

    return sorted([position, *jac.ancestors(position, parents)])


def _targets(prover: Prover, link: jac.Link) -> Iterator[int]:
    pin = link.digest or ""
    term = index.event_id(link.identity[1]) if link.identity else index.event_hash(pin)
    for position, _ in prover.view.find_any([term]):
        event = prover.registry.event(position, prover.entry(position))
        if event.identity == link.identity if link.identity else event.hash == pin:
            yield position
