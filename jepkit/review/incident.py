"""`review`: a failure, and what the record says that it stood on."""

from collections import defaultdict

from jac.edges import ancestors
from jepkit.review import calls
from jepkit.review.ancestry import Ancestry, Document, Gap, Node, followed
from jepkit.review.evidence import Evidence, evidence_of
from jepkit.review.item import Item
from jepkit.review.listing import Filter
from jepkit.review.source import Source
from jepkit.review.summary import Summary
from jepkit.review.verdict import Checked, Shown

BOUNDARY = (
    "This shows what the signers recorded, and the dependencies that they declared. It is no "
    "proof of liability, causation, compliance or completeness."
)


class Review(Checked):
    event: Node | None
    """None if no event was named and no failure was found."""
    earliest_failure: Node | None
    """The failure among its ancestors that no other precedes; else itself, if it failed."""
    passed_on_by: list[Summary]
    """If no event was named: the later failures that declare it as their cause."""
    path: list[int]
    """From a root, or a gap, through the earliest failure to the event."""
    ancestors: list[Node]
    """All of them, nearest first."""
    documents: list[Document]
    gaps: list[Gap]
    evidence: list[Evidence]
    """That of the event and of the earliest failure. None is opened."""
    boundary: str


def review(source: Source, name: str | int | None = None, *, limit: int | None = None) -> Review:
    """Without a name: the latest failure that did not merely pass on another's exception.

    With `limit`, the answer is about only so many of the nearest ancestors.
    """
    shown = Shown(source)
    item, passed_on = _latest_failure(shown) if name is None else (source.named(name), [])
    if item is None:
        return {
            **shown.checked(),
            "event": None,
            "earliest_failure": None,
            "boundary": BOUNDARY,
            "passed_on_by": [],
            "path": [],
            "ancestors": [],
            "documents": [],
            "gaps": [],
            "evidence": [],
        }
    item = calls.end_of(source, item) or item
    ancestry = Ancestry(shown, item, limit)
    earliest = _earliest_failure(ancestry.nodes)
    principal = (ancestry.nodes[at] for at in {earliest or item.position, item.position})
    positions = {at for each in principal for at in (each["start"], each["position"]) if at}
    evidence = evidence_of(shown, [source.at(at) for at in sorted(positions)], None)
    passed_on_by = [shown.summary(source.at(position)) for position in passed_on]
    return {
        **shown.checked(),
        "event": ancestry.nodes[item.position],
        "earliest_failure": ancestry.nodes[earliest] if earliest else None,
        "passed_on_by": passed_on_by,
        "path": _path(ancestry, earliest or item.position),
        "ancestors": [ancestry.nodes[position] for position in ancestry.order],
        "documents": ancestry.documents(),
        "gaps": ancestry.gaps(),
        "evidence": evidence,
        "boundary": BOUNDARY,
    }


def _latest_failure(shown: Shown) -> tuple[Item | None, list[int]]:
    """It, and the positions of the failures that passed it on."""
    source, failed = shown.source, Filter(status="failed")
    effects: dict[int, list[int]] = defaultdict(list)
    latest = None
    for item in failed.candidates(source, 1, source.size, reverse=True):
        if not failed.admits(item) or item.bad:
            if failed.admits(item) or item.suspect:
                shown.count(item)
            continue
        latest = latest or item
        causes = [
            parent.position
            for link, parent, exact in source.parents(item)
            if link.relation == "caused-by" and exact and parent and failed.admits(parent)
        ]
        if not causes:
            return item, sorted(ancestors(item.position, effects.__getitem__))
        for cause in causes:
            effects[cause].append(item.position)
    return latest, []


def _earliest_failure(nodes: dict[int, Node]) -> int | None:
    """Links decide what came first, since the lines of a trace may be in any order."""
    failed = {
        at
        for at, each in nodes.items()
        if each["status"] == "failed" and each["verdict"] != "invalid"
    }
    children: dict[int, list[int]] = defaultdict(list)
    for position, each in nodes.items():
        for parent in followed(each):
            children[0 if parent in failed else parent].append(position)
    return min(failed.difference(ancestors(0, children.__getitem__)) or failed, default=None)


def _path(ancestry: Ancestry, through: int) -> list[int]:
    onwards = [through]
    while (child := ancestry.child_of.get(onwards[-1])) is not None:
        onwards.append(child)
    backwards, unseen = [through], ancestry.nodes.keys() - onwards
    while (parents := followed(ancestry.nodes[backwards[-1]])) and parents[0] in unseen:
        unseen.remove(parents[0])
        backwards.append(parents[0])
    return backwards[:0:-1] + onwards
