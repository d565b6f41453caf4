"""Handles on events, by which later ones name them as parents."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import jac
import jep
from jep.canonical import Json
from jep.errors import JepError

if TYPE_CHECKING:
    from jepkit.recorder.journal import Journal


@dataclass(slots=True)
class Pinned:
    """An event known by its identity and its hash."""

    identity: tuple[str, str]
    hash: str


class Record:
    """An event that the recorder made. Asking for its `event` or `hash` commits it, if need be."""

    __slots__ = ("committed", "evidence", "identity", "journal", "links", "signed", "unsigned")
    signed: jep.Event  # final only once committed

    def __init__(
        self,
        journal: "Journal",
        unsigned: Json,
        links: Sequence[tuple[jac.Parent, str]],
        evidence: Sequence[bytes],
    ) -> None:
        self.journal = journal
        self.unsigned = unsigned
        self.identity: tuple[str, str] = (unsigned["who"], unsigned["id"])
        self.links = links
        self.evidence = evidence
        self.committed = False

    @property
    def event(self) -> jep.Event:
        if not self.committed:
            self.journal.commit()
        if not self.committed:
            raise JepError("the event is not in the ledger")
        return self.signed

    @property
    def hash(self) -> str:
        return self.event.hash
