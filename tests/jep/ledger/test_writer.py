"""One writer: what it acknowledges is there, and what it refuses is not."""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from jep.database import DamagedError, InDoubtError, StoreError
from jep.errors import JepError
from jep.ledger import Ledger, read
from jep.ledger.copying import copy
from jep.ledger.registry import Registry
from tests.support.ledgers import add, audit, entry, events, head, rewrite, stolen_key
from tests.support.stores import sql


def test_reopening_continues_the_ledger(location):
    with Ledger(location) as ledger:
        assert add(ledger, 2) == 4
        first = ledger.head()
    with Ledger(location) as ledger:
        assert add(ledger) == 5
    assert audit(location, expect=[first]).events == 5
    assert audit(location, expect=[first])
    with pytest.raises(JepError, match="is closed"):
        add(ledger)


def test_without_its_key_a_ledger_is_read_but_never_written(location, tmp_path, monkeypatch):
    Ledger(location).close()
    monkeypatch.setenv("JEPKIT_HOME", str(tmp_path / "elsewhere"))
    with pytest.raises(JepError, match="its private key"):
        Ledger(location)
    assert audit(location).status == "indeterminate"
    assert not (tmp_path / "elsewhere").exists()


def test_reading_creates_nothing_and_a_clean_exit_leaves_one_file(tmp_path):
    path = tmp_path / "audit.db"
    for attempt in (lambda: read(path).__enter__(), lambda: Ledger(path, create=False)):
        with pytest.raises(StoreError, match="no such ledger"):
            attempt()
    assert not list(tmp_path.iterdir())
    with Ledger(path) as ledger:
        add(ledger)
    assert audit(path)
    assert list(tmp_path.iterdir()) == [path]


def test_another_file_is_left_alone(tmp_path):
    notes, other = tmp_path / "notes.txt", tmp_path / "other.db"
    notes.write_text("precious\n" * 100)
    sql(other, "CREATE TABLE t (x)")
    for path in (notes, other):
        before = path.read_bytes()
        with pytest.raises(StoreError, match=r"not a (database|ledger)"):
            Ledger(path)
        assert path.read_bytes() == before


def test_a_transaction_is_all_or_nothing(location):
    with Ledger(location) as ledger:
        key = ledger.signer("agent")

        def give_up():
            with ledger.transaction() as transaction:
                transaction.add([entry(key) for _ in range(300)])
                ledger.append([entry(key)])

        with pytest.raises(JepError, match="inside a transaction"):
            give_up()
        assert add(ledger, 300) == 302
    assert audit(location)


def test_a_refusal_that_wrote_nothing_does_not_reread_the_keys(location, monkeypatch):
    with Ledger(location) as ledger:
        add(ledger)
        with pytest.raises(LookupError), ledger.transaction():
            raise LookupError
        monkeypatch.delattr(Registry, "apply")
        assert add(ledger) == 4


def test_a_writer_does_not_sign_over_rebuilt_hashes_or_a_rollback(location):
    with Ledger(location) as ledger:
        add(ledger, 4)
        entries, key = events(location), stolen_key(location)
        rewrite(location, [*entries[:4], entries[5], entries[4]])
        with pytest.raises(DamagedError, match="does not match its head"):
            Ledger(location)
        for forged in (entries[:4], [*entries[:4], entries[5], entries[4], entries[3]]):
            rewrite(location, forged, key)
            with pytest.raises(DamagedError, match="rolled back"):
                add(ledger)
            assert events(location) == forged


def fail_commit(ledger, monkeypatch, error, *, after):
    """Make the next COMMIT raise, before or after it takes effect."""
    commit = ledger._store.commit

    def failing():
        monkeypatch.setattr(ledger._store, "commit", commit)
        if after:
            commit()
        raise error

    monkeypatch.setattr(ledger._store, "commit", failing)


def test_a_commit_is_reported_as_it_happened(location, monkeypatch):
    with Ledger(location) as ledger:
        add(ledger)
        fail_commit(ledger, monkeypatch, StoreError("lost"), after=True)
        assert add(ledger) == 4
        fail_commit(ledger, monkeypatch, StoreError("lost"), after=False)
        with pytest.raises(StoreError, match=r"^lost$"):
            add(ledger)
        assert add(ledger) == 5

        def unreachable():
            raise StoreError("down")

        fail_commit(ledger, monkeypatch, StoreError("lost"), after=True)
        monkeypatch.setattr(ledger._store, "is_blank", unreachable)
        with pytest.raises(InDoubtError):
            add(ledger)
    assert audit(location).events == 6


@pytest.mark.parametrize("after", [False, True])
def test_an_interrupt_in_a_shared_commit_costs_other_threads_nothing(location, monkeypatch, after):
    with Ledger(location) as ledger:
        key, positions = ledger.signer("agent"), {}
        theirs = [entry(key) for _ in range(3)]
        threads = [
            threading.Thread(target=lambda e=e: positions.update({ledger.append([e]): e.data}))
            for e in theirs
        ]
        with ledger._store.lock:
            for thread in threads:
                thread.start()
            while len(ledger._waiting) < len(threads):
                time.sleep(0.001)
            fail_commit(ledger, monkeypatch, KeyboardInterrupt(), after=after)
            with pytest.raises(KeyboardInterrupt):
                ledger.append([entry(key)])
        for thread in threads:
            thread.join()
    stored = events(location)
    assert len(stored) == 5 + after
    assert [stored[position - 1] for position in positions] == list(positions.values())
    assert len(positions) == 3
    assert audit(location)


def test_a_shared_commit_that_surely_failed_leaves_no_thread_in_doubt(location, monkeypatch):
    def unreachable(sync=True):
        raise StoreError("down")

    with Ledger(location) as ledger, ThreadPoolExecutor(1) as thread:
        key = ledger.signer("agent")
        with ledger._store.lock:
            theirs = thread.submit(ledger.append, [entry(key)])
            while not ledger._waiting:
                time.sleep(0.001)
            fail_commit(ledger, monkeypatch, StoreError("lost"), after=False)
            with pytest.raises(StoreError, match=r"^lost$"):
                ledger.append([entry(key)])
            monkeypatch.setattr(ledger._store, "begin", unreachable)
        assert type(theirs.exception()) is StoreError


def test_an_interrupt_at_any_call_of_an_append_leaves_a_sound_writer(location):
    with Ledger(location, sync=False) as ledger:
        key, calls = ledger.signer("agent"), 0

        def interrupt(frame, event, _):
            nonlocal calls
            in_ours = f"{os.sep}jep{os.sep}" in frame.f_code.co_filename
            if in_ours and not frame.f_code.co_name.startswith("<") and not (calls := calls - 1):
                raise KeyboardInterrupt

        for countdown in range(1, 1000):
            calls, doubtful = countdown, entry(key)
            sys.setprofile(interrupt)
            try:
                ledger.append([doubtful])
                break
            except KeyboardInterrupt:
                pass
            finally:
                sys.setprofile(None)
            assert add(ledger) == ledger.head().size
    assert countdown > 50
    assert len(set(events(location))) == head(location).size
    assert audit(location)


posix = pytest.mark.skipif(os.name != "posix", reason="an open file cannot lose its name")


@posix
def test_a_writer_whose_file_is_moved_away_stops_and_the_file_keeps_its_events(tmp_path):
    with Ledger(path := tmp_path / "audit.db") as ledger:
        add(ledger)
        path.rename(tmp_path / "moved.db")
        with pytest.raises(StoreError, match="deleted or moved"):
            add(ledger)
        with pytest.raises(StoreError):
            add(ledger)
    assert not path.exists()
    assert audit(tmp_path / "moved.db").events == 3


@posix
@pytest.mark.parametrize("older", [True, False])
def test_a_writer_whose_file_is_replaced_stops_and_harms_nothing(tmp_path, older):
    path, other = tmp_path / "audit.db", tmp_path / "other.db"
    with Ledger(path) as ledger:
        copy(path, other) if older else Ledger(other).close()
        add(ledger)
        other.replace(path)
        with pytest.raises(DamagedError, match="rolled back" if older else "replaced"):
            add(ledger)
    report = audit(path)
    assert (report.status, report.events) == ("valid", 1)


@posix
@pytest.mark.parametrize("look", [audit, Path.read_bytes])
def test_reading_the_file_beside_an_open_writer_loses_nothing(tmp_path, look):
    """A plain read drops SQLite's locks, so that the next visitor removes the journal."""
    visit = "import sqlite3, sys; c = sqlite3.connect(sys.argv[1]); "
    visit += "print(*c.execute('SELECT count(*) FROM entries').fetchone()); c.close()"
    with Ledger(path := tmp_path / "audit.db") as ledger:
        for _ in range(3):
            size = add(ledger)
            look(path)
            assert int(subprocess.check_output([sys.executable, "-c", visit, path])) == size
            assert look is not audit or Path(f"{path}-wal").exists()


def test_a_lockless_reader_notices_a_writer(tmp_path, monkeypatch):
    Ledger(path := tmp_path / "audit.db").close()
    os.utime(path, (1, 1))
    with monkeypatch.context() as patch:
        patch.setattr(os, "access", lambda *_: False)
        snapshot = read(path)
        view = snapshot.__enter__()
    with Ledger(path) as ledger:
        add(ledger)
    with pytest.raises(StoreError, match="try again") as caught:
        list(view.entries())
    assert not isinstance(caught.value, DamagedError)


AS_ANOTHER_USER = """
import os, sys
import jep
from jep.ledger import Ledger
from jepkit.audit import Options, verify
assert verify(sys.argv[1])  # also imports all, while this user still may
keys = jep.Keys.load(*sys.argv[3:])
if os.geteuid() == 0:
    os.setgid(65534); os.setuid(65534)
report = verify(sys.argv[2], options=Options(keys=keys))
print(report.status, report.events)
try:
    Ledger(sys.argv[2])
except jep.JepError:
    print("refused")
"""


@posix
@pytest.mark.parametrize("parts", [[""], ["", "-wal"], ["", "-wal", "-shm"]], ids=str)
def test_a_read_only_copy_verifies_for_an_ordinary_user(tmp_path, public_folder, home, parts):
    with Ledger(path := tmp_path / "audit.db") as ledger:
        add(ledger, 5)
        if parts == [""]:
            ledger.close()
        subprocess.run(["cp", *(f"{path}{part}" for part in parts), public_folder], check=True)
    for key in home.glob("ledgers/*/trusted/*"):
        keys = shutil.copy(key, public_folder)
    for file in public_folder.iterdir():
        file.chmod(0o444)
    public_folder.chmod(0o555)
    before = sorted(public_folder.iterdir())
    command = [sys.executable, "-c", AS_ANOTHER_USER, path, public_folder / "audit.db", keys]
    assert subprocess.check_output(command, text=True).split() == ["valid", "7", "refused"]
    assert sorted(public_folder.iterdir()) == before


@pytest.fixture
def public_folder():
    """Not under pytest's own folder, which another user may not enter."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)
