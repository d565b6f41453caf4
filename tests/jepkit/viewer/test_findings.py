"""What `verify` finds is on every page that it bears on, and hides no genuine record."""

from jep.ledger import Ledger
from jepkit import Recorder, audit
from jepkit.audit import Finding
from jepkit.viewer import pages, watch
from jepkit.viewer.findings import overview
from jepkit.viewer.rendering import render
from tests.support import ledgers
from tests.support.cli import jepkit
from tests.support.controls import run_example
from tests.support.reviewing import coding_agent
from tests.support.stores import sql
from tests.support.viewing import crawl, edit, viewing, words


def test_a_call_that_a_false_approver_let_through_stays_in_its_decision(path, tmp_path):
    run_example("bank_change", path)
    real = jepkit("keygen", "--kid", "alice#1", "--out", tmp_path / "alice.key").out
    (approvers := tmp_path / "real.json").write_text(real)
    with viewing(path, "--approvers", approvers) as client:
        front, decision = words(client.get("")), words(client.get("decisions/6"))
        end = words(client.get("events/18"))
    assert "update_account by clerk success fails a check mutates" in decision
    assert "no valid approval admits update_account at 17" in decision
    assert "Event 18 update_account success fails a check" in end
    assert "controller approved" not in decision + end
    assert "First bad record: position 17" in front and "Do not rely" not in front


def test_an_approval_that_only_verify_refuses_does_not_count(path, monkeypatch):
    run_example("bank_change", path)
    report = audit.verify(path)
    report.add([Finding(17, "ERR_APPROVAL_MISSING", "seen only in the whole", "approvals")])
    monkeypatch.setattr(audit, "verify", lambda *_, **__: report)
    with watch.Watch([str(path)], audit.Options()).reading() as reading:
        page = pages.decision(reading.source, reading.verdict.findings, 6)
        values = {"live": True, "up_to": None, "href": lambda *_: "/"}
        page = words(render("decision", reading=reading, page=page, **values))
    assert "seen only in the whole" in page and "does not count" in page
    assert "fails a check mutates States" in page and "has all that" not in page


def test_late_anchors_leave_the_totals_and_decisions_readable(path):
    run_example("bank_change", path)
    calls = jepkit("stats", path, "--json").json["calls"]["calls"]
    with viewing(path, "--max-anchor-delay", "0.001s") as client:
        front, decision = words(client.get("")), words(client.get("decisions/6"))
    assert f"Calls{calls} " in front and "position 3 and 33 more: it still has no" in front
    assert "ERR_ANCHOR_DELAY" in decision and "SUPPLIER_REQUEST" in decision


def test_an_edit_inside_a_call_does_not_make_it_unfinished(path):
    edit(coding_agent(path), 11, b'"failed"', b'"passed"')
    with viewing(path) as client:
        assert "Unfinished1" in words(client.get(""))  # the call whose own end was edited
        assert "Event 16 implement success fails a check" in words(client.get("events/16"))
        assert "an edit can keep one off" in client.get("?actor=nobody").text


def test_a_record_that_is_gone_is_named_and_not_linked(path):
    sql(coding_agent(path), "DELETE FROM entries WHERE position > 15")
    with viewing(path) as client:
        crawl(client)
        assert "First bad record: position 16 No record can be shown" in words(client.get(""))


def test_no_flood_of_findings_hides_another_kind():
    doubts = [Finding(n, "ERR_KEY", "no key", "", "indeterminate") for n in range(1, 50)]
    links = [Finding(n, "ERR_LINK", f"parent {n}", "") for n in range(50, 100)]
    groups, left_out = overview([*doubts, *links, Finding(None, "ERR_HEAD", "forked", "")])
    assert [each.finding.code for each in groups] == ["ERR_LINK"] * 5 + ["ERR_HEAD", "ERR_KEY"]
    assert (len(groups[-1].positions), left_out) == (49, 45)


def test_what_is_not_recorded_or_not_priced_is_said_beside_the_answer(path):
    with Recorder(path, sync=False) as recorder:
        recorder.declare_scope(recorded="payments", not_recorded="phone `calls`")
        with recorder.decision("clerk", "pay") as decision:
            decision.asked("small", tier="cheap", cost=2)
            decision.asked("small", tier="cheap")
    with viewing(path) as client:
        for name in "?actor=nobody", f"decisions/{decision.start.hash}":
            assert "Not recorded phone `calls`" in words(client.get(name))
        assert "2 calls at least 2" in words(client.get("totals"))


def test_no_actor_passes_for_the_ledger(path):
    with Ledger(path) as ledger:
        ledgers.add(ledger, actor="the ledger")
    with viewing(path) as client:
        own, other = client.get("?before=2").text, client.get("?actor=the ledger").text
    assert "<i>the ledger</i>" in own and '"who">the ledger<' in other
