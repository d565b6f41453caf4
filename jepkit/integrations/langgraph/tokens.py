"""Choosing among the tokens that a node was resumed with. Only the gate judges them."""

from collections.abc import Iterator, Sequence
from itertools import combinations, islice

from jep.canonical import Json
from jep.errors import Fault
from jepkit.controls.approval.messages import Request, Token

MAX_TOKENS = 16  # the latest for one call
MAX_ATTEMPTS = 64


def worth_presenting(answers: Sequence[object], request: Request) -> Iterator[tuple[str, ...]]:
    """Sets of tokens that could decide `request`. One bad token spoils a set, so each is minimal.

    A token for another call is passed over, since it may be that of a call in the same node.
    """
    terms = request.event.fields["what"]
    fresh = _texts(answers[-1]) if answers else []
    ours: dict[str, Json] = {}
    for text in dict.fromkeys(text for answer in reversed(answers) for text in _texts(answer)):
        try:
            fields = Token.read(text).event.fields
        except Fault:
            if text in fresh[:1]:
                yield (text,)  # so that its refusal is recorded
        else:
            if fields["what"].get("topic") == terms["topic"] and len(ours) < MAX_TOKENS:
                ours[text] = fields
    rejections = [text for text in ours if ours[text]["what"].get("result") == "rejected"]
    approvals = [text for text in ours if text not in rejections]
    quorums = (
        texts
        for texts in combinations(approvals, terms["required"])
        if _agree([ours[text] for text in texts])
    )
    # If the latest answer is for this call, the sets without it were presented before.
    new = ours.keys() & fresh or ours.keys()
    for texts in (*zip(rejections), *islice(quorums, MAX_ATTEMPTS)):
        if not new.isdisjoint(texts):
            yield texts


def _agree(answers: list[Json]) -> bool:
    """Whether different people approved the same arguments."""
    same = all(a["what"].get("arguments") == answers[0]["what"].get("arguments") for a in answers)
    return same and len({answer["who"] for answer in answers}) == len(answers)


def _texts(answer: object) -> list[str]:
    given = answer if isinstance(answer, list | tuple) else [answer]
    return [each.decode(errors="replace") if type(each) is bytes else str(each) for each in given]
