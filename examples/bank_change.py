"""A supplier asks by e-mail to be paid into another account. The bank later rejects it.

python examples/bank_change.py audit.db
jepkit explain audit.db 6 --approvers audit.approvers.json --with-evidence

With --skip-approval the update bypasses the gate, and `jepkit explain` fails.
"""

import json
import sys
from datetime import UTC, datetime
from pathlib import Path

import jep
from jepkit import ApprovalRequired, Policy, Recorder
from jepkit.controls.approval.messages import Request

ledger, *flags = sys.argv[1:] or ["audit.db"]

# The controller's key belongs on the controller's machine, where `jepkit approve` uses it.
controller = jep.SigningKey.generate(kid="controller#1")
approvers = Path(ledger).with_suffix(".approvers.json")
approvers.write_text(json.dumps({controller.kid: controller.public_jwk()}))
recorder = Recorder(ledger, approvers=approvers, classification="confidential", retention="10y")

SUPPLIER = "supplier-4711"
OLD, NEW = "DE02 1203 0000 0000 2020 51", "DE02 5001 0517 0137 0750 30"
EMAIL = f"From: billing@supplier.example\n\nFrom 1 March, please pay us into {NEW}."
BANK_NOTICE = f"Payment to {NEW} returned: AC04, the account is closed."
MARCH = datetime(2026, 3, 1, tzinfo=UTC)
accounts = {SUPPLIER: OLD}


@recorder.trace("clerk", kind="tool", side_effect="external_call")
def call_registered_number(supplier: str, account: str) -> dict[str, object]:
    """Ask the supplier on the number in the register, never one from the e-mail."""
    return {"channel": "registered phone", "confirmed": True}


@recorder.trace(
    "clerk", kind="tool", side_effect="mutates", requires_approval="--skip-approval" not in flags
)
def update_account(supplier: str, account: str) -> str:
    """Change where a supplier is paid."""
    accounts[supplier] = account
    return "updated"


def update_once_approved(account: str) -> None:
    try:
        update_account(SUPPLIER, account)
    except ApprovalRequired as pending:
        token = Request.read(pending.request).answer(controller, reason="call-back is on file")
        with recorder.approval(token):
            update_account(SUPPLIER, account)


recorder.configure(
    "clerk",
    model="small-model-2026-01",
    rule="bank-change/4",
    prompt="Find the requested change in the e-mail. Trust no contact details in it.",
    tools=[call_registered_number, update_account],
    policies=[
        Policy(
            "supplier-master-data",
            version="7",
            owner="finance",
            effective="2026-01-01",
            content="A new account needs a call-back and a second person's approval.",
        )
    ],
)

with recorder.decision("clerk", "change_account", risk="sensitive", about=SUPPLIER) as change:
    change.read(EMAIL, source="mail://payables/8812", version="8812", effective_at=MARCH)
    change.asked("small-model-2026-01", input_tokens=412, output_tokens=38)
    change.propose({"account": NEW}, reasons=["SUPPLIER_REQUEST"], why="Asked for by e-mail.")
    change.moved("active", "change-pending")
    call_registered_number(SUPPLIER, NEW)
    change.reviewed("payables-lead", notes="The supplier confirmed it on the registered number.")
    update_once_approved(NEW)
    change.moved("change-pending", "changed")
    change.did({"account": NEW})

# Days later, perhaps in another process: `recorder.carry(change)` is a token for `continues`.
with recorder.decision("clerk", "note_bank_reply", continues=change) as reply:
    reply.read(BANK_NOTICE, source="bank://returns/551", role="outcome")
    reply.moved("changed", "rejected-by-bank")
    reply.did("the bank rejected the account")

with recorder.decision(
    "clerk", "restore_account", risk="sensitive", about=SUPPLIER, corrects=change
) as correction:
    correction.read(BANK_NOTICE, source="bank://returns/551", version="551", effective_at=MARCH)
    correction.propose({"account": OLD}, reasons=["BANK_RETURN_AC04"])
    call_registered_number(SUPPLIER, OLD)
    correction.reviewed("payables-lead")
    update_once_approved(OLD)
    correction.moved("rejected-by-bank", "active")
    correction.did({"account": OLD})

print(f"{SUPPLIER} is paid into {accounts[SUPPLIER]} again. The change was {change.start.hash}")
