"""The gate: a hook that lets a call start only in the commit that spends its approvals."""

import time
from typing import NoReturn

import jac
import jep
from jep.acceptance import decide
from jep.errors import Fault, JepError
from jep.event import Event
from jep.keys import Keys, PublicKey
from jep.ledger import Entry, Ledger, Transaction
from jep.ledger.view import View
from jep.result import Result
from jepkit.controls.approval import exact, history, rule
from jepkit.controls.approval.approvers import Approvers
from jepkit.controls.approval.arguments import Arguments
from jepkit.controls.approval.asking import Asking
from jepkit.controls.approval.errors import (
    AlreadyRun,
    ApprovalRefused,
    ApprovalRequired,
    ArgumentsUnfit,
)
from jepkit.controls.approval.messages import Request, Token
from jepkit.controls.approval.presented import presented_to
from jepkit.controls.approval.rule import Action, Signed
from jepkit.controls.refusal import record_refusal
from jepkit.duration import Duration, seconds
from jepkit.recorder.span import Span


class Gate:
    """A hook for `before=`. It must come last, so that no other can refuse after it has spent."""

    def __init__(
        self, ledger: Ledger, approvers: Approvers | None, required: int, expires_in: Duration
    ) -> None:
        if not isinstance(required, int) or required < 1:
            raise ValueError("requires_approval is True, or the number of people who must approve")
        if approvers is None:
            raise JepError("requires_approval needs Recorder(..., approvers=FILE)")
        if len({key.raw for key in approvers.load()}) < required:
            raise JepError(f"{required} people must approve, but approvers lists fewer keys")
        self.approvers, self.required = approvers, int(required)
        self.lifetime, self.secret = seconds(expires_in), ledger.secret("approval")
        if self.lifetime < 1:
            raise ValueError("approval_expires_in must be at least a second")

    def __call__(self, call: Span) -> None:
        try:
            _Passage(self, call).attempt()
        finally:
            call.scribe.journal.settle()  # a refusal


class _Passage:
    """One call at the gate."""

    def __init__(self, gate: Gate, call: Span) -> None:
        self._gate, self._call = gate, call
        self._ledger, self._approvers = call.scribe.journal.ledger, gate.approvers.load()
        self._presented = presented_to(call.scribe.origin)
        self._tokens = self._presented.tokens  # kept, as another thread may use the block's up
        self._name = f"{call.what['action']} of {call.who}"
        self._request: Event | None = None
        self._standing: Request | None = None
        try:
            self._arguments = Arguments(call, gate.secret)
        except ArgumentsUnfit as error:
            self._record(Fault("ERR_ARGUMENTS_UNFIT", str(error)))
            raise
        self._topic = self._presented.key and "approval:" + exact.binding(
            gate.secret, "", "key", (call.who, call.what["action"], self._presented.key)
        )
        self._asking = Asking(call, self._arguments, self._topic, gate.required)
        self._requesters = self._asking.requesters()

    def attempt(self) -> None:
        """Judge in a transaction of its own, which keeps a rejection, and again when spending."""
        self._call.scribe.journal.commit()
        with self._ledger.transaction(sync=True) as transaction:
            self._keep_rejections(transaction)
            outcome = self._earlier_run(transaction.view) or self._judge(transaction)
        if isinstance(outcome, AlreadyRun):
            self._already_ran(outcome)
        if isinstance(outcome, Fault):
            self._refuse(outcome, self._standing or self._ask())
        if outcome is None:
            request = self._ask()
            with self._ledger.transaction() as transaction:
                rejected = history.is_rejected(transaction.view, request.event)
            if rejected:
                self._request = request.event
                self._refuse(Fault(rule.REJECTED, "its request was rejected"), request)
            raise ApprovalRequired(f"{self._name} needs approval, and did not run", request.text)
        self._call.admit_if(self._spend, sync=True)

    def _spend(self, transaction: Transaction) -> None:
        outcome = self._earlier_run(transaction.view) or self._judge(transaction)
        if isinstance(outcome, AlreadyRun):
            self._already_ran(outcome)
        if isinstance(outcome, Fault):
            # Overtaken since the first look. No new request can be made in this transaction.
            found = self._find_request(transaction.view, self._tokens[0])
            self._refuse(outcome, self._asking.recall(transaction.view, *found))
        assert outcome
        action, answers = outcome
        transaction.add([Entry(event.json, key) for event, key in answers])
        self._call.depends_on(*(answer.event for answer in answers))
        self._call.what = self._call.what | {"gate": action.gate()}
        self._call.attach(self._said())
        self._presented.tokens = []  # they cover this call, and not those inside or after it

    def _judge(self, transaction: Transaction) -> tuple[Action, list[Signed]] | Fault | None:
        """What to commit, why not, or None if no token was presented."""
        if self._presented.unreadable or not self._tokens:
            return self._presented.unreadable
        view, found = transaction.view, None
        try:
            found = self._find_request(view, self._tokens[0])
            self._request = found[1]
            return self._admission(transaction, found[1])
        except Fault as fault:
            if found and self._is_ours(found[1]):
                settled = fault.code in (rule.USED, rule.REJECTED, rule.MISSING)
                # A new request would ask for whatever a void token's edits put in the call.
                stands = settled or self._presented.edits or self._asking.is_open(found[1])
                self._standing = self._asking.recall(view, *found) if stands else None
            return fault

    def _admission(self, transaction: Transaction, request: Event) -> tuple[Action, list[Signed]]:
        view, call, terms = transaction.view, self._call, request.fields["what"]
        results = [self._validate(transaction, token) for token in self._tokens]
        answers = [Signed(each.event, each.key) for each in results if each.event and each.key]
        held = (key for _, key in answers if self._ledger.home.private_key(key))
        action = Action(
            ledger=self._ledger.origin,
            agent=call.who,
            tool=call.what["action"],
            when=time.time(),
            request=request.hash,
            approvals=tuple(answer.event.hash for answer in answers),
            arguments=self._arguments.digest(terms["nonce"], self._presented.edits),
            required=self._gate.required,
            requesters=self._requesters,
            own_keys=frozenset(key.raw for key in held),
        )
        verdict = rule.judge(
            action,
            Signed(request, _signer_of(request, transaction)),
            answers,
            self._approvers,
            used=history.run(view, terms["topic"]) is not None,
            rejected=history.is_rejected(view, request),
        )
        if not verdict:
            raise verdict.faults[0]
        if self._topic not in (None, terms["topic"]):
            raise Fault(rule.MISMATCH, "its request was not made under this idempotency key")
        for result in results:
            if not _is_accepted(result, view):
                raise Fault(rule.USED, "the token is in the ledger already")
        return action, answers

    def _validate(self, transaction: Transaction, token: Token) -> Result:
        result = jep.validate(
            token.event, self._approvers, profile=rule.BINDING, extensions=jac.HANDLERS
        )
        for error in decide(result, None).errors:
            unlisted = error.code == "ERR_KEY_UNRESOLVED"
            cause = "its key is not among the approvers' keys" if unlisted else error.message
            raise Fault(rule.UNLISTED if unlisted else error.code, f"the token is void: {cause}")
        assert result.key
        transaction.registry.check_in_force(result.key, transaction.size + 1)
        return result

    def _find_request(self, view: View, token: Token) -> history.Found:
        """Also makes sure that the answer, once in the ledger, links to nothing else."""
        fields = token.event.fields
        found = history.by_hash(view, rule.target_of(fields) or "")
        if not (found and fields.get("aud") == found[1].fields.get("aud") == self._ledger.origin):
            raise Fault(rule.MISMATCH, "the token answers no request of this ledger")
        expected = jac.attach({}, found[1], relation="depends-on")
        if not rule.is_request(found[1].fields) or fields | expected != fields:
            raise Fault(rule.MALFORMED, "the token does not refer to its request as it should")
        return found

    def _keep_rejections(self, transaction: Transaction) -> None:
        for token in (token for token in self._tokens if token.rejects):
            try:
                _, request = self._find_request(transaction.view, token)
                result = self._validate(transaction, token)
                assert result.key
                rule.identify(Signed(token.event, result.key), self._approvers)
            except Fault:
                continue  # judging the call finds the same fault, and records it
            on_topic = token.event.fields["what"].get("topic") == request.fields["what"]["topic"]
            if on_topic and _is_accepted(result, transaction.view):
                transaction.add([Entry(token.event.json, result.key)])

    def _is_ours(self, request: Event) -> bool:
        what, call = request.fields["what"], self._call
        same_tool = (request.identity[0], what["action"]) == (call.who, call.what["action"])
        return same_tool and self._topic in (None, what["topic"])

    def _earlier_run(self, view: View) -> AlreadyRun | None:
        if not (start := self._topic and history.run(view, self._topic)):
            return None
        position, last = history.end_of(view, start[1]) or start
        message = f"{self._name} ran under this key before (position {start[0]}), and not again"
        return AlreadyRun(message, position, last.fields["what"]["status"])

    def _ask(self) -> Request:
        return self._asking.ask(self._gate.lifetime, self._approvers)

    def _already_ran(self, error: AlreadyRun) -> NoReturn:
        self._record(Fault("ERR_ALREADY_RUN", str(error)))
        raise error

    def _refuse(self, fault: Fault, request: Request | None) -> NoReturn:
        self._record(fault)
        text = request.text if request else ""
        raise ApprovalRefused(f"{self._name} did not run: {fault}", text, fault.code)

    def _record(self, fault: Fault) -> None:
        record_refusal(self._call, "approval", fault, self._said(), self._request)

    def _said(self) -> dict[str, object]:
        return {"approvals": [token.evidence() for token in self._tokens]} if self._tokens else {}


def _is_accepted(result: Result, view: View) -> bool:
    """JEP acceptance (Core §9), whose state is the ledger: adding the event is what records it."""
    assert result.event
    stored = history.by_identity(view, result.event.identity)
    return bool(decide(result, stored and jep.digest(stored[1].payload)))


def _signer_of(request: Event, transaction: Transaction) -> PublicKey:
    result = jep.validate(request, Keys.of(transaction.registry.signers()))
    if result.key is None:
        raise Fault(rule.MALFORMED, "its request is not signed by a key of this ledger")
    return result.key
