"""Gated actions and their approvals, as spec_notes/approvals.md defines them."""

from generator.core import KEYS
from generator.exports import ORIGIN
from generator.signing import ALICE, BOB, NOWHERE, WHEN, digest, event, key_file, lines, pinned
from generator.suite import VALID, invalid

ARGUMENTS = digest(b"arguments")
TERMS = {"arguments": ARGUMENTS, "required": 1, "requesters": []}
ASKED = {"action": "refund", "topic": "r1", "view": digest(b"view"), "expires_at": WHEN + 60}
REQUEST = event(
    "request", aud=ORIGIN, what={"type": "jepkit.approval-request", "nonce": "n"} | TERMS | ASKED
)


def answer(key=BOB, **changes):
    what = {"type": "jepkit.approval", "verification_scope": "approval", "result": "approved"}
    what |= ASKED | {"agent": "alice", "arguments": ARGUMENTS} | changes
    who = key.kid.partition("#")[0]
    return event("answer", "V", key, who=who, aud=ORIGIN, ref=pinned(REQUEST), what=what)


def start(approval, id="start", when=WHEN, **changes):
    gate = TERMS | {"request": digest(REQUEST), "approvals": [digest(approval)]} | changes
    what = {"type": "jepkit.call", "action": "refund", "status": "started", "gate": gate}
    return event(id, aud=ORIGIN, when=when, ref=pinned(approval), what=what)


def add_to(suite):
    def add(name, code, approval, *starts, approver=BOB):
        events = REQUEST, approval, *(starts or [start(approval)])
        files = {"keys.json": KEYS, "approvers.json": key_file(approver)}
        expected = invalid(code, first_bad=len(events)) if code else VALID
        suite.add(f"approval/{name}", "verify", expected, {"target.jsonl": lines(*events)} | files)

    good = answer()
    add("approved", None, good)
    add("rejected", "ERR_APPROVAL_REJECTED", answer(result="rejected"))
    add("other-arguments", "ERR_APPROVAL_MISMATCH", good, start(good, arguments=NOWHERE))
    add("expired", "ERR_APPROVAL_EXPIRED", good, start(good, when=WHEN + 60))
    add("used-twice", "ERR_APPROVAL_USED", good, start(good), start(good, "again"))
    add("too-few", "ERR_APPROVAL_MISSING", good, start(good, required=2))
    add("malformed-gate", "ERR_APPROVAL_MALFORMED", good, start(good, required=0))
    add("unlisted-approver", "ERR_APPROVER_UNLISTED", good, approver=ALICE)
    add("by-the-requester", "ERR_APPROVAL_BY_REQUESTER", answer(ALICE), approver=ALICE)
