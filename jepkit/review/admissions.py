"""The approvals behind a gated call, judged by the gate's own rule on verified events."""

from collections.abc import Iterator
from functools import cached_property

import jep
from jep.errors import Fault
from jep.ledger import index
from jep.ledger.view import END
from jepkit.controls.approval import rule
from jepkit.controls.approval.rule import Action, Signed
from jepkit.review.decisions import parents_of, verified
from jepkit.review.explanation import Approval
from jepkit.review.item import Item, members
from jepkit.review.summary import when_of
from jepkit.review.verdict import Shown


class Admissions:
    def __init__(self, shown: Shown) -> None:
        self._shown, self._source = shown, shown.source
        self._approvers = shown.source.options.approvers

    def of(self, start: Item) -> list[Approval]:
        """Empty unless the call is gated and admitted. Why not goes into the findings."""
        if not rule.is_gated_start(start.fields):
            return []
        try:
            return self._judge(start, Action.of(self._signed(start)))
        except Fault as fault:
            cause = f"the gated action is not shown to be approved: {fault}"
            self._shown.fault(Fault(fault.code, cause, fault.indeterminate), start.position)
            return []

    def rejections(self, request: Item) -> list[Approval]:
        rejecting = filter(self._rejects, self._answers(request))
        return [self._approval(answer, request) for answer in rejecting]

    def _judge(self, start: Item, action: Action) -> list[Approval]:
        earlier = {p.hash: p for p in parents_of(self._shown, start) if p.position < start.position}
        if not earlier.keys() >= set(action.approvals):
            raise Fault(rule.MISSING, "an approval that it names is not before it")
        found = self._find(index.event_hash(action.request), start.position)
        if not (request := next((each for each in found if each.hash == action.request), None)):
            raise Fault(rule.MISSING, "its request is not here before it")
        answers = self._answers(request, start.position)
        verdict = rule.judge(
            action,
            self._signed(request),
            [self._signed(earlier[hash]) for hash in action.approvals],
            self._approvers,
            used=bool(answers) and self._used(action, answers[0], start),
            rejected=any(map(self._rejects, answers)),
        )
        if not verdict:
            raise verdict.faults[0]
        return [self._approval(earlier[each.event.hash], start) for each in verdict.approvals]

    def _approval(self, answer: Item, call: Item) -> Approval:
        return {
            "position": answer.position,
            "call": call.position,
            "approver": answer.fields["who"],
            "result": answer.what["result"],
            "when": when_of(answer),
            "pinned": self._approvers is not None,
        }

    def _answers(self, request: Item, before: int = END) -> list[Item]:
        return [
            answer
            for answer in self._find(index.refers_to(request.identity[1] or ""), before)
            if rule.is_a(rule.ANSWER, answer.fields)
            and rule.target_of(answer.fields) == request.hash
        ]

    def _used(self, action: Action, first_answer: Item, start: Item) -> bool:
        """No start before a request's first answer can have been admitted by it."""
        between = self._source.find(first=first_answer.position, last=start.position - 1)
        return any(
            members(item.what.get("gate")).get("request") == action.request
            and verified(self._shown, item)
            and rule.is_gated_start(item.fields)
            for item in between
        )

    def _rejects(self, answer: Item) -> bool:
        if answer.what.get("result") != "rejected":
            return False
        try:
            return bool(rule.identify(self._signed(answer), self._approvers))
        except Fault:
            return False

    def _find(self, term: bytes, before: int) -> Iterator[Item]:
        found = self._source.find(term, last=before - 1)
        return (item for item in found if verified(self._shown, item))

    def _signed(self, item: Item) -> Signed:
        result = jep.validate(item.data, self._keys)
        if not (result.event and result.key):
            raise Fault("ERR_KEY_UNRESOLVED", f"the key of event {item.position} is unknown", True)
        return Signed(result.event, result.key)

    @cached_property
    def _keys(self) -> jep.Keys:
        state = self._source.state
        return jep.Keys.of(state.registry.signers()) if state else self._source.options.keys
