"""Having a ledger's head timestamped."""

from collections.abc import Sequence
from typing import NamedTuple

from jep.errors import JepError
from jep.ledger.timestamp import DEFAULT_URL, Certificate, Timestamp, default_roots
from jep.ledger.timestamp.client import request
from jep.ledger.writer import Ledger


class Anchoring(NamedTuple):
    """The size of the stamped head, and each authority's timestamp or failure."""

    size: int
    timestamps: list[Timestamp]
    failures: list[JepError]


def anchor(
    ledger: Ledger,
    urls: Sequence[str] = (),
    roots: Sequence[Certificate] = (),
    *,
    timeout: float = 30.0,
) -> Anchoring:
    """Ask each authority, DigiCert if none is named, and store each reply that verifies.

    Writers are not held up meanwhile, and one authority's failure does not stop the others.
    """
    head = ledger.head()
    outcome = Anchoring(head.size, [], [])
    for url in urls or [DEFAULT_URL]:
        try:
            trusted = [*roots, *default_roots()]
            token, timestamp = request(head.note, url, trusted, timeout=timeout)
        except JepError as failure:
            outcome.failures.append(failure)
        else:
            ledger.keep(head.note, token)
            outcome.timestamps.append(timestamp)
    return outcome
