"""The costly part of judging an event, which other processes can do ahead for many at once."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from hashlib import sha256

from jep.errors import Fault
from jepkit.audit.batch import batched
from jepkit.audit.options import Options
from jepkit.audit.pool import ordered_map

Row = tuple[int, bytes]
Examine = Callable[[int, bytes], list[Fault]]
"""Takes a position and its record. It does no I/O, and can be pickled."""


class Examiner:
    def __init__(self, examine: Examine, options: Options) -> None:
        self._examine, self._options = examine, options
        # By digest, as a damaged file may give other bytes when a position is read again.
        self._passed: dict[int, bytes] = {}

    def __call__(self, position: int, record: bytes) -> list[Fault]:
        passed = self._passed.pop(position, None)
        if passed and passed == sha256(record).digest():
            return []
        return self._examine(position, record)

    def ahead(self, rows: Iterable[Row], record_of: Callable[[int, bytes], bytes]) -> Iterator[Row]:
        """The same rows, each once its record has been examined."""
        waiting = deque[list[Row]]()

        def tasks() -> Iterator[list[Row]]:
            for batch in batched(rows):
                waiting.append(batch)
                yield [(position, record_of(position, entry)) for position, entry in batch]

        for passed in ordered_map(partial(_passing, self._examine), tasks(), self._options):
            self._passed.update(passed)
            yield from waiting.popleft()


def _passing(examine: Examine, records: list[Row]) -> dict[int, bytes]:
    return {at: sha256(record).digest() for at, record in records if not examine(at, record)}
