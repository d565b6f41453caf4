"""What is particular to PostgreSQL. The ledger's own tests run on both stores."""

import os
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from jep.database import InDoubtError, StoreError
from jep.ledger import Ledger, custody, read
from jep.ledger.copying import copy
from jepkit.audit import verify
from tests.support import require
from tests.support.entries import copies_of, entries
from tests.support.proxy import Proxy
from tests.support.stores import sql, throwaway_server, with_parameters


@pytest.fixture
def url(new_location):
    return new_location("postgres")


@pytest.fixture
def ledger(url):
    with Ledger(url) as opened:
        yield opened


@pytest.fixture
def proxy(url):
    with closing(Proxy(url)) as relay:
        yield relay


@pytest.fixture(scope="module")
def own_server():
    with throwaway_server() as server:
        yield server


@pytest.fixture
def server(own_server):
    """One that a test may crash."""
    sql(own_server.url, "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    return own_server


def schema_of(url):
    return sql(url, "SELECT current_schema()")[0][0]


def with_settings(url, *settings):
    settings = f"search_path={schema_of(url)}", *settings
    return with_parameters(url, options=" ".join(f"-c{each}" for each in settings))


def await_waiters(url, count):
    waiting = "SELECT FROM pg_locks WHERE NOT granted AND objid = current_schema()::regnamespace"
    while len(sql(url, waiting)) < count:
        time.sleep(0.005)


@pytest.mark.parametrize("count", [1, 300])
@pytest.mark.parametrize("cut", ["before", "silently", "after"])
def test_a_commit_whose_connection_is_lost_reports_what_happened(url, proxy, cut, count):
    with Ledger(proxy.url) as ledger:
        batch = entries(ledger, count)
        proxy.cut = cut
        if cut != "after":
            with pytest.raises(StoreError, match="nothing was committed"):
                ledger.append(batch)
            assert copies_of(url, batch[0]) == 0
        assert ledger.append(batch) == 2 + count
        assert proxy.cut is None
        assert ledger.append(entries(ledger)) == 3 + count
    assert copies_of(url, batch[0]) == copies_of(url, batch[-1]) == 1
    assert verify(url)


def test_a_lost_answer_is_recovered_though_others_wrote_since(url, proxy, ledger):
    with Ledger(proxy.url) as cut_off:
        batch = entries(cut_off)
        proxy.cut, proxy.meanwhile = "after", lambda: ledger.append(entries(ledger))
        assert cut_off.append(batch) == 3
        assert cut_off.append(entries(cut_off)) == 5


def test_an_outcome_that_cannot_be_learnt_is_called_unknown(proxy):
    with Ledger(proxy.url) as ledger:
        batch = entries(ledger)
        ledger._store.patience = 0.1
        proxy.cut, proxy.meanwhile = "after", proxy.close
        with pytest.raises(InDoubtError):
            ledger.append(batch)


@pytest.mark.parametrize("cut", ["before", "after"])
@pytest.mark.parametrize("write", ["create", "keep", "copy"])
def test_other_writes_than_appends_report_what_happened_too(url, proxy, tmp_path, write, cut):
    with Ledger(proxy.url if write == "keep" else tmp_path / "audit.db") as ledger:
        note = ledger.head().note
        attempt = {
            "create": lambda: Ledger(proxy.url).close(),
            "keep": lambda: ledger.keep(note, b"token"),
            "copy": lambda: copy(ledger.name, proxy.url),
        }[write]
        proxy.cut = cut
        if cut == "before":
            with pytest.raises(StoreError, match="nothing was committed"):
                attempt()
        attempt()
    assert proxy.cut is None
    assert len(sql(url, "SELECT FROM entries")) == 1
    assert len(sql(url, "SELECT FROM kept_heads")) == (write == "keep")


def test_a_lost_answer_is_recovered_without_the_ledgers_new_key(url, proxy, ledger, home):
    def rotate_elsewhere():
        _, key = custody.rotate_ledger_key(ledger)
        next(home.rglob(f"{key.raw.hex()}.jwk")).unlink()

    with Ledger(proxy.url) as cut_off:
        batch = entries(cut_off)
        proxy.cut, proxy.meanwhile = "after", rotate_elsewhere
        assert cut_off.append(batch) == 3


def test_a_lost_answer_is_recovered_when_the_server_is_back(server):
    restart = threading.Timer(0.3, server.start)
    with closing(Proxy(server.url)) as proxy, Ledger(proxy.url) as ledger:
        batch = entries(ledger)
        proxy.cut, proxy.meanwhile = "after", lambda: (server.stop(), restart.start())
        assert ledger.append(batch) == 3
    restart.join()


@pytest.mark.parametrize("others", [0, 20])
@pytest.mark.parametrize("write", ["append", "keep"])
def test_a_transaction_id_that_a_crash_forgot_is_not_taken_for_a_commit(server, write, others):
    def crash():
        server.stop()
        server.start()
        for _ in range(others):
            sql(server.url, "SELECT pg_current_xact_id()")

    with closing(Proxy(server.url)) as proxy, Ledger(proxy.url) as ledger:
        batch = entries(ledger)
        for _ in range(5):
            note = ledger.head().note
        proxy.cut, proxy.meanwhile = "before", crash
        with pytest.raises(StoreError, match="nothing was committed"):
            ledger.append(batch) if write == "append" else ledger.keep(note, b"token")
        assert ledger.append(batch) == 3


@pytest.mark.parametrize("secured_by", ["sync", "head", "copy", None])
def test_what_was_acknowledged_or_handed_out_survives_a_crash(server, tmp_path, secured_by):
    require(os.name == "posix", "signals, to pause the server's log writer")
    import signal

    lazy = with_parameters(server.url, options="-csynchronous_commit=off")
    with Ledger(lazy, sync=secured_by == "sync") as ledger:
        batch = entries(ledger)
        ledger.head()
        [(pid,)] = sql(lazy, "SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'")
        time.sleep(0.05)  # until it sleeps, and holds no lock
        os.kill(pid, signal.SIGSTOP)
        try:
            ledger.append(batch)
            if secured_by == "head":
                ledger.head()
            if secured_by == "copy":
                copy(lazy, tmp_path / "copy.db")
        finally:
            threading.Timer(0.1, os.kill, [pid, signal.SIGKILL]).start()
            server.stop()
            server.start()
    assert copies_of(server.url, batch[0]) == (1 if secured_by else 0)


def test_a_writer_reconnects_after_a_restart(server):
    with Ledger(server.url) as ledger:
        batch = entries(ledger, 3)
        server.stop("fast")
        with pytest.raises(StoreError, match="cannot connect"):
            ledger.append(batch[:1])
        server.start()
        assert ledger.append(batch[:1]) == 3
        server.stop("fast")
        server.start()
        assert ledger.append(batch[1:]) == 5


def test_a_single_append_takes_three_round_trips(proxy):
    with Ledger(proxy.url) as ledger:
        for entry in entries(ledger, 10, evidence=[b"input", b"output"]):
            before = proxy.requests
            ledger.append([entry])
        assert proxy.requests - before == 3


def test_racing_creators_make_one_ledger_at_any_default_isolation(url):
    strict = with_settings(url, "default_transaction_isolation=serializable")

    def write(_):
        with Ledger(strict) as ledger:
            ledger.append(entries(ledger, 3))
            return ledger.origin

    with ThreadPoolExecutor(6) as pool:
        assert len(set(pool.map(write, range(6)))) == 1
    assert verify(url).events == 2 + 18


def test_writers_are_served_in_order_of_arrival(url, ledger):
    writers, batch = [Ledger(url) for _ in range(4)], entries(ledger, 4)
    with ThreadPoolExecutor(4) as pool:
        with ledger.transaction():
            turns = []
            for writer, entry in zip(writers, batch, strict=True):
                turns.append(pool.submit(writer.append, [entry]))
                await_waiters(url, len(turns))
        assert [turn.result() for turn in turns] == [3, 4, 5, 6]


def test_waiting_is_bounded_and_spares_a_writer_that_is_not_stalled(url, ledger):
    impatient, batch = Ledger(with_settings(url, "lock_timeout=50")), entries(ledger, 2)
    with ledger.transaction() as transaction:
        with pytest.raises(StoreError, match="stayed locked"):
            impatient.append(batch[:1])
        transaction.add(batch[1:])
    assert impatient.append(batch[:1]) == 4


def test_a_stalled_writer_loses_its_turn(url, ledger):
    batch = entries(ledger, 2)
    stalled = Ledger(with_settings(url, "idle_in_transaction_session_timeout=500"))
    with pytest.raises(StoreError, match="nothing was committed"), stalled.transaction() as turn:
        turn.add(batch[:1])
        assert ledger.append(batch[1:]) == 3
    assert stalled.append(batch[:1]) == 4


def test_a_writer_that_stalls_amid_a_copy_is_ended_by_the_next(url, ledger):
    batch = entries(ledger)
    next_one = Ledger(
        with_settings(url, "lock_timeout=600", "idle_in_transaction_session_timeout=500")
    )

    def rows():
        yield next_one.append(batch), b""

    with pytest.raises(StoreError, match="connection was lost"), ledger.transaction() as turn:
        turn.view.store._work.session.copy("evidence", ["bigint", "bytea"], rows())
    assert copies_of(url, batch[0]) == 1


def test_a_swallowed_error_does_not_pass_for_a_commit(ledger):
    with (
        pytest.raises(StoreError, match="nothing was committed"),
        ledger.transaction() as transaction,
        pytest.raises(StoreError, match="division"),
    ):
        transaction.view.store.execute("SELECT 1 / 0")


def test_forks_share_no_connection(url, ledger):
    require(hasattr(os, "fork"), "fork")
    batch = entries(ledger, 40)
    with read(url) as view:
        if (child := os.fork()) == 0:
            try:
                view.store.rollback()
                for entry in batch[:20]:
                    ledger.append([entry])
            finally:
                os._exit(0)
        for entry in batch[20:]:
            ledger.append([entry])
        os.waitpid(child, 0)
        assert len(list(view.entries())) == 2
    assert verify(url).events == 42


def test_readers_create_and_change_nothing(url):
    for attempt in (lambda: verify(url), lambda: Ledger(url, create=False)):
        with pytest.raises(StoreError, match="is empty"):
            attempt()
    assert sql(url, "SELECT FROM pg_tables WHERE schemaname = current_schema()") == []
    Ledger(url).close()
    with pytest.raises(StoreError, match="read-only"), read(url) as view:
        view.store.execute("DELETE FROM entries")


def test_each_schema_is_its_own_ledger(url, ledger, new_location):
    other = new_location("postgres")
    both = with_parameters(other, options=f"-csearch_path={schema_of(other)},{schema_of(url)}")
    with ledger.transaction(), Ledger(both) as second:
        assert second.origin != ledger.origin
        assert second.append(entries(second)) == 3
    assert (verify(url).events, verify(other).events) == (1, 3)
    with pytest.raises(StoreError, match="no schema"):
        Ledger(with_parameters(url, options="-csearch_path=absent"))


def test_other_tables_and_formats_are_refused(url):
    sql(url, "CREATE TABLE entries (blog text)")
    with pytest.raises(StoreError, match="not a ledger"):
        Ledger(url)
    sql(url, "ALTER TABLE entries RENAME TO posts")
    Ledger(url).close()
    sql(url, "COMMENT ON TABLE head IS 'jepkit ledger, format 2'")
    for opening in (Ledger, verify):
        with pytest.raises(StoreError, match="has format 2"):
            opening(url)


@pytest.mark.parametrize(
    "change",
    [
        "ALTER TABLE entries ADD note text",
        "ALTER TABLE entries ALTER event TYPE text",
        "ALTER TABLE entries ALTER position TYPE text",
        "ALTER TABLE entries ALTER event DROP NOT NULL",
        "ALTER TABLE entries DROP CONSTRAINT entries_pkey",
        "ALTER TABLE entries ENABLE ROW LEVEL SECURITY",
        "ALTER TABLE entries SET UNLOGGED",
        "CREATE INDEX ON terms (block)",
        "CREATE POLICY hide ON entries USING (position < 2)",
        "CREATE RULE swallow AS ON INSERT TO entries DO INSTEAD NOTHING",
        "CREATE TABLE more () INHERITS (entries)",
        "CREATE TRIGGER t BEFORE UPDATE ON head FOR EACH ROW"
        " EXECUTE FUNCTION suppress_redundant_updates_trigger()",
        "ALTER TABLE terms RENAME TO real; CREATE VIEW terms AS SELECT * FROM real",
        "DROP TABLE head",
    ],
)
def test_a_changed_schema_is_a_finding_and_stops_writers(url, ledger, change):
    assert verify(url)
    sql(url, change)
    assert "ERR_LEDGER_DAMAGED" in {finding.code for finding in verify(url).findings}
    with pytest.raises(StoreError, match="schema was changed"):
        Ledger(url)


def test_scrubbing_waits_for_older_readers_and_clears_the_tables_files(server):
    secret = os.urandom(64)

    def is_on_disk():
        sql(server.url, "CHECKPOINT")
        [(folder,)] = sql(server.url, "SELECT pg_relation_filepath('evidence')")
        return any(
            secret in file.read_bytes() for file in (server.folder / folder).parent.iterdir()
        )

    with Ledger(server.url) as ledger:
        ledger.append(entries(ledger, 3, evidence=[secret]))
        sql(server.url, "ANALYZE evidence")
        with read(server.url):
            sql(server.url, "DELETE FROM evidence")
            ledger._store.patience = 0.1
            with pytest.raises(StoreError, match="a reader still holds"):
                ledger.scrub()
        assert is_on_disk()
        ledger._store.patience = 30
        ledger.scrub()
    assert not is_on_disk()


@pytest.fixture
def roles(url, ledger):
    """The URLs of the two roles, set up by the manual's own SQL."""
    manual = (Path(__file__).parents[3] / "docs/operating.md").read_text()
    [grants], schema = re.findall(r"```sql\n(.*?)```", manual, re.DOTALL), schema_of(url)
    names = f"{schema}_agents", f"{schema}_auditors"
    for name in names:
        sql(url, f"CREATE ROLE {name} LOGIN PASSWORD 'test'")
    sql(url, re.sub("agents|auditors", rf"{schema}_\g<0>", grants).replace("billing", schema))
    yield [with_parameters(url, user=name, password="test") for name in names]
    sql(url, "DROP OWNED BY {0}, {1}; DROP ROLE {0}, {1}".format(*names))


def test_the_manuals_roles_do_their_work_and_no_more(roles, tmp_path):
    agents, auditors = roles
    with closing(Proxy(agents)) as proxy, Ledger(proxy.url, sync=False) as ledger:
        ledger.append(entries(ledger, 300))
        batch, proxy.cut = entries(ledger), "silently"
        with pytest.raises(StoreError, match="nothing was committed"):
            ledger.append(batch)
        custody.rotate_ledger_key(ledger)
        assert copy(auditors, tmp_path / "copy.db").head.note == ledger.head().note
        assert verify(auditors)
        ledger.append(entries(ledger, evidence=[b"sealed"]))
        ledger.keep(ledger.head().note, b"token")
        with pytest.raises(StoreError, match="owner"):
            ledger.scrub()
    for table, column in [("entries", "event"), ("evidence", "sealed"), ("kept_heads", "token")]:
        for edit in ("DELETE FROM {}", "TRUNCATE {}", "DROP TABLE {}", "UPDATE {} SET {} = ''"):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                sql(agents, edit.format(table, column))
    with Ledger(auditors) as ledger, pytest.raises(StoreError, match="permission denied"):
        ledger.append(batch)
