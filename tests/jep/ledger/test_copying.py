import shutil
import stat
import threading
from pathlib import Path

import pytest

from jep.database import DamagedError, StoreError
from jep.ledger import Ledger, read
from jep.ledger.copying import copy
from jepkit.audit import verify
from tests.support.cli import jepkit
from tests.support.entries import entries
from tests.support.stores import sql

TABLES = "entries", "head", "kept_heads", "evidence", "terms"


@pytest.fixture(params=["sqlite", "postgres"])
def target(request, new_location):
    return new_location(request.param)


@pytest.fixture
def source(location):
    with Ledger(location) as ledger:
        ledger.append(entries(ledger, 300))
    return location


def contents(location):
    return [sql(location, f"SELECT * FROM {table} ORDER BY 1, 2") for table in TABLES]


def test_a_copy_has_every_row_and_needs_no_keys(source, target, home, monkeypatch, tmp_path):
    with Ledger(source) as ledger:
        ledger.append(entries(ledger, 3, evidence=[b"", b"\0'\\?{}", bytes(600_000)]))
        ledger.keep(ledger.head().note, b"token")
        ledger.keep(ledger.head().note)
    with monkeypatch.context() as patch:
        patch.setenv("JEPKIT_HOME", str(tmp_path / "nobody"))
        assert copy(source, target).head.size == 305
    assert all(contents(source))
    assert contents(target) == contents(source)
    assert not (tmp_path / "nobody").exists()
    with Ledger(target, create=False) as moved:
        assert moved.append(entries(moved)) == 306


def test_nothing_is_overwritten(source, target):
    Ledger(target).close()
    for taken in (target, source):
        before = contents(taken)
        with pytest.raises(StoreError, match="nothing is overwritten"):
            copy(source, taken)
        assert contents(taken) == before


@pytest.mark.parametrize(
    "edit",
    [
        "UPDATE entries SET event = hashes WHERE position = 290",
        "UPDATE entries SET hashes = event WHERE position = 7",
        "DELETE FROM entries WHERE position = 7",
        "INSERT INTO entries SELECT 900, event, hashes FROM entries WHERE position = 7",
        "ALTER TABLE terms ADD note TEXT",
    ],
)
def test_a_damaged_ledger_leaves_no_copy(source, target, edit):
    sql(source, edit)
    with pytest.raises(DamagedError):
        copy(source, target)
    with pytest.raises(StoreError, match=r"is empty|no such ledger"), read(target):
        pass
    assert "://" in target or not any(Path(target).parent.iterdir())


def test_a_journal_left_by_an_earlier_file_is_not_adopted(source, tmp_path):
    (tmp_path / "copy.db-wal").write_bytes(b"old")
    with pytest.raises(StoreError, match=r"copy\.db-wal exists"):
        copy(source, tmp_path / "copy.db")


@pytest.mark.parametrize("mode", [0o600, 0o400])
def test_a_copy_is_as_private_as_its_source_and_writable(tmp_path, mode):
    Ledger(ledger := tmp_path / "audit.db").close()
    ledger.chmod(mode)
    copy(ledger, tmp_path / "copy.db")
    ledger.chmod(0o600)
    assert stat.S_IMODE((tmp_path / "copy.db").stat().st_mode) == stat.S_IMODE(
        ledger.stat().st_mode
    )


def test_backups_taken_during_writes_verify(source, tmp_path):
    done, sizes = threading.Event(), set()

    def write():
        with Ledger(source, sync=False) as ledger:
            while not done.wait(0.002):
                ledger.append(entries(ledger, 5))

    (writer := threading.Thread(target=write)).start()
    try:
        while len(sizes) < 3 and writer.is_alive():
            head = copy(source, backup := tmp_path / "backup.db").head
            report = verify(backup)
            assert (report.status, report.events) == ("valid", head.size)
            sizes.add(head.size)
            backup.unlink()
    finally:
        done.set()
        writer.join()
    assert len(sizes) == 3


def test_the_folder_that_backup_names_is_all_that_a_restore_needs(source, tmp_path, new_location):
    backup, elsewhere = tmp_path / "backup.db", tmp_path / "elsewhere"
    keys = Path(jepkit("backup", source, backup, "--json").json["keys"])
    said = jepkit("copy", backup, restored := new_location("sqlite"), home=elsewhere).out
    assert "forks the history" in said
    assert f"ledgers/{keys.name} in a writer's JEPKIT_HOME" in said
    shutil.copytree(keys, elsewhere / "ledgers" / keys.name)
    jepkit("rotate", restored, home=elsewhere)
    assert "No such file" in jepkit("backup", source, tmp_path / "absent/x.db", status=2).err
