"""The decision envelope: what a reviewer who took no part needs to know of a decision."""

import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, TypedDict, get_args

import jep
from jep.canonical import Json
from jep.errors import JepError
from jepkit.controls import citations
from jepkit.event_types import DECISION, PROPOSAL, REVIEW, TRANSITION
from jepkit.recorder import carry
from jepkit.recorder.decision import Decision
from jepkit.recorder.labels import Labels, one_of
from jepkit.recorder.record import Pinned, Record
from jepkit.recorder.span import NOTHING, Span

if TYPE_CHECKING:
    from jepkit.controls.configuration import Policy
    from jepkit.recorder.lower import LowerLevel
    from jepkit.recorder.scope import Link
    from jepkit.recorder.trace import Hook

Risk = Literal["informational", "reversible", "sensitive"]
Verdict = Literal["confirmed", "rejected"]
Earlier = Decision | str | int  # or its token from `carry`, its position, its id or its hash


RELATIONS = {  # how a decision stands to an earlier one, and the JAC relation that says so
    "continues": "derived-from",
    "supersedes": "supersedes",
    "corrects": "supersedes",
    "appeals": "depends-on",
}

_CODE = re.compile(r"[\w.:/-]{1,64}")


class _Terms(TypedDict, total=False):
    risk: Risk | None
    about: object  # the business object, which is evidence
    policy: "Policy | None"  # unless those of the agent's configuration apply
    rule: str | None  # name and version, unless the configuration has them
    continues: Earlier | None
    supersedes: Earlier | None
    corrects: Earlier | None
    appeals: Earlier | None


class Terms(Labels, _Terms, total=False):
    """What `Recorder.decision` takes beside a call's options."""


class Envelope(Decision):
    """What `with recorder.decision(...)` gives."""

    def propose(self, action: object, reasons: Iterable[str], why: object = NOTHING) -> Record:
        """Record what is to be done. The reason codes stand in clear; the rest is evidence."""
        step = self.step(PROPOSAL, "propose")
        step.attach({"proposal": action} if why is NOTHING else {"proposal": action, "why": why})
        codes = [reasons] if isinstance(reasons, str) else reasons
        return self.add(step, {"reasons": [_code(step, "a reason", code) for code in codes]})

    def reviewed(self, by: str, verdict: Verdict = "confirmed", notes: object = NOTHING) -> Record:
        """Record that somebody checked the proposal. It is the agent's word, and no approval."""
        step = self.step(REVIEW, "review")
        step.attach({} if notes is NOTHING else {"notes": notes})
        step.describe({"reviewer": by, "verdict": one_of("verdict", verdict, get_args(Verdict))})
        return self.add(step)

    def moved(self, before: str, after: str) -> Record:
        """Record that the business object changed state. States are codes, and stand in clear."""
        step = self.step(TRANSITION, "move")
        states = {"from": _code(step, "a state", before), "to": _code(step, "a state", after)}
        return self.add(step, states)

    def publish(
        self, text: str, claims: Mapping[str, Record | Iterable[Record]]
    ) -> citations.Publication:
        """Record a text, and for each passage in `claims` the reads that it stands on.

        Every sentence that no passage covers is recorded, and returned, as an uncited claim.
        """
        return citations.publish(self, text, claims)


def unfold(
    recorder: "LowerLevel", agent: str, terms: Mapping[str, Any]
) -> tuple[Any, "list[Link]", "list[Hook]"]:
    """The labels, further parents and hooks of a decision with these terms."""
    labels = {name: term for name, term in terms.items() if name not in _Terms.__optional_keys__}
    given = {name: term for name, term in terms.items() if name not in labels and term is not None}
    if not given:
        return labels, [], []
    what: Json = {name: given[name] for name in ("risk", "rule") if name in given}
    if "risk" in what:
        one_of("risk", what["risk"], get_args(Risk))
    links: list[Link] = []
    if len(relations := given.keys() & RELATIONS.keys()) > 1:
        raise ValueError(f"give only one of {', '.join(RELATIONS)}")
    for relation in relations:
        start, later, inherited = _earlier(recorder, given[relation])
        what |= {"relation": relation, "topic": start.hash}
        links += [(start, RELATIONS[relation]), *later]
        if relation == "continues":
            labels = inherited | {name: each for name, each in labels.items() if each is not None}
    if "policy" in given:
        from jepkit.controls.configuration import pin

        links.append((pin(recorder, agent, given["policy"]), "depends-on"))

    def describe(span: Span) -> None:
        span.attach({"about": given["about"]} if "about" in given else {})
        span.describe(what)

    return labels, links, [describe]


def _earlier(
    recorder: "LowerLevel", earlier: Earlier
) -> tuple[Pinned, "list[Link]", dict[str, Any]]:
    """The first event of an earlier decision, what else of it to depend on, and its labels."""
    from jepkit.review.naming import locate

    later: list[Link] = []
    labels: dict[str, Any] = {}
    if isinstance(earlier, Span):
        later, labels = [(earlier, "depends-on")], earlier.labels
        earlier = earlier.opened().hash
    elif isinstance(earlier, str) and earlier.startswith(carry.PREFIX):
        links, labels = carry.unpack(recorder.scribe, earlier)
        earlier, later = links[0][0].hash if links else "", list(links[1:])
    elif not isinstance(earlier, str | int):
        raise TypeError("an earlier decision is a block, a token, a position, an id or a hash")
    with recorder.scribe.journal.ledger.transaction() as transaction:
        event = jep.Event(transaction.view.entry(locate(transaction.view, earlier)))
    what: Json = event.fields["what"] if isinstance(event.fields["what"], dict) else {}
    if what.get("type") != DECISION:
        raise JepError("the earlier event is not a decision")
    if what.get("phase") != "end":
        return Pinned(event.identity, event.hash), later, labels
    start = event.fields["ref"]
    identity = start["value"]["who"], start["value"]["id"]
    return Pinned(identity, start["hash"]), [*later, (event, "depends-on")], labels


def _code(step: Span, kind: str, code: str) -> str:
    if not isinstance(code, str) or not _CODE.fullmatch(code):  # free text could never be erased
        raise ValueError(f"{kind} is a code of at most 64 letters, digits or _.:/- without spaces")
    return str(step.scribe.members({"name": code}, step.secrets)["name"])
