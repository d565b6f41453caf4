"""Decisions to explain and replay, and the examples as programs."""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import jep
from jepkit import ApprovalRequired, Policy, Recorder, review
from jepkit.audit import Options
from jepkit.controls.approval.messages import Request
from jepkit.review.explain import explain

EXAMPLES = Path(__file__).parents[2] / "examples"
POLICY = Policy("refunds", "3", "finance", "2020-01-01", {"limit": 100})
APPROVER = jep.SigningKey.generate(kid="controller#1")
APPROVERS = jep.Keys({APPROVER.kid: APPROVER.public_jwk()})


def run_example(name, *arguments):
    command = [sys.executable, EXAMPLES / f"{name}.py", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def explained(target, name=None, evidence=None, **options):
    with review.open(target, Options(**options)) as source:
        return explain(source, name, evidence=evidence)


def lacking(explanation):
    return {lack["requirement"] for lack in explanation["lacks"]}


def refund(path, *without, risk="sensitive"):
    """A whole envelope, but for the parts named. Returns the hash of its first event."""

    def given(part, value=True):
        return None if part in without else value

    with Recorder(path, sync=False, approvers=APPROVERS) as recorder:

        @recorder.trace("bank", side_effect="mutates", requires_approval=bool(given("approval")))
        def pay(cents):
            return "paid"

        with recorder.decision(
            "clerk",
            "refund",
            risk=risk,
            about=given("business object", "order A-17"),
            policy=given("policy", POLICY),
            rule=given("model or rule", "refund/2"),
            retention=given("retention", "1y"),
        ) as decision:
            if given("sources"):
                decision.read("It came broken.", version=given("inputs", 1), effective_at=1.7e9)
            if given("proposal"):
                decision.propose({"cents": 50}, given("reasons", ["DAMAGED"]) or [])
            if given("review"):
                decision.reviewed("lead")
            with suppress(ApprovalRequired):
                approved(recorder, pay, 50)
            if given("state transitions"):
                decision.moved("open", "refunded")
            if given("outcome"):
                decision.did("refunded")
        return decision.start.hash


def approved(recorder, tool, *arguments, **answer):
    try:
        return tool(*arguments)
    except ApprovalRequired as pending:
        with recorder.approval(Request.read(pending.request).answer(APPROVER, **answer)):
            return tool(*arguments)
