"""Inclusion of many entries under one head, at about one hash each when they lie close together."""

from jep.ledger.merkle import Edge, Node, NodeReader, leaf_hash, node_hash

_REMEMBERED = 1 << 14


class Inclusion:
    """Climbs from a leaf as RFC 9162 §2.1.3.2 does, but only as far as a node already proven."""

    def __init__(self, edge: Edge, reader: NodeReader) -> None:
        """`edge` must have been checked against the signed root."""
        levels = [level for level in range(edge.size.bit_length()) if edge.size >> level & 1]
        peaks = [(level, edge.size >> level << level) for level in reversed(levels)]
        self._peaks = dict(zip(peaks, edge.hashes, strict=True))
        self._proven = dict(self._peaks)
        self._size, self._reader = edge.size, reader

    def covers(self, position: int, entry: bytes) -> bool:
        if not 1 <= position <= self._size:
            return False
        if len(self._proven) > _REMEMBERED:
            self._proven = dict(self._peaks)
        level, end, value = 0, position, leaf_hash(entry)
        met: dict[Node, bytes] = {}
        while (level, end) not in self._proven:
            is_left = end >> level & 1
            beside = level, end + (1 << level) if is_left else end - (1 << level)
            [sibling] = self._reader([beside])
            if len(sibling) != len(value):
                return False
            met[level, end], met[beside] = value, sibling
            value = node_hash(value, sibling) if is_left else node_hash(sibling, value)
            level, end = level + 1, max(end, beside[1])
        if self._proven[level, end] != value:
            return False
        self._proven.update(met)
        return True
