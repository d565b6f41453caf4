"""`tree`: calls under the calls that made them, as a flat list with depths."""

from collections import deque
from collections.abc import Iterator
from itertools import chain, islice

from jepkit.review import calls
from jepkit.review.ancestry import Node, node
from jepkit.review.item import Item
from jepkit.review.source import Source
from jepkit.review.verdict import Checked, Shown


class Branch(Node):
    """A finished call is one branch: the summary of its end, with the parents of both events."""

    depth: int
    under: int | None
    """The position of the branch that this one hangs from."""


class Tree(Checked):
    events: list[Branch]
    """Each branch before those under it."""
    more: bool
    """Whether the limit cut the list."""


def tree(source: Source, name: str | int | None = None, *, limit: int | None = None) -> Tree:
    """What hangs from one event by `ref`, or all but the ledger's own events."""
    walk = _Walk(source)
    if name is None:
        if not limit:
            deque(source.everything(), 0)  # checks them all, as the walk meets them in no order
        branches = walk.everything()
    else:
        item = source.named(name)
        branches = walk.down(calls.start_of(source, item) or item)
    events = list(islice(branches, limit or None))
    checked = walk.shown.checked()
    return {**checked, "events": events, "more": next(branches, None) is not None}


class _Walk:
    def __init__(self, source: Source) -> None:
        self.source, self.shown = source, Shown(source)
        self.seen: set[int] = set()

    def everything(self) -> Iterator[Branch]:
        for item in self.source.find():
            if item.position not in self.seen and (not self.source.is_own(item) or item.bad):
                yield from self.down(self._top(item))
                yield from self.down(item)  # in case a damaged index did not lead back to it

    def down(self, top: Item) -> Iterator[Branch]:
        source = self.source
        stack: list[tuple[int, int, int | None]] = [(top.position, 0, None)]
        while stack:
            position, depth, under = stack.pop()
            if position in self.seen:
                continue
            self.seen.add(position)
            item = source.at(position)
            branch: Branch = {**node(self.shown, item), "depth": depth, "under": under}
            below = iter(()) if item.bad else source.children(item)
            if branch["end"] and branch["end"] not in self.seen:
                self.seen.add(branch["end"])
                last = node(self.shown, end := source.at(branch["end"]))
                known = {edge["hash"] for edge in branch["parents"]}
                later = [edge for edge in last["parents"][1:] if edge["hash"] not in known]
                branch = {**branch, **last, "parents": branch["parents"] + later}
                below = chain(below, source.children(end))
            yield branch
            children = sorted((child.position for child in below), reverse=True)
            stack += ((child, depth + 1, branch["position"]) for child in children)

    def _top(self, item: Item) -> Item:
        """The root above an event. In a trace it may come later in the file."""
        climbed = {item.position}
        while item.links and item.links[0].is_ref and not item.bad:
            _, parent, exact = self.source.resolve(item.links[0])
            if not (parent and exact) or parent.position in self.seen or parent.position in climbed:
                break
            climbed.add((item := parent).position)
        return item
