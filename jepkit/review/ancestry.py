"""Walking back from an event along the dependencies that it and its ancestors declare."""

from typing import TypedDict

from jac.chain import BREAK, EVENT
from jac.edges import ancestors
from jepkit.review.item import Item
from jepkit.review.source import Parent
from jepkit.review.summary import Summary
from jepkit.review.verdict import Shown


class Edge(TypedDict):
    """One declared dependency."""

    position: int | None
    """The parent, if it is here."""
    relation: str | None
    kind: str
    hash: str | None
    gap: str | None
    """Why the link is not followed, if it should lead to an event."""


class Node(Summary):
    parents: list[Edge]


class Gap(TypedDict):
    position: int
    message: str


class Document(TypedDict):
    """Something outside the target that the event at `position` read, or says it rests on."""

    digest: str
    position: int


def node(shown: Shown, item: Item) -> Node:
    parents = shown.source.parents(item)
    for link, parent, exact in parents:
        if parent:
            shown.count(parent)
        if parent and not exact and not parent.bad:
            shown.mismatch(item.position, link, parent)
    return {**shown.summary(item), "parents": [_edge(parent) for parent in parents]}


def followed(node: Node) -> list[int]:
    return [edge["position"] for edge in node["parents"] if edge["position"] and not edge["gap"]]


class Ancestry:
    """`nodes` holds the event and then its ancestors, nearest first. Bad parents end a branch."""

    def __init__(self, shown: Shown, item: Item, limit: int | None = None) -> None:
        """With `limit`, only so many of the nearest ancestors are visited."""
        self.nodes: dict[int, Node] = {}
        self.child_of: dict[int, int] = {}
        """The next step on a shortest way from each ancestor to the event."""

        def parents_of(position: int) -> list[int]:
            self.nodes[position] = here = node(shown, shown.source.at(position))
            for parent in (parents := followed(here)):
                if limit is None or len(self.child_of) < limit:
                    self.child_of.setdefault(parent, position)
            return [parent for parent in parents if parent in self.child_of]

        self.order = list(ancestors(item.position, parents_of))
        self.child_of.pop(item.position, None)  # it may be its own ancestor, by unpinned links

    def gaps(self) -> list[Gap]:
        gaps: list[Gap] = []
        for position, each in sorted(self.nodes.items()):
            causes = [edge["gap"] for edge in each["parents"] if edge["gap"]]
            if each["verdict"] == "invalid":
                causes.append("the event is invalid, so its links are not followed")
            elif each["status"] == "unfinished":
                causes.append("the call has no recorded end")
            gaps += ({"position": position, "message": cause} for cause in causes)
        return gaps

    def documents(self) -> list[Document]:
        documents: list[Document] = []
        for position, each in sorted(self.nodes.items()):
            outside = (e["hash"] for e in each["parents"] if e["kind"] not in (EVENT, BREAK))
            cited = [] if each["verdict"] == "invalid" else [each["document"], *outside]
            documents += ({"digest": one, "position": position} for one in cited if one)
        return documents


def _edge(parent: Parent) -> Edge:
    link, item, exact = parent
    gap = None
    if link.kind == BREAK:
        gap = "it declares that the link to its parent was lost"
    elif link.kind == EVENT and not item:
        gap = f"its parent {link.identity[1] if link.identity else link.digest} is not here"
    elif item and not exact:
        fault = "is invalid" if item.bad else "is not the event that it pins"
        gap = f"its parent at {item.position} {fault}"
    position = item.position if item else None
    return Edge(
        position=position, relation=link.relation, kind=link.kind, hash=link.digest, gap=gap
    )
