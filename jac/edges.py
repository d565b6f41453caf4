"""Every edge that an event declares, in one form whichever convention wrote it."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

from jac.chain import (
    BREAK,
    CHAIN,
    EVENT,
    PARENTS,
    RECORD_KINDS,
    RELATIONS,
    identity_in,
    is_parent_entry,
)
from jac.sdk import ORDER, TASK
from jep import is_digest
from jep.canonical import Json

OTHER = "other-reference"

Vertex = TypeVar("Vertex", bound=Hashable)


class Link(NamedTuple):
    """An edge to a parent. Beside an identity, `digest` is a pin."""

    identity: tuple[str, str] | None
    digest: str | None
    kind: str  # a v0.5 `based_on_type`, or "other-reference" for a `ref` of another type
    relation: str | None = None  # None if only `ref` or jep-agent-sdk declares the edge
    is_ref: bool = False  # the event's `ref`, and so the target of a V or T
    order: bool = False  # names the record written just before
    order_only: bool = False  # and declares no dependency on it


def links(fields: Json) -> list[Link]:
    """The edges of an event whose Core shape is good, `ref` first, each target once.

    A malformed extension adds nothing here: its handler reports it. A root has no edge. A
    declared break is a link of the kind "declared-break".
    """
    ext = fields.get("ext") or {}
    declared = _ref_and_chain(fields.get("ref"), ext.get(CHAIN))
    if PARENTS in ext and isinstance(parents := ext[PARENTS].get("parents"), list):
        declared += [
            Link((entry["who"], entry["id"]), entry["hash"], EVENT, entry["relation"])
            for entry in parents
            if is_parent_entry(entry)
        ]
    if TASK in ext and (task := _target(ext[TASK].get("task_based_on"))):
        declared.append(Link(*task))
    if ORDER in ext:
        identity, pin = identity_in(ext[ORDER].get("previous")), ext[ORDER].get("artifact_hash")
        if identity and is_digest(pin):
            declared.append(Link(identity, pin, EVENT, None, False, True, True))
    return _merged(declared) if len(declared) > 1 else declared


def _target(ref: Any) -> tuple[tuple[str, str] | None, str | None, str] | None:
    """The identity, digest and kind that a Core reference names; None if it is malformed."""
    if not isinstance(ref, dict):
        return (None, ref, EVENT) if is_digest(ref) else None
    kind, value, pin = ref.get("type"), ref.get("value"), ref.get("hash")
    if kind == "jep:event":
        if identity := identity_in(value):
            return identity, pin if is_digest(pin) else None, EVENT
        return (None, value, EVENT) if is_digest(value) else None  # only Core 0.6 allows this
    if kind and isinstance(kind, str) and "value" in ref:
        return None, value if is_digest(value) else None, OTHER
    return None


def _ref_and_chain(ref: Any, chain: Json | None) -> list[Link]:
    """These two nearly always name one parent, which is then read once."""
    target = None if ref is None else _target(ref)
    kind, parent, relation = (
        (chain.get("based_on_type"), chain.get("based_on"), chain.get("relation"))
        if chain
        else (None, None, None)
    )
    if relation not in RELATIONS:
        relation = None
    declared = []
    if target:
        identity, digest, named = target
        if digest and digest == parent:
            if kind == named == EVENT:
                return [Link(identity, digest, EVENT, relation, True)]
            if kind in RECORD_KINDS and not identity:  # the link says what a bare digest names
                return [Link(None, digest, str(kind), relation, True)]
        declared.append(Link(identity, digest, named, None, True))
    if kind == BREAK:
        declared.append(Link(None, parent if is_digest(parent) else None, BREAK, BREAK))
    elif (kind == EVENT or kind in RECORD_KINDS) and is_digest(parent):
        declared.append(Link(None, parent, str(kind), relation))
    return declared


def _merged(declared: list[Link]) -> list[Link]:
    """Join links that share a digest or an identity, unless they contradict each other."""
    merged: list[Link] = []
    slots: dict[Hashable, int] = {}
    for link in declared:
        names = [name for name in (link.digest, link.identity) if name]
        for name in names:
            slot = slots.get(name)
            if slot is not None and (both := _join(merged[slot], link)):
                merged[slot] = both
                break
        else:
            slot = len(merged)
            merged.append(link)
        for name in names:
            slots[name] = slot
    return merged


def _join(old: Link, new: Link) -> Link | None:
    identity, digest = old.identity or new.identity, old.digest or new.digest
    if old.kind != new.kind or new.identity not in (None, identity):
        return None
    if new.digest not in (None, digest):
        return None
    relation = old.relation or new.relation
    return Link(identity, digest, old.kind, relation, old.is_ref, old.order or new.order)


def ancestors(start: Vertex, parents_of: Callable[[Vertex], Iterable[Vertex]]) -> Iterator[Vertex]:
    """Everything that `start` descends from, nearest first, each once, even around a cycle."""
    seen = {start}
    queue = [start]
    for vertex in queue:  # the queue grows while it is read
        for parent in parents_of(vertex):
            if parent not in seen:
                seen.add(parent)
                queue.append(parent)
                yield parent
