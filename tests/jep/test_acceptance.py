import multiprocessing
import os
import shutil
import sqlite3
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

import jep
from jep.acceptance import SqliteState, accept, decide
from tests.support.core import KEY, KEYS, SEED, unsigned, verdict

EVENT = jep.sign(unsigned(), KEY)
CONFLICT = jep.sign(unsigned(what={"claim": "y"}), KEY)
MANY = [jep.sign(unsigned(id=f"e{number}"), KEY) for number in range(40)]
FRESH = jep.Profile(max_age=10)
OUTAGE = "indeterminate ACCEPTANCE_STATE_UNAVAILABLE"

forking = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


def sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        return database.execute(statement).fetchall()


def pay(event, transaction):
    transaction.execute("INSERT INTO paid VALUES (?)", [event.identity[1]])


def paid(path):
    return [id for (id,) in sql(path, "SELECT id FROM paid")]


@pytest.fixture
def path(tmp_path):
    sql(tmp_path / "shop.db", "CREATE TABLE paid (id TEXT)")
    return tmp_path / "shop.db"


@pytest.fixture
def state(path):
    with SqliteState(path, "payments", create=True) as state:
        yield state


def test_an_identity_takes_effect_once(path, state):
    second_key = jep.SigningKey.generate("a#2")
    keys = jep.Keys.of([KEY.public, second_key.public])
    deliveries = [EVENT, EVENT, jep.sign(unsigned(), second_key), CONFLICT, EVENT]
    results = [accept(event, keys, state, pay) for event in deliveries]
    outcomes = [result.outcome for result in results]
    assert outcomes == ["accepted", *["already_accepted"] * 2, "rejected", "already_accepted"]
    assert [bool(result) for result in results] == [True, False, False, False, False]
    assert verdict(results[3]) == "invalid EVENT_ID_CONFLICT"
    assert paid(path) == ["e1"]


def test_domains_and_actors_are_apart(path, state):
    for who, id in [("a", "bc"), ("ab", "c"), ("a\0x", "bc"), ("1", "01"), ("1", "1")]:
        event = jep.sign(unsigned(who=who, id=id), KEY)
        with SqliteState(path, "refunds") as other:
            assert accept(event, KEYS, state) and accept(event, KEYS, other)


def test_a_refused_event_leaves_no_trace(path, state):
    forged = jep.sign(unsigned(what={"claim": "y"}), jep.SigningKey.generate(KEY.kid))
    assert accept(forged, KEYS, state, pay).outcome == "rejected"
    assert accept(b"{", KEYS, state, pay).outcome == "rejected"
    assert accept(CONFLICT, jep.Keys(), state, pay).outcome == "indeterminate"
    assert accept(CONFLICT, KEYS, state, pay, profile=FRESH, now=99).outcome == "rejected"
    assert accept(EVENT, KEYS, state, pay)
    assert accept(forged, KEYS, state, pay).outcome == "rejected"
    assert paid(path) == ["e1"]


def test_a_retry_after_the_window_is_still_a_retry(tmp_path, path, state):
    assert accept(EVENT, KEYS, state, pay, profile=FRESH, now=5)
    late = accept(EVENT, KEYS, state, pay, profile=FRESH, now=99)
    assert (late.outcome, late.checks["freshness"]) == ("already_accepted", "not_applicable")
    assert accept(CONFLICT, KEYS, state, pay, profile=FRESH, now=99).outcome == "rejected"
    blind = accept(EVENT, KEYS, SqliteState(tmp_path / "gone.db", "d"), profile=FRESH, now=99)
    assert (verdict(blind), blind.checks["freshness"]) == (OUTAGE, "indeterminate")
    assert paid(path) == ["e1"]


def test_an_expired_key_causes_no_new_effect_by_backdating(state):
    keys, profile = jep.Keys(KEY.public_jwk() | {"exp": 50}), jep.Profile(binding="required")
    outcomes = [
        accept(EVENT, keys, state, profile=profile, now=now).outcome for now in (50, 49, 50)
    ]
    assert outcomes == ["rejected", "accepted", "already_accepted"]


def test_a_future_key_causes_no_effect_by_postdating(state):
    keys, profile = jep.Keys(KEY.public_jwk() | {"nbf": 1}), jep.Profile(binding="required")
    outcomes = [accept(EVENT, keys, state, profile=profile, now=now).outcome for now in (0, 1)]
    assert outcomes == ["rejected", "accepted"]


def test_deciding_needs_no_state_and_never_excuses_another_fault():
    stored = jep.digest(EVENT.payload)
    result = jep.validate(EVENT, KEYS)
    outcomes = [decide(result, each).outcome for each in (jep.digest(b""), stored, None)]
    assert outcomes == ["rejected", "already_accepted", "accepted"]
    late_elsewhere = jep.validate(EVENT, KEYS, profile=jep.Profile(max_age=1, audience="b"))
    assert verdict(decide(late_elsewhere, stored)) == "invalid DOMAIN_REQUIREMENT_UNSATISFIED"
    wrong_key = jep.Keys(jep.SigningKey(SEED[::-1], KEY.kid).public_jwk())
    assert decide(jep.validate(EVENT, wrong_key), stored).outcome == "rejected"


@pytest.mark.parametrize("kind", [ValueError, jep.JepError, sqlite3.Error, KeyboardInterrupt])
def test_a_failing_effect_is_undone_and_can_be_tried_again(path, state, kind):
    def failing(event, transaction):
        pay(event, transaction)
        raise kind("declined")

    with pytest.raises(kind, match="declined"):
        accept(EVENT, KEYS, state, failing)
    assert paid(path) == []
    assert accept(EVENT, KEYS, state, pay)


def test_an_effect_cannot_write_outside_its_transaction(path, state):
    def rolling_back(event, transaction):
        transaction.execute("ROLLBACK")
        pay(event, transaction)

    async def never_run(event, transaction):
        pay(event, transaction)

    for effect, cause in ((rolling_back, "has ended"), (never_run, "async")):
        with pytest.raises(jep.JepError, match=cause):
            accept(EVENT, KEYS, state, effect)
    kept = []
    assert accept(EVENT, KEYS, state, lambda _, transaction: kept.append(transaction))
    with pytest.raises(jep.JepError, match="has ended"):
        accept(MANY[9], KEYS, state, lambda event, _: pay(event, kept[0]))
    assert paid(path) == []


def test_an_effect_that_hides_a_full_disk_is_not_reported_as_applied(path, state):
    def filling(event, transaction):
        transaction.execute("PRAGMA max_page_count=20")
        with suppress(sqlite3.OperationalError):
            transaction.execute("INSERT INTO paid VALUES (?)", ["x" * 1_000_000])

    assert verdict(accept(EVENT, KEYS, state, filling)) == OUTAGE
    assert accept(EVENT, KEYS, state, pay)
    assert paid(path) == ["e1"]


LOSSES = {
    "deleted": lambda path: path.unlink(),
    "emptied": lambda path: path.write_bytes(b""),
    "overwritten": lambda path: path.write_bytes(b"not a database" * 99),
    "table dropped": lambda path: sql(path, "DROP TABLE jep_acceptance_v1"),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_lost_state_is_an_outage_and_never_a_fresh_start(path, state, loss):
    assert accept(EVENT, KEYS, state)
    state.close()
    LOSSES[loss](path)
    with SqliteState(path, "payments") as restarted:
        assert [verdict(accept(EVENT, KEYS, each)) for each in (state, restarted)] == [OUTAGE] * 2


@pytest.mark.skipif(os.name == "nt", reason="an open file cannot be moved there")
def test_a_file_moved_or_replaced_while_open_is_an_outage(path, state):
    assert accept(EVENT, KEYS, state, pay)
    aside = path.rename(path.with_name("aside"))
    assert verdict(accept(MANY[9], KEYS, state, pay)) == OUTAGE
    shutil.copy(aside, path)
    assert verdict(accept(MANY[9], KEYS, state, pay)) == OUTAGE
    aside.replace(path)
    assert accept(MANY[9], KEYS, state, pay)


def test_a_lock_that_is_never_released_is_an_outage(path, monkeypatch):
    monkeypatch.setattr("jep.sqlite.PATIENCE", 0.05)
    with SqliteState(path, "payments", create=True) as state:
        assert accept(MANY[9], KEYS, state)
        with closing(sqlite3.connect(path, isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            assert verdict(accept(EVENT, KEYS, state)) == OUTAGE
        assert accept(EVENT, KEYS, state)


@pytest.mark.parametrize(
    "statement",
    ["CREATE TABLE jep_acceptance_v2 (x)", f"PRAGMA application_id={int.from_bytes(b'JEPL')}"],
    ids=["a later format", "a ledger"],
)
def test_a_file_of_another_kind_gains_no_table(path, state, statement):
    sql(path, statement)
    assert verdict(accept(EVENT, KEYS, state)) == OUTAGE
    assert sql(path, "SELECT 1 FROM sqlite_master WHERE name = 'jep_acceptance_v1'") == []


def deliver_all(state):
    def slowly(event, transaction):
        time.sleep(0.001)  # let the others in, if anything would
        pay(event, transaction)

    return [accept(event, KEYS, state, slowly).outcome for event in MANY]


def assert_each_paid_once(path, outcomes, racers):
    assert Counter(outcomes) == {"accepted": 40, "already_accepted": 40 * (racers - 1)}
    assert sorted(paid(path)) == sorted(event.identity[1] for event in MANY)


def test_racing_threads(path, state):
    with SqliteState(path, "payments", create=True) as other, ThreadPoolExecutor(6) as pool:
        reports = list(pool.map(deliver_all, [state, other] * 3))
    assert_each_paid_once(path, [outcome for report in reports for outcome in report], 6)


@forking
@pytest.mark.parametrize("used_before_fork", [False, True])
def test_racing_processes(path, state, used_before_fork):
    if used_before_fork:
        assert accept(jep.sign(unsigned(id="early"), KEY), KEYS, state)
    context = multiprocessing.get_context("fork")
    start, reports = context.Barrier(6), context.SimpleQueue()

    def race():
        start.wait()
        reports.put(deliver_all(state))

    racers = [context.Process(target=race) for _ in range(6)]
    for racer in racers:
        racer.start()
    outcomes = [outcome for _ in racers for outcome in reports.get()]
    for racer in racers:
        racer.join()
    assert_each_paid_once(path, outcomes, 6)


@forking
@pytest.mark.parametrize("moment, retry", [("effect", "accepted"), ("reply", "already_accepted")])
def test_a_killed_process_leaves_all_or_nothing(path, state, moment, retry):
    context = multiprocessing.get_context("fork")
    reached = context.Event()

    def pause(at):
        if at == moment:
            reached.set()
            time.sleep(60)

    def serve():
        accept(EVENT, KEYS, state, lambda *arguments: (pay(*arguments), pause("effect")))
        pause("reply")

    victim = context.Process(target=serve)
    victim.start()
    assert reached.wait(30)
    victim.kill()
    victim.join()
    assert accept(EVENT, KEYS, state, pay).outcome == retry
    assert paid(path) == ["e1"]
