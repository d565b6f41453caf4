"""Kept heads, --since and anchor delays, and what reports say of them."""

import time

import pytest

import jep
from jep.errors import JepError
from jep.ledger import Entry, Ledger, anchoring
from jep.ledger.timestamp import load_certificates
from jepkit.demo.authority import throwaway_authority
from jepkit.exporting import export
from tests.support.ledgers import add, audit, codes, entry, events, ledger_keys
from tests.support.stores import sql

HOUR = 3600


@pytest.fixture
def path(tmp_path):
    return tmp_path / "audit.db"


@pytest.fixture
def ledger(path):
    with Ledger(path, sync=False) as opened:
        add(opened, 3)
        yield opened


@pytest.fixture(params=["ledger", "export"])
def target(request, path, tmp_path_factory):
    """Gives the ledger as it is now, in either form."""

    def current():
        if request.param == "ledger":
            return path
        export(path, folder := tmp_path_factory.mktemp("export"))
        return folder

    return current


def test_only_exact_refuses_growth_and_from_the_latest_head(ledger, target):
    first = ledger.head()
    add(ledger)
    assert audit(target(), expect=[first])
    report = audit(target(), expect=[first], exact=True)
    assert (report.first_bad, codes(report)) == (6, {"ERR_LEDGER_GREW"})
    assert audit(target(), since=first, expect=[ledger.head()], exact=True)


def test_the_head_of_another_ledger_fails(ledger, target, tmp_path):
    with Ledger(tmp_path / "other.db") as other:
        for options in ({"expect": [other.head()]}, {"since": other.head()}):
            assert codes(audit(target(), **options)) == {"ERR_HEAD_MISMATCH"}


def test_since_checks_signatures_of_new_events_and_their_links_to_old(ledger, path, target):
    kept, key, old = ledger.head(), ledger.signer("agent"), jep.Event(events(path)[2])
    add(ledger, ref=old)
    report = audit(target(), since=kept)
    assert (report.status, report.events, report.details["since"]) == ("valid", 6, 5)
    assert report.tally["cryptographic", "pass"] == 1
    forged = Entry(entry(key).data.replace(b'"ok"', b'"no"'), key.public)
    ledger.append([forged, entry(key, {"claim": "other"}, id=old.identity[1])])
    found = [(each.position, each.code) for each in audit(target(), since=kept).findings]
    assert found == [(7, "ERR_SIGNATURE_INVALID"), (8, "ERR_EVENT_ID_CONFLICT")]


def test_since_sees_an_edit_of_an_old_entry(ledger, path):
    kept = ledger.head()
    sql(path, "UPDATE entries SET event = ? WHERE position = 3", [events(path)[3]])
    report = audit(path, since=kept)
    assert report.first_bad == 3
    assert "since" not in report.details


def test_since_that_covers_everything_claims_no_signature(ledger, target):
    report = audit(target(), since=ledger.head())
    assert (report.status, report.events) == ("valid", 5)
    assert not any("Each event" in line for line in report.proven)
    passed = {check for check, outcome in report.checks.items() if outcome == "pass"}
    assert passed == {"kept_head", "ledger", "trust"}


def test_since_a_head_that_never_verified_is_an_error(ledger, path):
    ledger.append([Entry(b"[]", ledger.signer("agent").public)])
    with pytest.raises(JepError, match="entry 6 is no event"):
        audit(path, since=ledger.head())


def test_a_watcher_sees_an_old_event_turn_overdue(ledger, target):
    add(ledger, when=int(time.time()) - 2 * HOUR)
    report = audit(target(), since=ledger.head(), max_anchor_delay=HOUR)
    assert (report.first_bad, codes(report)) == (6, {"ERR_ANCHOR_DELAY"})


def test_the_delay_is_always_reported_and_runs_to_the_first_anchor(ledger, target):
    add(ledger, when=int(time.time()) - 2 * HOUR)
    with throwaway_authority() as tsa:
        roots = load_certificates(tsa.root_pem)
        anchoring.anchor(ledger, [tsa.url], roots)
    add(ledger)
    report = audit(target(), tsa_roots=roots)
    assert (report.status, report.details["anchored"], report.details["unanchored"]) == (
        "valid",
        6,
        1,
    )
    longest = report.details["longest_anchor_delay"]
    assert longest == {"position": 6, "seconds": pytest.approx(2 * HOUR, abs=120)}
    assert audit(target(), tsa_roots=roots, max_anchor_delay=3 * HOUR)
    late = audit(target(), tsa_roots=roots, max_anchor_delay=HOUR)
    assert [each.position for each in late.findings] == [6]
    untrusted = audit(target())
    assert (untrusted.status, untrusted.details["anchored"]) == ("indeterminate", 0)


def test_without_a_head_nothing_is_trusted_and_no_event_is_blamed(ledger, path):
    keys = ledger_keys(path)
    sql(path, "DELETE FROM head")
    report = audit(path, keys=keys)
    assert (report.first_bad, codes(report), report.proven) == (
        None,
        {"ERR_CHECKPOINT_INVALID"},
        [],
    )
    assert not any(report.protections.values())
    assert report.checks.get("trust") != "pass"
    assert report.details["ledger"]["trusted_through"] is None


def test_worker_processes_reach_the_same_verdict(ledger, path):
    add(ledger, 3100)
    pin = jep.SigningKey.generate("other#1").public
    position = add(ledger, actor="other")
    reports = [audit(path, keys=jep.Keys.of([pin]), jobs=jobs) for jobs in (1, 2)]
    assert reports[0].findings == reports[1].findings
    assert [each.position for each in reports[1].findings] == [position]
