import multiprocessing
import random
import time

import pytest

from jep.ledger.view import View
from jepkit import RateLimited, Recorder
from jepkit.audit import verify
from jepkit.controls.rate_limit import RateLimit
from tests.support.approvals import Shop, answer
from tests.support.recording import written


@pytest.fixture
def clock(monkeypatch):
    now = [int(time.time()) - 5000]
    monkeypatch.setattr(time, "time_ns", lambda: now[0] * 10**9)
    return now


def limited(recorder, limit, agent="mailer"):
    def attempt():
        try:
            with recorder.trace(agent, "send", side_effect="mutates", rate_limit=limit):
                return 0
        except RateLimited as refusal:
            return refusal.retry_after

    return attempt


def test_it_agrees_with_counting_every_call(location, clock):
    chance, admitted, refused = random.Random(6), [], 0
    with Recorder(location, sync=False) as recorder:
        send = limited(recorder, "3/10s")
        for _ in range(80):
            clock[0] += chance.choice([0, 0, 1, 2, 5, 10])
            recent = [at for at in admitted if at > clock[0] - 10]
            wait = recent[0] + 10 - clock[0] if len(recent) == 3 else 0
            assert send() == wait
            admitted += [] if wait else [clock[0]]
            refused += bool(wait)
        assert limited(recorder, "1/day", "another")() == 0
    codes = [event.what.get("code") for event in written(location)]
    assert codes.count("ERR_RATE_LIMITED") == refused > 5
    assert verify(location)


def send_five(location, results):
    with Recorder(location, sync=False) as recorder:
        results.put([limited(recorder, "7/hour")() for _ in range(5)])


def test_it_holds_across_processes(tmp_path):
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    senders = [context.Process(target=send_five, args=(tmp_path / "a.db", results)) for _ in "123"]
    for sender in senders:
        sender.start()
    assert sum(results.get(timeout=60).count(0) for _ in senders) == 7
    for sender in senders:
        sender.join()


def test_a_call_reads_no_more_for_a_larger_limit(tmp_path, monkeypatch):
    send = limited(Recorder(tmp_path / "a.db", sync=False), "600/hour")
    assert not any(send() for _ in range(600))
    rows, rows_at = [], View._rows_at
    monkeypatch.setattr(View, "_rows_at", lambda s, c, at: rows.extend(at) or rows_at(s, c, at))
    assert send() > 0
    assert 0 < len(rows) < 100


def test_a_limited_call_keeps_its_token(tmp_path, clock):
    shop = Shop(tmp_path / "a.db", rate_limit="1/m")
    first, second = (answer(shop.ask(order)) for order in "AB")  # requests do not count
    shop.spend(first, "A")
    with pytest.raises(RateLimited):
        shop.spend(second, "B")
    clock[0] += 60
    assert shop.spend(second, "B") == "done"
    assert verify(shop.location)


@pytest.mark.parametrize("text", ["10", "0/h", "1/0s", "-1/h", "1/fortnight", "", 5])
def test_a_malformed_limit_fails_at_once(text):
    with pytest.raises(ValueError):
        RateLimit.parse(text)
