"""Many writers, killed or racing or out of space. No acknowledged event is lost."""

import multiprocessing
import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

import jep
from jep.database import StoreError
from jep.ledger import KeyRetired, Ledger, custody, read
from tests.support.ledgers import add, audit, entry, events, head

resource = pytest.importorskip("resource", reason="needs fork and signals")
fork = multiprocessing.get_context("fork")

KILLS = int(os.environ.get("JEPKIT_TEST_KILLS", "24"))


def started(target, *arguments):
    process = fork.Process(target=target, args=arguments, daemon=True)
    process.start()
    return process


def finish(processes):
    for process in processes:
        process.join(60)
    assert [process.exitcode for process in processes] == [0] * len(processes)


def write(ledger, actor, receipts, size=1):
    """Append, then note in a file of receipts what was acknowledged where."""
    while True:
        key = ledger.signer(actor)
        entries = [entry(key) for _ in range(size)]
        try:
            last = ledger.append(entries)
            break
        except KeyRetired:
            continue
    lines = (f"{at} {jep.digest(e.data)}\n" for at, e in enumerate(entries, last - size + 1))
    with receipts.open("ab", buffering=0) as file:
        file.write("".join(lines).encode())


def check_receipts(location, receipts):
    stored = events(location)
    lines = [line for path in receipts for line in path.read_text().split("\n")[:-1]]
    for position, digest in map(str.split, lines):
        assert jep.digest(stored[int(position) - 1]) == digest
    assert len(set(stored)) == len(stored)
    report = audit(location)
    assert (report.status, report.findings) == ("valid", [])
    return len(lines)


def test_killed_writers_lose_nothing(location, tmp_path):
    def work(seed):
        rng, receipts = random.Random(seed), tmp_path / f"receipts-{seed}"
        with Ledger(location, sync=bool(seed % 2)) as ledger:
            for _ in count():
                write(ledger, f"agent-{seed % 5}", receipts, rng.choice([1, 1, 1, 20]))
                if rng.random() < 0.005:
                    custody.rotate_ledger_key(ledger)
                if rng.random() < 0.01:
                    custody.rotate(ledger, f"agent-{seed % 5}")

    rng, writers = random.Random(0), [started(work, seed) for seed in range(8)]
    try:
        for seed in range(8, 8 + KILLS):
            time.sleep(rng.uniform(0, 0.05))
            (victim := writers.pop(rng.randrange(8))).kill()
            victim.join()
            assert victim.exitcode == -signal.SIGKILL  # none had failed by itself
            writers.append(started(work, seed))
        while not any(tmp_path.glob("receipts-*")):
            time.sleep(0.01)
    finally:
        for writer in writers:
            writer.kill()
            writer.join()
    acknowledged = check_receipts(location, tmp_path.glob("receipts-*"))
    print(f"{KILLS} kills, {acknowledged} acknowledged, {head(location).size} entries")
    with Ledger(location) as ledger:
        assert add(ledger) > acknowledged


def test_processes_and_threads_race_to_create_one_ledger(location, tmp_path, home):
    barrier, receipts = fork.Barrier(8), tmp_path / "receipts"

    def thread(_):
        barrier.wait()
        with Ledger(location) as ledger:
            for _ in range(5):
                write(ledger, "agent", receipts)

    def process():
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(thread, range(2)))

    finish([started(process) for _ in range(4)])
    assert check_receipts(location, [receipts]) == 40
    assert head(location).size == 42
    assert len(list(home.glob("ledgers/*"))) == 1


def test_forks_share_a_writer_with_busy_threads(location, tmp_path):
    receipts = tmp_path / "receipts"
    with Ledger(location, sync=False) as ledger, ThreadPoolExecutor(3) as pool:

        def work():
            for _ in range(40):
                write(ledger, "agent", receipts)

        threads = [pool.submit(work) for _ in range(3)]
        finish([started(work) for _ in range(3)])
        for thread in threads:
            thread.result()
    assert check_receipts(location, [receipts]) == 240 == head(location).size - 2


def test_a_fork_amid_a_read_or_a_transaction_may_not_write_without_locks(tmp_path):
    def refused(attempt):
        with pytest.raises(StoreError, match="parent"):
            attempt()

    with Ledger(path := tmp_path / "audit.db") as ledger:
        with read(path):
            finish([started(refused, lambda: add(ledger))])
        with ledger.transaction() as transaction:
            finish([started(refused, transaction.view.store.commit)])
        finish([started(add, ledger)])
    assert audit(path).events == 3


def test_busy_writers_starve_nobody_and_alarm_no_verifier(location):
    stop, running = fork.Event(), fork.Barrier(3)

    def hog():
        with Ledger(location) as ledger:
            running.wait()
            while not stop.is_set():
                add(ledger, actor="hog")

    hogs = [started(hog) for _ in range(2)]
    try:
        with Ledger(location) as ledger:
            running.wait()
            kept = ledger.head()
            for _ in range(4):
                for _ in range(5):
                    add(ledger)
                report = audit(location, since=kept)
                assert report.findings == []
                assert report.events == report.details["ledger"]["size"]
                kept = ledger.head()
            assert audit(location).findings == []
    finally:
        stop.set()
    finish(hogs)


@pytest.mark.parametrize("limit", [0, 5_000, 40_000, 300_000])
def test_a_full_disk_is_an_error_and_the_writer_recovers(tmp_path, limit):
    path = tmp_path / "audit.db"

    def work():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        unlimited, ledger, acknowledged = resource.getrlimit(resource.RLIMIT_FSIZE), None, 1
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, unlimited[1]))
        try:
            ledger = Ledger(path)
            for _ in range(1000):
                acknowledged = add(ledger, 3)
        except StoreError:
            resource.setrlimit(resource.RLIMIT_FSIZE, unlimited)
        else:
            pytest.fail("the disk never filled")
        with ledger or Ledger(path) as recovered:
            assert add(recovered) == max(acknowledged, 2) + 1

    finish([started(work)])
    assert audit(path)
