"""Wherever events are checked, the report is the same."""

import logging
import multiprocessing
import os
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import dask
import pytest
from distributed import Client, LocalCluster

from jep.errors import JepError
from jep.ledger import Ledger
from jepkit.audit import Options, cluster, verify
from jepkit.audit.batch import BATCH_EVENTS
from jepkit.audit.cluster import dask_executor
from jepkit.audit.pool import ordered_map
from tests.support.cli import jepkit
from tests.support.entries import entries
from tests.support.stores import free_port, sql


def local_cluster(workers, **options):
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        **options,
    )


@pytest.fixture(scope="module")
def address():
    with local_cluster(2) as running:
        yield running.scheduler_address


@pytest.fixture
def ledger(tmp_path):
    """Several batches, with one entry altered and one lost."""
    with Ledger(path := tmp_path / "audit.db") as opened:
        opened.append(entries(opened, 4 * BATCH_EVENTS))
    sql(path, "UPDATE entries SET event = hashes WHERE position = 1500")
    sql(path, "DELETE FROM entries WHERE position = 3500")
    return path


def report(target, executor=None):
    return timeless(verify(target, options=Options(executor=executor)).to_dict())


def timeless(found):
    """Without how long events have waited for an anchor, which grows between two runs."""
    assert found["first_bad"] == 1500
    del found["longest_anchor_delay"]
    return found | {"unproven": [line for line in found["unproven"] if "delay" not in line]}


def test_threads_and_spawned_processes_agree_with_one_process(ledger):
    expected, spawn = report(ledger), multiprocessing.get_context("spawn")
    for executor in (ThreadPoolExecutor(3), ProcessPoolExecutor(2, spawn)):
        with executor:
            assert report(ledger, executor) == expected


def test_a_cluster_agrees_with_one_process(ledger, address):
    run = jepkit("verify", ledger, "--dask", address, "--json", status=1)
    assert (timeless(run.json), run.err) == (report(ledger), "")


def test_a_worker_that_dies_amid_a_batch_changes_nothing(ledger, address, tmp_path):
    def arm(marker):
        from jepkit.audit.batch import Examined

        def die(*_):
            marker.touch()
            os._exit(1)

        Examined.take = die

    with Client(address, set_as_default=False) as client:
        client.run(arm, marker := tmp_path / "died", workers=[min(client.nthreads())])
    with dask_executor(address) as executor:
        assert report(ledger, executor) == report(ledger)
    assert marker.exists()


def test_a_worker_with_another_version_gives_no_verdict(ledger, address, monkeypatch):
    monkeypatch.setattr(cluster, "_VERSION", "0.0.0")
    with pytest.raises(JepError, match="a Dask worker has jepkit"), dask_executor(address) as pool:
        report(ledger, pool)


@pytest.mark.parametrize("lost", ["workers", "scheduler"])
def test_a_cluster_that_goes_away_gives_no_verdict(lost, monkeypatch):
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "1s"}),
        local_cluster(1, processes=False, protocol="tcp") as running,
        dask_executor(running.scheduler_address) as executor,
    ):
        monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 0.5)
        results = ordered_map(time.sleep, [0.01] * 1000, Options(executor=executor))
        next(results)
        running.scale(0) if lost == "workers" else running.sync(running.scheduler.close)
        with pytest.raises(JepError, match="no verdict"):
            list(results)


def test_a_scheduler_that_stops_answering_gives_no_verdict(monkeypatch):
    thaw = threading.Event()
    with (
        local_cluster(1, processes=False, protocol="tcp") as running,
        dask_executor(running.scheduler_address) as executor,
    ):
        monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 0.5)
        running.loop.add_callback(thaw.wait, 30)
        try:
            with pytest.raises(JepError, match="given no answer"):
                executor.submit(abs, -1).result()
        finally:
            thaw.set()


def test_a_killed_scheduler_logs_no_traceback(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("distributed.client"), "handlers", [caplog.handler])
    address = f"tcp://127.0.0.1:{(port := free_port())}"
    command = f"-m distributed.cli.dask_scheduler --host 127.0.0.1 --port {port} --no-dashboard"
    command += " --dashboard-address 127.0.0.1:0"
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 30)
    monkeypatch.setattr(cluster._Cluster, "_await_worker", lambda _: scheduler.kill())
    with subprocess.Popen([sys.executable, *command.split()]) as scheduler:
        try:
            with pytest.raises(JepError, match="no verdict"), dask_executor(address):
                pass
        finally:
            scheduler.kill()
    assert not [record for record in caplog.records if record.exc_info]


@pytest.mark.parametrize("where", ["closed", "mute", "nonsense://127.0.0.1"])
def test_an_unreachable_scheduler_is_one_line_and_exit_2(tmp_path, where):
    Ledger(tmp_path / "audit.db").close()
    with socket.create_server(("127.0.0.1", 0)) as mute:
        port = {"closed": free_port(), "mute": mute.getsockname()[1]}.get(where)
        address = f"127.0.0.1:{port}" if port else where
        run = jepkit("verify", tmp_path / "audit.db", "--dask", address, status=2)
    [line] = run.err.splitlines()
    assert "cannot reach the Dask scheduler" in line


def test_a_large_executor_is_kept_full():
    everyone = threading.Barrier(50, timeout=30)
    with ThreadPoolExecutor(50) as executor:
        arrivals = ordered_map(lambda _: everyone.wait(), range(50), Options(executor=executor))
        assert sorted(arrivals) == list(range(50))
