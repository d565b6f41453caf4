"""Telling cheaply whether a target may have changed.

No connection is kept for `PRAGMA data_version`: it would stop the last writer from folding its
journal into the database, and a copy of that file alone would then lack the latest events.
"""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from jep.files import StrPath
from jep.ledger.store import is_url
from jep.ledger.view import View

SETTLING = 2.0
"""Seconds in which a second write may get the same time, or a commit may follow its write."""


class Stamp(NamedTuple):
    """One that is not `settled` differs from itself later on, so its verdict is made again."""

    files: list[tuple[str, int, int, float, float]]
    database: object
    settled: bool


def stamp(places: Iterable[StrPath], ledger: View | None) -> Stamp:
    places = list(places)
    files = [each for place in places if not is_url(place) for each in _files(Path(place))]
    database: object = ledger and ledger.note
    if ledger and is_url(places[0]):  # differs after any commit on the server
        database = database, ledger.store.execute("SELECT pg_current_snapshot()::text")
    now = time.time()
    return Stamp(files, database, all(abs(now - changed) > SETTLING for *_, changed in files))


def _files(place: Path) -> Iterator[tuple[str, int, int, float, float]]:
    """Unlike the time of modification, that of the last change cannot be set back."""
    for path in sorted(place.rglob("*")) if place.is_dir() else [place]:
        with suppress(OSError):
            found = path.stat()
            yield str(path), found.st_ino, found.st_size, found.st_mtime, found.st_ctime
    # A mere reader makes an empty journal and, as root, renews its time of change.
    with suppress(OSError):
        if (found := Path(f"{place.resolve()}-wal").stat()).st_size:
            yield "journal", found.st_ino, found.st_size, found.st_mtime, found.st_mtime
