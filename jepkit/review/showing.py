"""`show`: one event in full."""

from itertools import islice

from hjs.sealed import Classification
from jep.canonical import Json
from jepkit.review import calls
from jepkit.review.ancestry import Node, node
from jepkit.review.evidence import Evidence, evidence_of
from jepkit.review.source import Source
from jepkit.review.summary import Summary
from jepkit.review.verdict import Checked, Shown

NEIGHBOURS = 20


class Detail(Checked):
    summary: Node
    event: Json | None
    """As it stands in the target. None if it is not JSON that an event may hold."""
    parents: list[Summary]
    children: list[Summary]
    """The first of the events whose `ref` names it."""
    more_children: bool
    evidence: list[Evidence]
    """For the end of a call, that of its start too."""


def show(source: Source, name: str | int, *, evidence: Classification | None = None) -> Detail:
    """With `evidence`, content up to that classification is read, which a ledger records."""
    shown, item = Shown(source), source.named(name)
    summary = node(shown, item)
    parents = [shown.summary(parent) for _, parent, _ in source.parents(item) if parent]
    below = iter(()) if item.bad else source.children(item)
    children = [shown.summary(child) for child in islice(below, NEIGHBOURS)]
    held = evidence_of(shown, [*filter(None, [calls.start_of(source, item)]), item], evidence)
    return {
        **shown.checked(),
        "summary": summary,
        "event": item.event,
        "parents": parents,
        "children": children,
        "more_children": next(below, None) is not None,
        "evidence": held,
    }
