"""Signing and verifying at a terminal and in a pipeline."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

import jep
from jep.errors import JepError
from tests.support import core
from tests.support.chains import KEYS, signed
from tests.support.cli import jepkit
from tests.support.traces import write_trace

COMMAND = [sys.executable, "-m", "jepkit"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and a pseudo-terminal")


@pytest.fixture
def keys(tmp_path):
    (path := tmp_path / "keys.json").write_text(json.dumps(KEYS.to_dict()))
    return path


@pytest.mark.parametrize("name", ["key.json", "key.pem"])
def test_what_sign_prints_the_reference_validator_accepts(tmp_path, name):
    key = tmp_path / name
    public = jepkit("keygen", "--kid", "a#1", "--out", key).json
    assert "never overwritten" in jepkit("keygen", "--kid", "a#2", "--out", key, status=2).err
    unsigned = [{"verb": "J", "who": "a", "what": {"n": 1e-7, "é": "\u2028"}}] * 2
    lines = jepkit("sign", "--key", key, input=json.dumps(unsigned, indent=2)).out.split("\n")[:-1]
    assert [core.reference_result(line.encode(), public)["status"] for line in lines] == [
        "valid"
    ] * 2
    assert len({json.loads(line)["id"] for line in lines}) == 2


@pytest.mark.parametrize(
    "bad", [core.unsigned(verb="T"), core.unsigned(ext={"https://jac.org/chain": {}}), [1]]
)
def test_sign_prints_nothing_if_a_verifier_would_refuse_one(tmp_path, bad):
    core.KEY.save(key := tmp_path / "key")
    run = jepkit("sign", "--key", key, write_trace(tmp_path / "u", core.unsigned(), bad), status=1)
    assert (run.out, "line 2" in run.err) == ("", True)


@pytest.mark.parametrize("ending", [b"\r\n", b"\r"])
def test_line_ends_do_not_change_a_private_keys_kid(tmp_path, ending):
    core.KEY.save(key := tmp_path / "key.pem")
    key.write_bytes(key.read_bytes().replace(b"\n", ending))
    assert jep.SigningKey.load(key).public == core.KEY.public


@pytest.mark.parametrize("ending", [b" ", b"", b"\\n"])
def test_a_folded_key_file_never_ends_up_in_a_kid(tmp_path, ending):
    core.KEY.save(key := tmp_path / "key.pem")
    key.write_bytes(key.read_bytes().replace(b"\n", ending))
    with pytest.raises(JepError):
        jep.SigningKey.load(key)


def test_keygen_refuses_a_kid_that_cannot_be_shown(tmp_path):
    jepkit("keygen", "--kid", "a\n#1", "--out", tmp_path / "key.pem", status=2)
    assert not list(tmp_path.iterdir())


def test_a_missing_or_empty_target_could_not_run(tmp_path):
    for target in tmp_path / "none", "-", tmp_path:
        assert jepkit("verify", target, status=2).out == ""


def test_control_characters_stay_text(tmp_path, keys):
    trick = "\x1b[2J\r\x9b\u202e\nVALID"
    lines = {trick: 1, "status": trick, "event": signed("1", what={"status": "x"}).fields}
    trace = write_trace(tmp_path / "t", lines, signed("2", who=trick), {trick: 1})
    for command in ["verify"], ["verify", "--json"], ["append", tmp_path / "l.db"]:
        out = jepkit(*command, trace, "--keys", keys, status=1).out
        assert all(line.isprintable() and not line.startswith("VALID") for line in out.split("\n"))


@posix
def test_a_terminal_gets_progress_and_wrapped_lines(tmp_path, keys):
    ours, theirs = os.openpty()
    arguments = ["verify", write_trace(tmp_path / "t", signed("1"), signed("2")), "--keys", keys]
    environment = os.environ | {"COLUMNS": "60", "TERM": "xterm"}
    with subprocess.Popen(
        COMMAND + arguments, stdout=theirs, stderr=theirs, env=environment
    ) as run:
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # how Linux ends a pseudo-terminal
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    bar, _, report = shown.decode().partition("VALID")
    assert (run.returncode, "2 events" in bar) == (0, True)
    assert 50 < max(map(len, report.splitlines())) <= 60


@posix
def test_a_closed_pipe_is_quiet_and_not_a_verdict(tmp_path, keys):
    trace = write_trace(tmp_path / "t", *[signed("1")] * 1000)
    arguments = ["verify", trace, "--keys", keys, "--json"]
    with subprocess.Popen(COMMAND + arguments, stdout=-1, stderr=-1) as run:
        run.stdout.close()
        assert (run.stderr.read(), run.wait()) == (b"", 2)


@posix
def test_ctrl_c_stops_the_workers_quietly_and_adds_nothing(tmp_path, keys):
    arguments = ["append", tmp_path / "l.db", "-", "--keys", keys, "--jobs", "2"]
    with subprocess.Popen(
        COMMAND + arguments,
        stdin=-1,
        stderr=-1,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        run.stdin.write((signed("1").json + b"\n") * 9000)  # returns once workers have answered
        run.stdin.flush()
        os.killpg(run.pid, signal.SIGINT)
        assert (run.stderr.read(), run.wait()) == (b"", 130)
    assert not (tmp_path / "l.db").exists()
