"""What a ledger holds about requests, found through its index. Nothing here is verified."""

from collections.abc import Iterator
from itertools import islice

from jep.event import Event
from jep.ledger import index
from jep.ledger.view import View
from jepkit.controls.approval import rule

Found = tuple[int, Event]


def by_hash(view: View, event_hash: str) -> Found | None:
    found = _events(view, index.event_hash(event_hash))
    return next((each for each in found if each[1].hash == event_hash), None)


def by_identity(view: View, identity: tuple[str, str]) -> Found | None:
    found = _events(view, index.event_id(identity[1]))
    return next((each for each in found if each[1].identity == identity), None)


def requests(view: View, topic: str) -> Iterator[Found]:
    """The latest first."""
    found = _events(view, *_about(rule.REQUEST, topic), reverse=True)
    return (each for each in found if rule.is_request(each[1].fields))


def is_rejected(view: View, request: Event) -> bool:
    return any(
        answer.fields["what"].get("result") == "rejected"
        and rule.target_of(answer.fields) == request.hash
        for _, answer in _events(view, *_about(rule.ANSWER, request.fields["what"]["topic"]))
    )


def run(view: View, topic: str) -> Found | None:
    """The start that a request under `topic` admitted: the first to follow its approvals."""
    started = index.label("status", "started")
    for position, answer in _events(view, *_about(rule.ANSWER, topic)):
        for found in islice(_events(view, started, first=position), 1):
            fields = found[1].fields
            gate = fields["what"]["gate"] if rule.is_gated_start(fields) else None
            if isinstance(gate, dict) and answer.hash in gate.get("approvals", ()):
                return found
    return None


def end_of(view: View, start: Event) -> Found | None:
    found = _events(view, index.refers_to(start.identity[1]), index.actor(start.identity[0]))
    return next((each for each in found if _is_end(each[1])), None)


def _is_end(event: Event) -> bool:
    what = event.fields["what"]
    return isinstance(what, dict) and what.get("phase") == "end"


def _about(kind: str, topic: str) -> tuple[bytes, bytes]:
    return index.label("topic", topic), index.label("type", kind)


def _events(view: View, *terms: bytes, first: int = 1, reverse: bool = False) -> Iterator[Found]:
    found = view.find(*terms, first=first, reverse=reverse)
    return ((position, Event(data)) for position, data in found)
