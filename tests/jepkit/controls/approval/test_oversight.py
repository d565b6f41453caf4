"""Ledgers forged by an operator, who holds every key but the approvers'."""

import json

import pytest

import jac
import jep
from jep.ledger import Entry
from jepkit.audit import Options, verify
from jepkit.controls.approval.messages import Request, Token
from jepkit.exporting import export, export_selection
from jepkit.importing import append
from tests.support.approvals import ALICE, APPROVERS, BOB, MALLORY, Shop, answer, key_file
from tests.support.cli import jepkit
from tests.support.recording import written

PINNED = Options(approvers=APPROVERS)


def add(shop, event, key):
    return shop.recorder.ledger.append([Entry(event.json, key.public)])


def approval(shop, request, key=ALICE, **options):
    event = Token.read(answer(request, key, **options)).event
    add(shop, event, key)
    return event


def forge(shop, request, *approvals, who="billing", action="refund", when=None, **gate):
    """Append a gated start without asking the gate. Returns its position."""
    event, ledger = Request.read(request).event, shop.recorder.ledger
    honest = {name: event.fields["what"][name] for name in ("arguments", "required", "requesters")}
    honest |= {"request": event.hash, "approvals": [each.hash for each in approvals]}
    what = {"type": "jepkit.call", "action": action, "status": "started", "gate": honest | gate}
    unsigned = jep.judgment(who, what, aud=ledger.origin, when=when)
    jac.attach(unsigned, *approvals, relation="depends-on")
    return add(shop, jep.sign(unsigned, ledger.signer(who)), ledger.signer(who))


def views_of(shop, tmp_path, options=PINNED):
    """The reports on the ledger, its export, and the export's bare events."""
    export(shop.location, folder := tmp_path / "export")
    bare = Options(approvers=options.approvers, keys=jep.Keys.load(folder / "keys.json"))
    targets = [(shop.location, options), (folder, options), (folder / "events.jsonl", bare)]
    return [verify(target, options=given) for target, given in targets]


def twice(shop, request):
    forge(shop, request, approval(shop, request))
    return forge(shop, request, approval(shop, request, BOB))


def after_rejection(shop, request):
    approval(shop, request, BOB, reject=True)
    return forge(shop, request, approval(shop, request))


def with_foreign_approval(shop, request):
    other = Shop(shop.location.with_name("other.db"))
    theirs = other.ask("A-17")
    add(shop, Request.read(theirs).event, other.recorder.ledger.signer("billing"))
    return forge(shop, theirs, approval(shop, theirs))


def approved(**changes):
    return lambda shop, request: forge(shop, request, approval(shop, request), **changes)


def signed_by(key):
    return lambda shop, request: forge(shop, request, approval(shop, request, key))


FORGERIES = {
    "none": (forge, "ERR_APPROVAL_MISSING"),
    "too few": (approved(required=2), "ERR_APPROVAL_MISSING"),
    "none needed": (lambda s, r: forge(s, r, required=0), "ERR_APPROVAL_MALFORMED"),
    "not a parent": (
        lambda s, r: forge(s, r, approvals=[approval(s, r).hash]),
        "ERR_APPROVAL_MALFORMED",
    ),
    "arguments": (approved(arguments=jep.digest(b"")), "ERR_APPROVAL_MISMATCH"),
    "tool": (approved(action="wipe"), "ERR_APPROVAL_MISMATCH"),
    "agent": (approved(who="support"), "ERR_APPROVAL_MISMATCH"),
    "ledger": (with_foreign_approval, "ERR_APPROVAL_MISMATCH"),
    "request": (lambda s, r: forge(s, r, approval(s, s.ask("A-17"))), "ERR_APPROVAL_MISMATCH"),
    "unedited": (
        lambda s, r: forge(s, r, approval(s, r, edits={"cents": 1})),
        "ERR_APPROVAL_MISMATCH",
    ),
    "no approval": (lambda s, r: forge(s, r, Request.read(r).event), "ERR_APPROVER_UNLISTED"),
    "expired": (approved(when=2**32), "ERR_APPROVAL_EXPIRED"),
    "requester": (approved(requesters=["alice"]), "ERR_APPROVAL_BY_REQUESTER"),
    "twice": (twice, "ERR_APPROVAL_USED"),
    "rejected": (after_rejection, "ERR_APPROVAL_REJECTED"),
    "outsider": (signed_by(MALLORY), "ERR_APPROVER_UNLISTED"),
    "namesake": (signed_by(jep.SigningKey.generate("alice#1")), "ERR_APPROVER_UNLISTED"),
}


@pytest.mark.parametrize(("forgery", "code"), FORGERIES.values(), ids=FORGERIES)
def test_a_forged_start_is_flagged(shop, tmp_path, forgery, code):
    position = forgery(shop, shop.ask("A-17"))
    for report in views_of(shop, tmp_path):
        assert {(each.position, each.code) for each in report.findings} == {(position, code)}
        assert report.status == "invalid"


def test_the_same_start_with_its_approval_passes(shop, tmp_path):
    approved()(shop, shop.ask("A-17"))
    for report in views_of(shop, tmp_path):
        assert report and report.checks["approvals"] == "pass"
        assert report.details["approvals"]["approved"] == 1


def test_the_operator_cannot_lower_what_the_request_required(tmp_path):
    shop = Shop(tmp_path / "audit.db", people=2)
    request = shop.ask("A-17")
    forge(shop, request, approval(shop, request), approval(shop, request), required=1)
    assert [each.code for each in verify(shop.location).findings] == ["ERR_APPROVAL_MISSING"]


def test_the_agent_cannot_approve_itself_under_any_name(shop):
    own = shop.recorder.ledger.signer("billing")
    for key in (own, jep.SigningKey(own._secret[:32], "alice#7")):
        position = signed_by(key)(shop, shop.ask("A-17"))
        last = verify(shop.location).findings[-1]
        assert (last.position, last.code) == (position, "ERR_APPROVAL_BY_REQUESTER")


def test_an_approval_must_precede_its_action(shop):
    request = shop.ask("A-17")
    late = Token.read(answer(request)).event
    position = forge(shop, request, late)
    add(shop, late, ALICE)
    found = {(each.position, each.code) for each in verify(shop.location).findings}
    assert (position, "ERR_APPROVAL_MISSING") in found


def test_without_approvers_the_report_says_whose_word_it_is(shop, tmp_path):
    signed_by(MALLORY)(shop, shop.ask("A-17"))
    assert "vouched for by the operator" in jepkit("verify", shop.location).out
    listed = key_file(tmp_path / "approvers.json", ALICE)
    run = jepkit("verify", shop.location, "--approvers", listed, "--json", status=1)
    assert run.codes == {"ERR_APPROVER_UNLISTED"}


def test_another_ledgers_events_raise_no_alarm(shop, tmp_path):
    theirs = Shop(tmp_path / "other.db", jep.Keys.of([MALLORY.public]))
    theirs.recorder.declare_scope(recorded="theirs")
    theirs.spend(answer(theirs.ask("A-17"), MALLORY), "A-17")
    export(theirs.location, folder := tmp_path / "theirs")
    lines = (folder / "events.jsonl").read_text().splitlines()
    options = Options(keys=jep.Keys.load(folder / "keys.json"))
    for line in lines:  # one at a time, so that each start comes without its approval
        (part := tmp_path / "part.jsonl").write_text(line)
        assert append(shop.recorder.ledger, part, options=options)
    report = verify(shop.location, options=PINNED)
    assert report and report.details["scope"] is None
    assert report.details["approvals"]["of_other_ledgers"] == 1


def test_since_says_what_it_leaves_out(shop):
    request = shop.ask("A-17")
    head = shop.recorder.ledger.head()
    shop.spend(token := answer(request), "A-17")
    report = verify(shop.location, options=Options(since=head))
    assert report and report.checks["approvals"] == "not_checked"
    assert any("under the --since head" in line for line in report.unproven)
    head = shop.recorder.ledger.head()
    forge(shop, request, Token.read(token).event)
    assert verify(shop.location, options=Options(since=head)).status == "indeterminate"
    assert verify(shop.location).status == "invalid"


def test_a_selection_of_an_honest_ledger_passes(shop, tmp_path):
    request = shop.ask("A-17")
    with shop.recorder.context(engagement="later"):
        shop.spend(answer(request), "A-17")
    export_selection(shop.location, tmp_path / "one", ancestors=written(shop.location)[-1].position)
    export_selection(shop.location, tmp_path / "two", engagement="later")
    for name in ("one", "two"):
        report = verify(tmp_path / name)
        assert report, json.dumps(report.to_dict())
