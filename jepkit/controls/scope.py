"""The declared scope: the operator's signed word on what is recorded and what is not."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from jep.canonical import Json, decode
from jep.ledger import index
from jep.ledger.checkpoint import Checkpoint
from jep.ledger.statements import ORIGIN_PREFIX
from jep.ledger.view import View

if TYPE_CHECKING:
    from jepkit.recorder.scribe import Scribe

SCOPE = "jepkit.scope"

Topics = str | Iterable[str]

_TITLES = {"recorded": "Recorded", "on_request": "On request", "not_recorded": "Not recorded"}
_MAX_CHARACTERS = 8000


class Declared(NamedTuple):
    position: int
    when: int
    recorded: list[str]
    on_request: list[str]
    not_recorded: list[str]

    def to_dict(self) -> Json:
        return self._asdict()

    def __str__(self) -> str:
        """One line, which holds the operator's text as it is."""
        listed = ((title, getattr(self, name)) for name, title in _TITLES.items())
        return " ".join(f"{title}: {'; '.join(topics) or '(none)'}." for title, topics in listed)


def declared_in(position: int, event: Json, origin: str | None = None) -> Declared | None:
    """What `event` declares, if it is a declaration of the ledger `origin`, or else of any."""
    who, what = event["who"], event["what"]
    by_ledger = who == origin if origin else who.startswith(ORIGIN_PREFIX)
    if not (by_ledger and isinstance(what, dict) and what.get("type") == SCOPE):
        return None
    lists = [what.get(name) for name in _TITLES]
    texts = [[str(topic) for topic in each] if isinstance(each, list) else [] for each in lists]
    return Declared(position, event["when"], *texts)


def latest(view: View) -> Declared | None:
    """The declaration in force in a ledger. It is read, not verified."""
    origin = Checkpoint.parse(view.note).origin
    found = view.find(index.label("type", SCOPE), index.actor(origin), reverse=True)
    return next(filter(None, (declared_in(at, decode(data), origin) for at, data in found)), None)


def declare(
    scribe: "Scribe", recorded: Topics, on_request: Topics, not_recorded: Topics
) -> Declared:
    """Write the declaration, unless it is the one in force."""
    from jepkit.recorder import rehearsal  # which a verifier need not load

    lists = [[e] if isinstance(e, str) else list(e) for e in (recorded, on_request, not_recorded)]
    topics = [topic for each in lists for topic in each]
    if not all(isinstance(topic, str) and topic.strip() for topic in topics):
        raise TypeError("a scope lists texts that are not empty")
    if not 0 < sum(len(topic) + 8 for topic in topics) <= _MAX_CHARACTERS:
        raise ValueError(f"a scope says something, in at most about {_MAX_CHARACTERS} characters")
    stated = {
        name: [scribe.members({"text": topic}, frozenset())["text"] for topic in each]
        for name, each in zip(_TITLES, lists, strict=True)
    }
    if rehearsal.stand_in:  # the module of a replayed rule may declare as it is imported
        return Declared(0, 0, *stated.values())
    scribe.journal.check()
    scribe.journal.commit()  # what was recorded under the earlier scope comes before this one
    with scribe.journal.ledger.transaction() as transaction:
        current = latest(transaction.view)
        if not current or any(set(getattr(current, n)) != set(stated[n]) for n in stated):
            transaction.state({"type": SCOPE, **stated})
            current = latest(transaction.view)
    assert current
    return current
