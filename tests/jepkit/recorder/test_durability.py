import multiprocessing
import os
import pickle
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import cloudpickle
import pytest

from jep.ledger import Ledger, custody, read
from jepkit import JepError, Recorder
from jepkit.recorder import anchors, journal
from tests.support.recording import outline, written
from tests.support.tsa import openssl_authority


def run(path, code):
    head = f"import os, jepkit\nrecorder = jepkit.Recorder({str(path)!r})\n"
    script = path.with_name("agent.py")
    script.write_text(head + code)
    return subprocess.run([sys.executable, script], capture_output=True, text=True)


@pytest.fixture
def outage(recorder, monkeypatch):
    """While this list is not empty, each commit fails."""
    broken, append = [], recorder.ledger.append

    def failing(entries):
        if broken:
            raise OSError("disk full")
        return append(entries)

    monkeypatch.setattr(recorder.ledger, "append", failing)
    return broken


def test_a_killed_call_is_unfinished_and_keys_outlive_the_process(path):
    code = "with recorder.batch(), recorder.trace('a', 'pay'): os._exit(9)"
    assert [run(path, code).returncode for _ in range(2)] == [9, 9]
    assert outline(path) == [("pay", "started")] * 2
    assert len({event.fields["sig"].split(".")[0] for event in written(path)}) == 1


def test_a_call_does_not_run_if_its_start_cannot_be_recorded(recorder, path, outage):
    ran = []
    pay = recorder.trace("a", "pay", side_effect="mutates")(lambda: ran.append(1))
    outage.append(True)
    with pytest.raises(JepError, match="disk full"):
        pay()
    outage.clear()
    pay()
    assert (ran, outline(path)) == ([1], [("pay", "started"), ("pay", "success")])


def test_no_other_thread_commits_a_start_that_was_refused(recorder, path, outage, monkeypatch):
    withdraw, other = journal.Journal._withdraw, []

    def after_the_outage(self, record):
        outage.clear()
        other.append(threading.Thread(target=self.commit))
        other[0].start()
        other[0].join(0.2)
        withdraw(self, record)

    pay = recorder.trace("a", "pay", side_effect="mutates")(lambda: None)
    monkeypatch.setattr(journal.Journal, "_withdraw", after_the_outage)
    outage.append(True)
    with pytest.raises(JepError, match="disk full"):
        pay()
    other[0].join()
    assert outline(path) == []


def test_a_late_failure_is_raised_later_and_loses_nothing(recorder, path, look, outage, caplog):
    assert recorder.trace("a", "pay")(lambda: outage.append(True) or "paid")() == "paid"
    assert "disk full" in caplog.text
    with pytest.raises(JepError, match="disk full"):
        look()
    assert look(1) == 1
    outage.clear()
    with pytest.raises(JepError, match="disk full"):
        recorder.close()
    assert outline(path) == [("pay", "started"), ("pay", "success"), ("look", "success")]
    with pytest.raises(JepError, match="closed"):
        look()


def test_an_interrupt_just_after_a_commit_writes_nothing_twice(recorder, path, look, monkeypatch):
    append = recorder.ledger.append

    def interrupted(entries):
        append(entries)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(recorder.ledger, "append", interrupted)
        look(1)
    look(2)
    assert [event.value("output") for event in written(path)] == [1, 2]


def test_a_batch_commits_at_its_end_even_on_an_exception(recorder, path, look):
    with pytest.raises(KeyError), recorder.batch():
        with recorder.batch():
            look()
        look()
        assert not written(path)
        raise KeyError
    assert len(written(path)) == 2


def test_a_call_that_is_not_read_only_commits_the_batch(recorder, path, look):
    with recorder.batch():
        look()
        with recorder.trace("a", "pay"):
            assert outline(path) == [("look", "success"), ("pay", "started")]
        assert len(written(path)) == 3


def test_a_batch_holds_back_no_other_thread(recorder, path, look):
    with recorder.batch(), recorder.trace("a", "outer", side_effect="read_only"):
        look()
        with ThreadPoolExecutor() as pool:
            pool.submit(recorder.bind(look)).result()
        assert outline(path) == [("outer", "started"), ("look", "success"), ("look", "success")]


def test_a_long_batch_commits_early(recorder, path, look, monkeypatch):
    monkeypatch.setattr(journal, "MAX_WAITING", 3)
    with recorder.batch():
        for _ in range(4):
            look()
        assert len(written(path)) == 3


def test_threads_share_commits(recorder, path, look, monkeypatch):
    sizes, append = [], recorder.ledger.append

    def slow(entries):
        sizes.append(len(entries))
        time.sleep(0.005)
        return append(entries)

    monkeypatch.setattr(recorder.ledger, "append", slow)
    with recorder.trace("a", side_effect="read_only"), ThreadPoolExecutor(8) as pool:
        assert list(pool.map(recorder.bind(look), range(80))) == list(range(80))
    start, *inner, _ = written(path)
    assert [list(event.parents) for event in inner] == [[start.hash]] * 80
    assert max(sizes) > 2


@pytest.mark.parametrize("change", [custody.rotate, custody.revoke])
def test_a_key_that_changes_during_a_batch_loses_nothing(recorder, path, look, change):
    look()
    with recorder.batch(), recorder.trace("reader", side_effect="read_only"):
        look()
        with Ledger(path) as other:
            change(other, "reader")
    old, *new = [event.fields["sig"].split(".")[0] for event in written(path)]
    assert len(new) == 3
    assert old not in new


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_records_under_the_running_call(recorder, path, look):
    with recorder.batch(), recorder.trace("a", "outer", side_effect="read_only"):
        child = multiprocessing.get_context("fork").Process(target=look, args=("child",))
        child.start()
        child.join()
        look("parent")
    start, first, second, _ = written(path)
    assert [first.value("output"), second.value("output")] == ["child", "parent"]
    assert first.parents.keys() == {start.hash}


def test_a_traced_function_pickles_by_name(path):
    code = """
@recorder.trace("a", side_effect="read_only")
def double(n): return 2 * n
if __name__ == "__main__":
    import multiprocessing
    with multiprocessing.get_context("spawn").Pool(1) as pool: print(pool.map(double, [1, 2]))
"""
    assert run(path, code).stdout == "[2, 4]\n"
    assert len(written(path)) == 2


def test_a_traced_function_pickles_by_value(recorder, path, look):
    assert pickle.loads(pickle.dumps(recorder)) is recorder
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer)(7))"
    done = subprocess.run(
        [sys.executable, "-c", code], input=cloudpickle.dumps(look), capture_output=True
    )
    assert done.stdout.strip() == b"7", done.stderr
    assert outline(path) == [("look", "success")]


@pytest.fixture
def authority(tmp_path_factory):
    with openssl_authority(tmp_path_factory.mktemp("tsa")) as authority:
        yield authority


def anchored(path):
    with read(path) as view:
        return [int(head.checkpoint.split()[1]) for head in view.kept_heads()]


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_anchors_come_in_the_background_and_outages_are_reported(path, authority, caplog):
    authority.behaviour = "reject"
    with Recorder(path, anchor_every=0.02, tsa=authority.url, tsa_root=authority.root) as recorder:
        recorder.record("a", {"n": 1})
        wait_until(lambda: recorder.anchor_error)
        authority.behaviour = "honest"
        wait_until(lambda: anchored(path)[-1:] == [3] and not recorder.anchor_error)
    assert anchored(path).count(3) == 1
    assert "anchoring failed" in caplog.text


def test_the_end_of_the_process_anchors(path, authority):
    options = f"anchor_every='10m', tsa={authority.url!r}, tsa_root={str(authority.root)!r}"
    done = run(path, f"jepkit.Recorder({str(path)!r}, {options}).record('a', dict(n=1))")
    assert (done.stderr, anchored(path)) == ("", [3])


def test_an_authority_that_hangs_holds_up_nothing(path, authority, monkeypatch):
    monkeypatch.setattr(anchors, "CLOSE_TIMEOUT", 0.1)
    authority.behaviour = "hang"
    with Recorder(path, anchor_every=0.01, tsa=authority.url, tsa_root=authority.root) as recorder:
        wait_until(lambda: authority.requests)
        recorder.record("a", {"n": 1})
    assert "no answer" in recorder.anchor_error
    assert any(thread.name == "jepkit-anchor" for thread in threading.enumerate())
    assert len(written(path)) == 1
