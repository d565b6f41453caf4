import re

from jep.ledger import Ledger
from tests.support import ledgers
from tests.support.cli import jepkit
from tests.support.controls import run_example
from tests.support.reviewing import call, coding_agent
from tests.support.stores import sql
from tests.support.traces import write_trace
from tests.support.viewing import edit, links, words


def report(path, status=0, **named):
    jepkit("report", path, "-o", output := path.with_name("report.html"), status=status, **named)
    page = output.read_text("utf-8")
    ids = re.findall(r' id="([^"]*)"', page)
    assert len(ids) == len(set(ids))
    assert set(links(page)) <= {f"#{id}" for id in ids}
    return page


def test_it_names_its_head_and_holds_no_evidence(path, tmp_path):
    run_example("bank_change", path)
    page, head = report(path), ledgers.head(path)
    assert "This file is a snapshot" in page and "left out, though" not in page
    assert f"Head {head.size} of {head.origin}" in page and head.root.hex() in page
    assert "controller approved the call at 17" in words(page) and "#decision-6" in links(page)
    assert "DE02 5001" not in page and "<form" not in page and str(tmp_path) not in page
    assert "Indeterminate" in report(path, status=3, home=tmp_path / "no-keys")


def test_it_says_what_it_leaves_out_and_keeps_an_early_bad_record(path):
    with Ledger(path) as ledger:
        ledgers.add(ledger, 300)
    edit(path, 5, b'"ok"', b'"no"')
    page = report(path, status=1)
    assert "only the latest 200" in page and "First bad record: position 5" in page
    assert "#event-5" in links(page) and "#event-6" not in links(page)


def test_it_names_no_head_where_there_is_none(path):
    sql(coding_agent(path), "DELETE FROM head")
    assert "snapshot of a target that has no signed head" in report(path, status=1)
    trace = write_trace(path.with_name("calls.jsonl"), call(1))
    assert "No signed head · calls.jsonl" in words(report(trace, status=3))


def test_it_replaces_no_other_file(path):
    with Ledger(path) as ledger:
        ledgers.add(ledger)
    before = path.read_bytes()
    assert "no earlier report" in jepkit("report", path, "-o", path, status=2).err
    assert path.read_bytes() == before
