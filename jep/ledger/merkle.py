"""The Merkle tree of RFC 6962 §2.1 (RFC 9162 §2.1), with SHA-256. Indexes count from 0."""

from collections.abc import Callable, Iterable, Sequence
from hashlib import sha256

HASH_SIZE = 32
EMPTY_ROOT = sha256().digest()

Node = tuple[int, int]
"""A complete subtree: its level, and the number of entries up to and including its last."""

NodeReader = Callable[[Sequence[Node]], list[bytes]]


def leaf_hash(entry: bytes) -> bytes:
    return sha256(b"\0" + entry).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\1" + left + right).digest()


class Edge:
    """The roots of the complete subtrees that make up a tree, largest first.

    They give the tree's root, and are all that is needed to extend it.
    """

    __slots__ = ("hashes", "size")

    def __init__(self, size: int = 0, hashes: Iterable[bytes] = ()) -> None:
        self.size = size
        self.hashes = list(hashes)

    @classmethod
    def read(cls, size: int, reader: NodeReader) -> "Edge":
        return cls(size, reader(_cover(0, size)))

    def append(self, leaf: bytes) -> bytes:
        """Add a leaf. Returns it and each subtree that it completes, joined, lowest first."""
        completed = top = leaf
        size = self.size
        while size & 1:
            top = node_hash(self.hashes.pop(), top)
            completed += top
            size >>= 1
        self.hashes.append(top)
        self.size += 1
        return completed

    def root(self) -> bytes:
        return _fold(self.hashes)


def prove_inclusion(index: int, size: int, reader: NodeReader) -> list[bytes]:
    """PATH of RFC 9162 §2.1.3.1."""
    if not 0 <= index < size:
        raise ValueError(f"a tree of {size} has no leaf {index}")
    return _roots(_siblings(index, size), reader)


def root_from_inclusion(leaf: bytes, index: int, size: int, proof: Sequence[bytes]) -> bytes | None:
    """The root that the proof leads to, or None if it cannot be a proof for this place."""
    if not (0 <= index < size and _all_hashes(leaf, *proof)):
        return None
    siblings = _siblings(index, size)
    if len(siblings) != len(proof):
        return None
    for (start, _), sibling in zip(siblings, proof, strict=True):
        leaf = node_hash(leaf, sibling) if start > index else node_hash(sibling, leaf)
    return leaf


def check_inclusion(
    leaf: bytes, index: int, size: int, proof: Sequence[bytes], root: bytes
) -> bool:
    return root_from_inclusion(leaf, index, size, proof) == root


def prove_consistency(old: int, new: int, reader: NodeReader) -> list[bytes]:
    """PROOF of RFC 9162 §2.1.4.1."""
    if not 0 < old <= new:
        raise ValueError(f"no consistency proof leads from {old} entries to {new}")
    shared, siblings = _consistency_ranges(old, new)
    return _roots([shared, *siblings] if shared[0] else siblings, reader)


def root_from_consistency(
    old: int, new: int, proof: Sequence[bytes], old_root: bytes
) -> bytes | None:
    """The new root that the proof leads to, or None if it does not start from `old_root`."""
    if not (0 < old <= new and _all_hashes(old_root, *proof)):
        return None
    shared, siblings = _consistency_ranges(old, new)
    hashes = list(proof) if shared[0] else [old_root, *proof]
    if len(hashes) != len(siblings) + 1:
        return None
    before = after = hashes[0]
    for (start, _), sibling in zip(siblings, hashes[1:], strict=True):
        if start >= old:
            after = node_hash(after, sibling)
        else:
            before, after = node_hash(sibling, before), node_hash(sibling, after)
    return after if before == old_root else None


def check_consistency(
    old: int, new: int, proof: Sequence[bytes], old_root: bytes, new_root: bytes
) -> bool:
    return root_from_consistency(old, new, proof, old_root) == new_root


def _siblings(index: int, size: int) -> list[tuple[int, int]]:
    """The ranges of entries beside the path from a leaf to the root, deepest first."""
    start, stop, ranges = 0, size, []
    while stop - start > 1:
        middle = start + (1 << (stop - start - 1).bit_length() - 1)
        if index < middle:
            ranges.append((middle, stop))
            stop = middle
        else:
            ranges.append((start, middle))
            start = middle
    return ranges[::-1]


def _consistency_ranges(old: int, new: int) -> tuple[tuple[int, int], list[tuple[int, int]]]:
    """The largest subtree of the new tree that ends where the old one does, and its siblings."""
    start, siblings = old - 1, _siblings(old - 1, new)
    while siblings and siblings[0][0] < old:
        start = siblings.pop(0)[0]
    return (start, old), siblings


def _cover(start: int, stop: int) -> list[Node]:
    nodes = []
    while start < stop:
        level = (stop - start).bit_length() - 1
        start += 1 << level
        nodes.append((level, start))
    return nodes


def _roots(ranges: list[tuple[int, int]], reader: NodeReader) -> list[bytes]:
    covers = [_cover(*span) for span in ranges]
    hashes = iter(reader([node for cover in covers for node in cover]))
    return [_fold([next(hashes) for _ in cover]) for cover in covers]


def _fold(hashes: list[bytes]) -> bytes:
    root = hashes[-1] if hashes else EMPTY_ROOT
    for left in hashes[-2::-1]:
        root = node_hash(left, root)
    return root


def _all_hashes(*values: bytes) -> bool:
    return all(len(value) == HASH_SIZE for value in values)
