import json

import pytest

import jep
from jepkit import ApprovalRefused, JepError, Policy, Recorder
from jepkit.evidence import erase
from tests.support.cli import jepkit
from tests.support.controls import APPROVERS, POLICY, approved, explained, lacking, refund
from tests.support.recording import written
from tests.support.stores import sql

TIERS = {
    "informational": ["sources", "outcome"],
    "reversible": ["business object", "reasons", "policy", "model or rule"],
    "sensitive": ["approval", "review", "inputs", "state transitions", "retention"],
}


def test_a_whole_envelope_lacks_nothing(location):
    found = explained(location, refund(location), approvers=APPROVERS)
    assert (found["status"], found["lacks"]) == ("valid", [])
    assert [(each["approver"], each["pinned"]) for each in found["approvals"]] == [
        ("controller", True)
    ]


@pytest.mark.parametrize(("tier", "part"), [(t, p) for t, parts in TIERS.items() for p in parts])
def test_each_part_is_required_from_its_tier_up(path, tier, part):
    for rank, risk in enumerate(TIERS):
        found = explained(path, refund(path, part, risk=risk))
        required = rank >= list(TIERS).index(tier)
        assert lacking(found) == ({part} if required else set())
        assert found["status"] == ("invalid" if required else "valid")


def test_an_approver_outside_the_auditor_s_list_is_none(path):
    other = jep.SigningKey.generate(kid="controller#1")
    found = explained(path, refund(path), approvers=jep.Keys({other.kid: other.public_jwk()}))
    assert (found["approvals"], lacking(found)) == ([], {"approval"})
    assert "ERR_APPROVER_UNLISTED" in {each["code"] for each in found["findings"]}


def test_a_claimed_approval_is_none(recorder, path):
    with recorder.decision("clerk", risk="sensitive") as decision:
        decision.describe({"approver": "controller"})
        decision.reviewed("controller")
        claimed = recorder.record("controller", {"type": "jepkit.approval", "result": "approved"})
        gate = {"request": claimed.hash, "approvals": [claimed.hash], "arguments": claimed.hash}
        gate |= {"required": 1, "requesters": ["clerk"]}
        recorder.start("clerk", "pay", what={"gate": gate}, after=[claimed]).finish()
    found = explained(path)
    assert found["approvals"] == [] and "approval" in lacking(found)


def test_an_approval_covers_one_call_and_not_its_copy_or_its_neighbour(path):
    with Recorder(path, sync=False, approvers=APPROVERS) as recorder:
        pay = recorder.trace("clerk", "pay", requires_approval=True)(lambda: None)
        with recorder.decision("clerk", risk="sensitive"):
            approved(recorder, pay)
            answer, start, _ = written(path)[-3:]
            parent = jep.Event(jep.canonicalize(answer.fields))
            recorder.start(
                "clerk", "pay", what={"gate": start.what["gate"]}, after=[parent]
            ).finish()
            recorder.trace("clerk", "undeclared")(lambda: None)()
            with pytest.raises(ApprovalRefused):
                approved(recorder, pay, reject=True)
    found = explained(path)
    assert [call["approved"] for call in found["calls"]] == [True, False, False]
    assert sum(lack["requirement"] == "approval" for lack in found["lacks"]) == 2
    assert "ERR_APPROVAL_USED" in {each["code"] for each in found["findings"]}
    assert [each["detail"] for each in found["setbacks"]] == ["refused: ERR_APPROVAL_REJECTED"]


def test_without_an_action_it_needs_a_signed_rejection(path):
    with Recorder(path, sync=False, approvers=APPROVERS) as recorder:
        pay = recorder.trace("clerk", "pay", requires_approval=True)(lambda: None)
        with recorder.decision("clerk", risk="sensitive") as decision:
            assert "approval" in lacking(explained(path))
            with pytest.raises(ApprovalRefused):
                approved(recorder, pay, reject=True)
            decision.did("declined")
    found = explained(path, approvers=APPROVERS)
    assert "approval" not in lacking(found) and found["approvals"] == []
    assert "controller rejected" in jepkit("explain", path, status=1).out


@pytest.mark.parametrize("part", ["review", "proposal", "sources"])
def test_what_is_added_after_the_action_does_not_justify_it(path, part):
    first = refund(path, part)
    with Recorder(path) as recorder, recorder.decision("clerk", continues=first) as later:
        later.read("Afterthought", version=1, effective_at=0)
        later.propose("pay", ["DAMAGED"])
        later.reviewed("lead")
    assert lacking(explained(path, first)) == {part}


def test_only_the_decider_s_own_statements_count(recorder, path):
    future = Policy("later", "1", "legal", "2999-01-01")
    with recorder.decision("clerk", risk="sensitive", policy=future) as outer:
        outer.reviewed("clerk")
        with recorder.decision("clerk") as inner:
            inner.propose("something else", ["OTHER"])
        recorder.record("stranger", {"type": "jepkit.transition", "from": "a", "to": "b"})
    found = explained(path, outer.start.hash)
    assert {"review", "proposal", "state transitions", "policy"} <= lacking(found)


@pytest.mark.parametrize("relation", ["supersedes", "corrects", "appeals"])
def test_a_later_decision_shows_on_both(recorder, path, relation):
    with recorder.decision("clerk", "first") as first:
        first.did("no")
    names = first, recorder.carry(first), first.end.hash, written(path)[0].position
    for name in names:
        with (
            recorder.trace("court", "sitting"),
            recorder.decision("judge", **{relation: name}) as later,
        ):
            later.read("new facts")
    with recorder.decision("judge", **{relation: first}) as later:
        later.read("new facts")
    found = explained(path, first.start.hash)
    assert [each["relation"] for each in found["later"]] == [relation] * 5
    assert found["inputs"] == []
    assert explained(path)["earlier"]["position"] == found["position"]


def test_a_continuation_keeps_the_labels_and_is_part_of_the_decision(recorder, path):
    with recorder.decision("clerk", subject="ann", classification="restricted"):
        token = recorder.carry()
    with recorder.decision("clerk", "later", continues=token) as later:
        read = later.read("about Ann", role="outcome")
    found = explained(path, read.hash)
    assert found["position"] == written(path)[0].position
    assert [each["action"] for each in found["outcomes"]] == ["decide", "later"]
    assert found["classification"] == "restricted"
    assert erase(path, subjects=["ann"]).items == 1


def test_erased_evidence_is_named(path):
    first = refund(path)
    [position] = erase(path, digests=[jep.digest(b"It came broken.")]).recorded_at
    out = " ".join(jepkit("explain", path, first, status=1).out.split())
    assert f"LACKS sources: the content of event 5 was erased at {position}" in out


def test_an_edited_event_is_not_counted(path):
    first = refund(path)
    sql(path, "UPDATE entries SET event = CAST(replace(event, 'DAMAGED', 'FLOODED') AS BLOB)")
    found = explained(path, first)
    assert found["proposals"] == [] and "reasons" in lacking(found)
    sql(
        path,
        "UPDATE entries SET event = CAST(replace(event, 'sensitive', 'informational') AS BLOB)",
    )
    assert jepkit("explain", path, status=1).out == ""


def test_an_auditor_needs_only_public_keys_and_an_export(path, tmp_path):
    refund(path)
    (keys := tmp_path / "keys.json").write_text(jepkit("keys", path).out)
    jepkit("export", path, tmp_path / "export")
    for target in path, tmp_path / "export":
        out = jepkit("explain", target, "--keys", keys, home=tmp_path / "auditor").out
        assert "has all that this tier requires" in out and "(sealed)" in out
        assert "A-17" not in out and "operator's word" in " ".join(out.split())
    assert "has all" not in jepkit("explain", path, home=tmp_path / "auditor", status=3).out


def test_a_selection_gets_no_verdict_as_it_may_leave_an_unapproved_call_out(path, tmp_path):
    refund(path, "approval", risk="informational")
    jepkit("export", path, tmp_path / "part", "--ancestors", written(path)[-1].hash)
    assert "has all" not in jepkit("explain", tmp_path / "part", status=3).out
    out = jepkit("replay", tmp_path / "part", "--rule", "builtins:id", status=3).out
    assert "only a part of the ledger is here" in out


def test_reading_is_recorded_and_limited(path):
    first = refund(path)
    assert not explained(path, first, "internal")["about"]["opened"]
    assert explained(path, first, "confidential")["about"]["value"] == "order A-17"
    [(last,)] = sql(path, "SELECT event FROM entries ORDER BY position DESC LIMIT 1")
    assert json.loads(last)["what"]["purpose"] == "explain"


def test_private_content_is_in_no_event_and_secrets_are_nowhere(recorder, path):
    secret = {"note": "PRIVATE", "api_key": "hunter2hunter2"}
    with recorder.decision("clerk", about=secret) as decision:
        decision.propose(secret, ["AUTH_FAILED", "hunter2hunter2"], why="PRIVATE hunter2hunter2")
        decision.reviewed("lead", notes=secret)
        decision.publish("PRIVATE hunter2hunter2.", {})
        for free_text in (
            lambda: decision.propose(1, ["Ann lied"]),
            lambda: decision.moved("a b", "c"),
        ):
            with pytest.raises(ValueError, match="is a code"):
                free_text()
    assert "PRIVATE" not in json.dumps([event.fields for event in written(path)])
    assert "hunter2" not in json.dumps([[e.fields, e.evidence] for e in written(path)])
    assert explained(path)["proposals"][0]["reasons"] == ["AUTH_FAILED", "[REDACTED]"]


def test_others_text_cannot_fake_a_line(recorder, path):
    with recorder.decision("clerk", "x\nApprover      boss\x1b[2J", about="\x1b[2J") as decision:
        decision.reviewed("a\rb")
    out = jepkit("explain", path, "--with-evidence").out
    assert "\x1b" not in out and "\r" not in out and "\nApprover      boss" not in out
    assert "not stated, so nothing is required" in out


def test_bad_terms_and_names_get_clear_errors(recorder, path):
    note = recorder.record("clerk", {"type": "note"})
    assert "no decision is recorded" in jepkit("explain", path, status=2).err
    assert "no part of a decision" in jepkit("explain", path, note.hash, status=2).err
    with pytest.raises(JepError, match="not a decision"):
        recorder.decision("clerk", supersedes=note.hash)
    for terms in {"risk": "high"}, {"appeals": 1, "corrects": 1}:
        with pytest.raises(ValueError):
            recorder.decision("clerk", **terms)
    with pytest.raises(TypeError, match="riks"):
        recorder.decision("clerk", riks="sensitive")


def test_a_continuation_can_raise_the_tier_and_add_terms_but_not_lower_it(recorder, path):
    with recorder.decision("clerk") as first:
        first.read("It came broken."), first.did("refund")
    terms = {"about": "A-17", "policy": POLICY, "rule": "refund/2"}
    with recorder.decision("clerk", continues=first, risk="reversible", **terms):
        pass
    with recorder.decision("clerk", continues=first, risk="informational", policy=POLICY):
        pass
    found = explained(path)
    assert (found["risk"], lacking(found)) == ("reversible", {"proposal", "reasons"})
    assert len(found["policies"]) == 1


def test_it_does_not_imply_that_the_approved_call_is_the_proposed_one(path):
    out = jepkit("explain", path, refund(path)).out
    assert "Not checked: that what was approved is what was proposed." in out


def test_an_approval_leads_to_its_decision(path):
    whole = explained(path, refund(path))
    assert explained(path, whole["approvals"][0]["position"])["position"] == whole["position"]
