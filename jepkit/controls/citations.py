"""Citations: each claim of a published text is an event whose parents are its sources."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from hjs.capture import Captured
from hjs.redaction import REDACTED
from jep.event import new_id
from jepkit.event_types import CLAIM, PUBLICATION, READ
from jepkit.recorder.decision import Decision
from jepkit.recorder.record import Record
from jepkit.recorder.scope import Scope
from jepkit.recorder.span import Call, Span, links_to

MAX_SOURCES = 100  # of one claim

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。\uff01\uff1f])|[\r\n]+")


class Claim(NamedTuple):
    text: str
    sources: list[Record]
    event: Record


class Publication(NamedTuple):
    """`claims` are in the order of the text."""

    event: Record
    claims: list[Claim]

    @property
    def uncited(self) -> list[str]:
        return [claim.text for claim in self.claims if not claim.sources]


def publish(
    decision: Decision, text: str, cited: Mapping[str, Record | Iterable[Record]]
) -> Publication:
    """See `Envelope.publish`."""
    if not isinstance(text, str):
        raise TypeError("a published text is a str")
    step = decision.step(PUBLICATION, "publish")
    whole = step.capture(text)  # redacted before it is cut, as a secret may span sentences
    if "truncated" in whole.caveats:
        raise ValueError("a published text can have about a million characters at most")
    passages: dict[str, list[Record]] = {}
    for number, (passage, sources) in enumerate(cited.items(), 1):
        shown = step.capture(passage).value
        if not (isinstance(shown, str) and shown.strip() and shown in whole.value):
            raise ValueError(f"claim {number} is not a passage of the text")
        passages.setdefault(shown, []).extend(_reads(decision, sources))
    topic, claims = new_id(), []
    for number, (_, passage) in enumerate(sorted(_claims(whole.value, passages)), 1):
        sources = passages.get(passage, [])
        # Its only parents are the decision's start and its sources, not all that was read.
        links = ((decision.opened(), "derived-from"), *links_to(sources))
        call = Call(decision.who, step.what | {"type": CLAIM, "action": "claim"}, {}, links)
        claim = Span(decision.scribe, call, Scope(None, (), decision.labels, ()))
        caveats = tuple(c for c in whole.caveats if c != "redacted" or REDACTED in passage)
        claim.keep("claim", Captured(passage, caveats, len(passage)))
        event = claim.emit({"topic": topic, "number": number, "sources": len(set(sources))})
        claims.append(Claim(passage, sources, event))
    step.keep("text", whole)
    uncited = sum(not claim.sources for claim in claims)
    what = {"topic": topic, "claims": len(claims), "uncited": uncited}
    return Publication(decision.add(step, what), claims)


def _reads(decision: Decision, sources: Record | Iterable[Record]) -> list[Record]:
    reads = [sources] if isinstance(sources, Record) else list(sources)
    for read in reads:
        what = read.unsigned["what"] if isinstance(read, Record) else {}
        if what.get("type") != READ or read.unsigned["aud"] != decision.scribe.origin:
            raise TypeError("a claim's source is what `read` returned, in this ledger")
    if len(reads) > MAX_SOURCES:
        raise ValueError(f"a claim can have at most {MAX_SOURCES} sources")
    return reads


def _claims(text: str, passages: Iterable[str]) -> Iterator[tuple[int, str]]:
    """The passages, and the sentences that are left between them, each with its offset."""
    covered = []
    for passage in passages:
        places = [match.span() for match in re.finditer(re.escape(passage), text)]
        covered += places
        yield places[0][0], passage
    offset = 0
    for start, end in (*sorted(covered), (len(text), len(text))):
        for number, sentence in enumerate(_SENTENCE_END.split(text[offset:start])):
            if any(map(str.isalnum, sentence)):
                yield offset + number, sentence.strip()
        offset = max(offset, end)
