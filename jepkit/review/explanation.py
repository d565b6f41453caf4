"""The shape of `explain`'s answer. Every member but the verdicts is its signer's claim.

Private content is an `Evidence`, whose `value` is there only if it is `opened`.
"""

from typing import Literal, TypedDict

from jepkit.review.configurations import Configuration, PolicyVersion
from jepkit.review.evidence import Evidence
from jepkit.review.verdict import Checked

EvidenceClass = Literal["source", "execution", "authority", "outcome"]


class Stated(TypedDict):
    position: int
    actor: str | None
    when: int | None


class Input(Stated):
    digest: str | None
    role: EvidenceClass
    version: str | None
    observed_at: int | None
    effective_at: int | None
    source: Evidence | None
    content: Evidence | None


class Proposal(Stated):
    reasons: list[str]
    proposal: Evidence | None
    why: Evidence | None


class Review(Stated):
    """The word of `actor`: the reviewer did not sign it."""

    reviewer: str | None
    verdict: str | None
    notes: Evidence | None


class Approval(TypedDict):
    """An approver's signed answer, which admits the call or rejects the request at `call`."""

    position: int
    call: int
    approver: str
    result: str
    when: int | None
    pinned: bool
    """The approver is among those that the auditor gave. Otherwise the operator vouches."""


class ToolCall(Stated):
    action: str | None
    side_effect: str | None
    status: str | None
    approved: bool
    """An approval admits it, or a call around it."""
    input: Evidence | None
    output: Evidence | None


class ModelCall(Stated):
    model: str | None
    tier: str | None


class Transition(Stated):
    before: str | None
    after: str | None


class Outcome(Stated):
    """How the decision, or one of its continuations, ended."""

    action: str | None
    status: str | None
    error_type: str | None
    output: Evidence | None


class Related(Stated):
    action: str | None
    relation: str | None
    """supersedes, corrects or appeals: what the later decision does to the earlier."""


class Claim(Stated):
    text: Evidence | None
    sources: list[int]
    """The positions of the reads that it cites. It is uncited if there are none."""


class Setback(Stated):
    """A refusal by a control, or an exhausted loop."""

    action: str | None
    detail: str


class Classed(Evidence):
    evidence_class: EvidenceClass


class Lack(TypedDict):
    requirement: str
    message: str


class Answers(Stated):
    """The envelope's questions. `position` is that of the decision's first event."""

    action: str | None
    risk: str | None
    about: Evidence | None
    proposals: list[Proposal]
    inputs: list[Input]
    approvals: list[Approval]
    rejections: list[Approval]
    reviews: list[Review]
    policies: list[PolicyVersion]
    configuration: Configuration | None
    rule: str | None
    models: list[ModelCall]
    calls: list[ToolCall]
    setbacks: list[Setback]
    transitions: list[Transition]
    outcomes: list[Outcome]
    claims: list[Claim]
    earlier: Related | None
    later: list[Related]
    classification: str | None
    """The highest of its own evidence."""
    expires_at: int | None
    """When the first of its own evidence is due for erasure."""
    evidence: list[Classed]


class Explanation(Checked, Answers):
    """`status` is never valid if anything is in `lacks`."""

    lacks: list[Lack]
    unchecked: list[str]
    """What a reader might take for checked, and was not."""
