import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

import jep
from jepkit.audit import Options, verify
from jepkit.controls.approval.display import lines
from jepkit.controls.approval.messages import Request, Token
from tests.support.approvals import ALICE, APPROVERS, answer, key_file
from tests.support.cli import jepkit


@pytest.fixture
def files(shop, tmp_path):
    ALICE.save(tmp_path / "alice.jwk")
    request = tmp_path / "request.json"
    request.write_text(shop.ask("A-17", 2500, "hunter2-secret"))
    return request, "--key", tmp_path / "alice.jwk"


def test_it_needs_only_the_file_and_the_key(shop, files, tmp_path):
    saved = json.dumps(json.loads(files[0].read_text()), indent=2, sort_keys=True)
    files[0].write_text(saved, encoding="utf-8-sig", newline="\r\n")
    run = jepkit("approve", *files, "--yes", home=tmp_path / "elsewhere")
    assert all(text in run.err for text in ('"refund"', '"billing"', '"A-17"', "2500", "REDACTED"))
    assert len(run.out.split()) == 1
    assert shop.spend(run.out, "A-17", 2500, "hunter2-secret") == "done"


def test_it_edits_and_rejects(shop, files):
    edited = jepkit("approve", *files, "--yes", "--edit", "cents=20", "--edit", 'order="a=b"')
    assert "EDITED | 20" in edited.err
    assert Token.read(edited.out).edits == {"cents": 20, "order": "a=b"}
    piped = ("-", *files[1:], "--yes", "--reject", "--reason", "too much")
    rejected = jepkit("approve", *piped, input=files[0].read_text())
    assert shop.refused(rejected.out, "A-17").code == "ERR_APPROVAL_REJECTED"


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ([], "no terminal"),
        (["--yes", "--edit", "order=A-18"], "NAME=JSON"),
        (["--yes", "--edit", "euros=1"], "no argument 'euros'"),
        (["--yes", "--edit", "cents=1", "--reject"], "cannot edit"),
    ],
)
def test_it_prints_no_token_when_it_cannot_run(files, options, complaint):
    run = jepkit("approve", *files, *options, input="y\n", status=2)
    assert complaint in run.err and run.out == ""


@pytest.mark.parametrize(("typed", "status"), [("y", 0), ("", 1)])
def test_it_asks_on_a_terminal(files, typed, status):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, f"{typed}\n".encode())
    command = [sys.executable, "-m", "jepkit", "approve", *files]
    done = subprocess.run(command, stdin=terminal, capture_output=True, text=True)
    os.close(keyboard), os.close(terminal)
    assert "[y/N]" in done.stderr
    assert (done.returncode, bool(done.stdout)) == (status, not status)


def test_an_altered_request_is_not_shown(files):
    text = files[0].read_text()
    for name in json.loads(text)["view"]:
        body = json.loads(text)
        body["view"][name] = {"cents": 25}
        with pytest.raises(jep.Fault, match="altered"):
            Request.read(json.dumps(body))
    with pytest.raises(jep.Fault, match="altered"):
        Request.read(text.replace('"who": "billing"', '"who": "support"'))
    files[0].write_text(text.replace('"cents": 2500', '"cents": 25'))
    run = jepkit("approve", *files, "--yes", status=1)
    assert run.out == "" and "A-17" not in run.err
    for other in ("", "[]", "{}", '{"format": 2, "event": 1, "view": 1}'):
        with pytest.raises(jep.JepError):
            Request.read(other)


def test_the_name_comes_from_the_actors_of_the_key(files, tmp_path):
    jwk = json.loads(files[2].read_text()) | {"kid": "key-7", "actors": ["carol"]}
    (key := tmp_path / "carol.jwk").write_text(json.dumps(jwk))
    token = jepkit("approve", files[0], "--key", key, "--yes").out
    assert Token.read(token).event.identity[0] == "carol"


def test_nothing_in_a_view_can_disguise_itself(shop):
    disguises = [
        "\x1b[2J\r\x7f\x9b",
        "a\nCall\n",
        "\u202egnp.exe",
        "p\u0430ypal",
        "\u3164",
        " " * 900,
    ]
    plain = lines(Request.read(shop.ask("a" * 9000)).view, {})
    shown = lines(Request.read(shop.ask({each: each for each in disguises})).view, {})
    assert all(line.isprintable() and len(line) <= 80 for line in shown)
    assert all(line.isascii() or line[:10] in ("  reads  |", "         |") for line in shown)
    assert all(escape in "".join(shown) for escape in ("\\u0430", "\\u3164", "\\u202e", "\\u001b"))
    assert shown.count("Call") == 1
    assert sum(line.partition("|")[2].count("a") for line in plain) >= 9000


def test_the_tool_server(tmp_path):
    example = Path(__file__).parents[4] / "examples" / "tool_server.py"
    listed, ledger = key_file(tmp_path / "approvers.json", ALICE), tmp_path / "server.db"
    command = [sys.executable, example, ledger, listed, "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:")
            with httpx.Client(base_url=url, trust_env=False) as client:

                def post(cents, **more):
                    call = {"arguments": {"order": "A-17", "cents": cents}, **more}
                    return client.post("/", json=call)

                token = answer(post(2500, key="k").text)
                assert post(9999, tokens=[token]).json()["code"] == "ERR_APPROVAL_MISMATCH"
                assert post(2500, tokens=[token]).json() == {
                    "result": "refunded 2500 cents on A-17"
                }
                assert post(2500, tokens=[token]).status_code == 403
                assert post(2500, key="k").status_code == 409
                assert client.post("/", json=[]).status_code == 400
        finally:
            server.terminate()
    assert (
        verify(ledger, options=Options(approvers=APPROVERS)).details["approvals"]["approved"] == 1
    )
