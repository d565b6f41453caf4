"""While a rule is replayed, no traced call in this process runs, and nothing is recorded."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn, Protocol


class StandIn(Protocol):
    def result(self, agent: str, action: str, arguments: object) -> object:
        """What this call returned at the time. Raises if that is not known."""

    def refuse(self) -> NoReturn:
        """Stop whatever else was about to be recorded."""


# Not a context variable: a rule's own threads must be held too.
stand_in: StandIn | None = None


class Recorded(BaseException):
    """Carries a recorded result to the wrapper of a function, which returns it."""

    def __init__(self, result: object) -> None:
        self.result = result


@contextmanager
def rehearsing(results: StandIn) -> Iterator[None]:
    global stand_in
    outer, stand_in = stand_in, results
    try:
        yield
    finally:
        stand_in = outer
