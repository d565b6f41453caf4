from jep.canonical import Json
from jep.keys import PublicKey
from jepkit.audit.options import Options
from jepkit.audit.report import Report

Marked = tuple[int, bytes, PublicKey]
"""A valid event's position, canonical bytes and key."""


def concerns(event: Json) -> bool:
    """Whether `Oversight` needs to see a valid event. Workers ask this of each."""
    return False


class Oversight:
    def __init__(self, options: Options, report: Report, origin: str | None = None) -> None: ...

    def see(self, marked: list[Marked]) -> None: ...

    def conclude(self) -> None: ...
