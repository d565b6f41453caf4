import threading
import time

from jep.ledger import Ledger
from jepkit import audit, review
from jepkit.viewer import changes, drawing, pages, watch
from jepkit.viewer.findings import Findings
from jepkit.viewer.rendering import render
from tests.support import ledgers
from tests.support.chains import KEYS
from tests.support.reviewing import call, coding_agent
from tests.support.traces import write_trace
from tests.support.viewing import edit, words


def front(watched):
    with watched.reading() as reading:
        page = pages.front(reading, pages.Query({}))
        values = {"live": True, "up_to": None, "href": lambda *_: "/"}
        return words(render("front", reading=reading, page=page, **values))


def until(watched, text):
    deadline = time.monotonic() + 30
    while text not in (page := front(watched)):
        assert time.monotonic() < deadline, page
        time.sleep(0.02)


def test_a_large_ledger_stays_usable_and_its_old_verdict_is_not_current(path, monkeypatch):
    monkeypatch.setattr(watch, "SMALL", 5)
    monkeypatch.setattr(changes, "SETTLING", 0.05)
    watched = watch.Watch([str(coding_agent(path))], audit.Options())
    root = ledgers.head(path).root.hex()
    assert "Valid ledger of 18 events" in front(watched)

    verify, released = audit.verify, threading.Event()

    def held_back(*targets, **named):
        released.wait(30)
        return verify(*targets, **named)

    monkeypatch.setattr(audit, "verify", held_back)
    with Ledger(path) as ledger:
        size = ledgers.add(ledger, actor="newcomer")
    page = front(watched)
    assert "has changed" in page and "Head 18" in page and root in page and "newcomer" in page
    assert "Valid" not in page and "signed by a key that you trust" not in page
    released.set()
    until(watched, f"Valid ledger of {size} events")
    with watched.reading() as reading, review.open(path) as source:
        assert reading.verdict.stats == review.stats(source)

    edit(path, 11, b'"failed"', b'"passed"')
    assert "Valid" not in front(watched)
    until(watched, "First bad record: position 11")
    assert "Left out as invalid" in front(watched)


def test_time_alone_turns_a_verdict_under_max_anchor_delay(path):
    with Ledger(path) as ledger:
        ledgers.add(ledger)
    watched = watch.Watch([str(path)], audit.Options(max_anchor_delay=3))
    until(watched, "still has no trusted anchor")


def test_a_large_ledgers_verdict_is_not_current_once_time_may_have_turned_it(path, monkeypatch):
    monkeypatch.setattr(watch, "SMALL", 0)
    monkeypatch.setattr(changes, "SETTLING", 0)
    watched = watch.Watch([str(coding_agent(path))], audit.Options(max_anchor_delay=3600))
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + 1800)
    assert "Valid ledger" in front(watched)
    monkeypatch.setattr(time, "time", lambda: now() + 3601)
    assert "Valid" not in (page := front(watched)) and "may have passed" in page
    until(watched, "Invalid ledger")


def test_the_graph_is_bounded_and_marks_the_failing_path(tmp_path):
    chain = [call(1)]
    for number in range(2, 61):
        chain.append(call(number, chain[-1], status="failed" if number in (5, 57) else "success"))
    with review.open(write_trace(tmp_path / "t", *chain), audit.Options(keys=KEYS)) as source:
        page = pages.event(source, Findings(audit.Report("trace")), 60)
    dots = {dot.event["position"]: dot for dot in page["graph"].dots}
    assert list(dots) == list(range(60 - pages.ANCESTORS, 61))
    assert [at for at, dot in dots.items() if dot.cut] == [60 - pages.ANCESTORS]
    assert [at for at, dot in dots.items() if dot.failing] == [57, 58, 59, 60]
    assert sum(arc.failing for arc in page["graph"].arcs) == 3


def test_the_timeline_keeps_every_failure_in_few_columns():
    for starts in [7200], [0, 3600 * 48], [-3600, 3600 * 500, 3600 * 10**12]:
        hours = [{"start": start, "calls": 3, "failed": 2} for start in starts]
        columns = drawing.timeline(hours).columns
        assert 12 <= len(columns) <= 48 and columns[-1].failed == 2
        assert sum(column.failed for column in columns) == 2 * len(starts)
