"""Whether approvals admit an action: one rule for the gate and for every reader. No I/O."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import jac
from jep.canonical import Json, is_digest
from jep.errors import Fault
from jep.event import Event
from jep.keys import Keys, PublicKey
from jep.profile import Profile
from jep.shape import is_text

REQUEST = "jepkit.approval-request"
ANSWER = "jepkit.approval"

MALFORMED = "ERR_APPROVAL_MALFORMED"
MISSING = "ERR_APPROVAL_MISSING"
MISMATCH = "ERR_APPROVAL_MISMATCH"
EXPIRED = "ERR_APPROVAL_EXPIRED"
REJECTED = "ERR_APPROVAL_REJECTED"
USED = "ERR_APPROVAL_USED"
BY_REQUESTER = "ERR_APPROVAL_BY_REQUESTER"
UNLISTED = "ERR_APPROVER_UNLISTED"

BINDING = Profile(binding="if-stated")
"""Unlike plain Core, it enforces a key's lifetime and revocation."""

ON_BEHALF = ("derived-from", "delegated-from")
"""The relations by which an action descends from those who asked for it."""


class Signed(NamedTuple):
    """An event whose signature was checked, and the key that made it."""

    event: Event
    key: PublicKey


@dataclass(frozen=True, kw_only=True)
class Action:
    """A gated call, about to start or recorded. `request` and `approvals` are Event Hashes."""

    ledger: str
    agent: str
    tool: str
    when: float
    request: str
    approvals: tuple[str, ...]
    arguments: str
    required: int
    requesters: tuple[str, ...]
    own_keys: frozenset[bytes] = frozenset()
    """Keys that are known to be the recorder's."""

    @classmethod
    def of(cls, start: Signed) -> Self:
        """Read a gated start. Raises `Fault` if it is malformed."""
        fields = start.event.fields
        gate, links = fields["what"]["gate"], jac.links(fields)
        if not (
            isinstance(gate, dict)
            and "aud" in fields
            and is_text(fields["what"].get("action"))
            and is_digest(gate.get("request"))
            and _are_texts(gate.get("approvals"))
            and _states_terms(gate)
        ):
            raise Fault(MALFORMED, "the action's `gate` is malformed")
        if not {link.digest for link in links}.issuperset(gate["approvals"]):
            raise Fault(MALFORMED, "the action names an approval that is not among its parents")
        around = [
            link.identity[0] for link in links if link.identity and link.relation in ON_BEHALF
        ]
        return cls(
            ledger=fields["aud"],
            agent=fields["who"],
            tool=fields["what"]["action"],
            when=fields["when"],
            request=gate["request"],
            approvals=tuple(gate["approvals"]),
            arguments=gate["arguments"],
            required=gate["required"],
            requesters=(*gate["requesters"], *around),
            own_keys=frozenset([start.key.raw]),
        )

    def gate(self) -> Json:
        """The member `gate` of this action's start."""
        return {
            "request": self.request,
            "approvals": list(self.approvals),
            "arguments": self.arguments,
            "required": self.required,
            "requesters": list(self.requesters),
        }


@dataclass
class Verdict:
    """Falsy unless the action is admitted. `approvals` are those that count, one a person."""

    approvals: list[Signed] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)

    def __bool__(self) -> bool:
        return not self.faults


def judge(
    action: Action,
    request: Signed | None,
    answers: Sequence[Signed],
    approvers: Keys | None,
    *,
    used: bool = False,
    rejected: bool = False,
) -> Verdict:
    """Judge `action` by the `answers` that it names. Without `approvers`, any key may approve.

    `used` and `rejected` say what happened to the request before the action. A caller that lacks
    the request passes None, and must itself say that it is missing or was not looked for.
    """
    verdict, required = Verdict(), action.required
    barred: set[str | bytes] = {action.ledger, action.agent, *action.requesters, *action.own_keys}
    if used:
        verdict.faults.append(Fault(USED, "its request has admitted an action already"))
    if rejected:
        verdict.faults.append(Fault(REJECTED, "its request was rejected"))
    if request:
        if fault := _request_fault(action, request.event.fields):
            return Verdict([], [*verdict.faults, fault])
        terms = request.event.fields["what"]
        required = max(required, terms["required"])
        barred.update(terms["requesters"], [request.key.raw])
    counted: set[str | bytes] = set()
    for answer in answers:
        try:
            person = identify(answer, approvers)
            if person & barred:
                raise Fault(BY_REQUESTER, "it comes from the requester, or from a key of its own")
            _check_answer(action, request and request.event, answer.event.fields)
        except Fault as fault:
            cause = f"the answer of {answer.event.identity[0]!r:.80} does not count: {fault}"
            verdict.faults.append(Fault(fault.code, cause, fault.indeterminate))
        else:
            if not person & counted:
                verdict.approvals.append(answer)
            counted |= person
    if verdict and len(verdict.approvals) < required:
        cause = f"it needs the approval of {required}, and has that of {len(verdict.approvals)}"
        verdict.faults.append(Fault(MISSING, cause))
    return verdict


def identify(answer: Signed, approvers: Keys | None) -> set[str | bytes]:
    """The approver's key and every name that it goes by. Raises `Fault` unless it may answer."""
    fields, raw = answer.event.fields, answer.key.raw
    listings = [answer.key] if approvers is None else [k for k in approvers if k.raw == raw]
    if not listings:
        raise Fault(UNLISTED, "its key is not among the approvers' keys")
    if not (own := [key for key in listings if fields["who"] in names_of(key)]):
        raise Fault(UNLISTED, "its key is listed under another name")
    if approvers is not None:
        for key in own:
            BINDING.check_binding(fields, key)
    return {raw}.union(*map(names_of, listings))


def names_of(key: PublicKey) -> set[str]:
    """Whose key it is: `alice#1` is alice's, and a kid without `#` is itself the name."""
    parts = key.kid.split("#")
    owners = {"#".join(parts[:end]) for end in range(1, len(parts))}
    return owners.union(key.actors or ()) or {key.kid}


def is_gated_start(fields: Json) -> bool:
    what = fields["what"]
    return (
        isinstance(what, dict)
        and "gate" in what
        and str(what.get("type")).startswith("jepkit.")
        and (what.get("phase") != "end" or what.get("status") == "started")
    )


def is_a(kind: str, fields: Json) -> bool:
    return isinstance(fields["what"], dict) and fields["what"].get("type") == kind


def target_of(answer: Json) -> str | None:
    """The Event Hash of the request that an answer pins."""
    ref = answer.get("ref")
    pin: str | None = ref.get("hash") if isinstance(ref, dict) else ref
    return pin


def is_request(fields: Json) -> bool:
    what = fields["what"]
    return (
        is_a(REQUEST, fields)
        and "aud" in fields
        and _states_terms(what)
        and all(is_text(what.get(name)) for name in ("action", "nonce", "topic", "view"))
        and type(what.get("expires_at")) is int
    )


def _request_fault(action: Action, request: Json) -> Fault | None:
    if not is_request(request):
        return Fault(MALFORMED, "what it names as its request is none")
    for subject in _differences(
        ("ledger", request["aud"], action.ledger),
        ("agent", request["who"], action.agent),
        ("tool", request["what"]["action"], action.tool),
    ):
        return Fault(MISMATCH, f"its request is for another {subject}")
    return None


def _check_answer(action: Action, request: Event | None, answer: Json) -> None:
    what = answer["what"]
    if not (is_a(ANSWER, answer) and answer["verb"] == "V" and type(what.get("expires_at")) is int):
        raise Fault(MALFORMED, "it is not an approval")
    if what["result"] == "rejected":
        raise Fault(REJECTED, "it is a rejection")
    if what["result"] not in ("approved", "edited"):
        raise Fault(MALFORMED, "its result is neither approved, edited nor rejected")
    comparisons = [
        ("another ledger", answer.get("aud"), action.ledger),
        ("another agent", what.get("agent"), action.agent),
        ("another tool", what.get("action"), action.tool),
        ("another request", target_of(answer), action.request),
        ("other arguments", what.get("arguments"), action.arguments),
    ]
    if request:
        terms = request.fields["what"]
        repeated = ["view", "topic", "expires_at"] + ["arguments"] * (what["result"] == "approved")
        comparisons += [("other terms than asked", what.get(n), terms[n]) for n in repeated]
    for subject in _differences(*comparisons):
        raise Fault(MISMATCH, f"it is for {subject}")
    if action.when >= what["expires_at"]:
        raise Fault(EXPIRED, "it had expired")


def _differences(*comparisons: tuple[str, object, object]) -> Iterator[str]:
    return (subject for subject, one, other in comparisons if one != other)


def _states_terms(members: Json) -> bool:
    return (
        is_digest(members.get("arguments"))
        and type(members.get("required")) is int
        and members["required"] > 0
        and _are_texts(members.get("requesters"))
    )


def _are_texts(value: Iterable[object] | None) -> bool:
    return isinstance(value, list) and all(map(is_text, value))
