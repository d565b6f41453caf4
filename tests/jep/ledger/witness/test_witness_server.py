import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import httpx
import pytest

from jep.errors import JepError
from jep.ledger import checkpoint, merkle
from jep.ledger.checkpoint import Checkpoint
from jep.ledger.cosignature import cosigned_at, witness_key
from jep.ledger.proofs import Consistency
from jep.ledger.witness import server as http
from jep.ledger.witness.state import Witness
from jep.signer import SigningKey
from tests.support.proofs import witnessing

ORIGIN = "example.com/log"
LOG, NEXT = SigningKey(bytes(32), ORIGIN), SigningKey(b"\2" * 32, ORIGIN)
VKEY = checkpoint.vkey(ORIGIN, LOG.public.raw)


def request(old, entries, key=LOG, origin=ORIGIN, hashes=None):
    """For the log whose entries are the letters of `entries`."""
    edge = merkle.Edge()
    rows = [edge.append(merkle.leaf_hash(each.encode())) for each in entries]

    def reader(nodes):
        return [rows[end - 1][level * 32 :][:32] for level, end in nodes]

    if hashes is None:
        hashes = merkle.prove_consistency(old, edge.size, reader) if old else []
    head = Checkpoint.parse(checkpoint.sign(origin, edge.size, edge.root(), key))
    return Consistency(old, hashes, head).encode()


@pytest.fixture
def witness(tmp_path):
    with Witness(tmp_path, [LOG.public]) as opened:
        assert opened.add_checkpoint(request(0, "abc")).status == 200
        yield opened


@pytest.mark.parametrize("entries", ["abc", "abcd", "abcdefghi"])
def test_it_cosigns_the_same_head_and_any_extension(witness, entries):
    status, line = witness.add_checkpoint(body := request(3, entries))
    assert status == 200
    assert cosigned_at(Consistency.parse(body + line).head, witness_key(witness.vkey))


REFUSED = {
    "malformed": (400, b"old 3\n\nhello\n"),
    "64 hashes": (400, request(3, "abcd", hashes=[bytes(32)] * 64)),
    "rollback": (400, request(3, "ab", hashes=[])),
    "another key": (403, request(3, "abcd", NEXT)),
    "bad signature": (403, request(3, "abcd").replace(b"\n4\n", b"\n5\n")),
    "unknown origin": (404, request(0, "a", origin="example.com/other")),
    "from nothing": (409, request(0, "xyzw")),
    "rollback from its own size": (409, request(2, "ab")),
    "fork": (422, request(3, "abXd")),
    "fork at the same size": (422, request(3, "abX")),
    "no proof": (422, request(3, "abcd", hashes=[])),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refusals_sign_nothing_and_change_nothing(witness, case):
    status, body = witness.add_checkpoint(REFUSED[case][1])
    assert status == REFUSED[case][0]
    assert "—".encode() not in body
    assert witness.add_checkpoint(request(0, "abc")) == (409, b"3\n")
    assert witness.add_checkpoint(request(3, "abc")).status == 200


def test_the_empty_tree(tmp_path):
    wrong = b"old 0\n\n" + checkpoint.sign(ORIGIN, 0, bytes(32), LOG)
    with Witness(tmp_path, [LOG.public]) as witness:
        assert witness.add_checkpoint(wrong).status == 422
        assert witness.add_checkpoint(request(0, "ab", hashes=[bytes(32)])).status == 422
        assert witness.add_checkpoint(request(0, "")).status == 200
        assert witness.add_checkpoint(request(0, "ab")).status == 200


def test_of_racing_forks_exactly_one_is_cosigned(witness, tmp_path):
    with Witness(tmp_path, [LOG.public]) as twin, ThreadPoolExecutor(8) as pool:
        entries = "abc"
        for _ in range(10):
            asked = [
                pool.submit(each.add_checkpoint, request(len(entries), entries + letter))
                for each, letter in zip([witness, twin] * 4, "stuvwxyz", strict=True)
            ]
            statuses = [each.result().status for each in asked]
            assert sorted(statuses) == [200] + [409] * 7
            entries += "stuvwxyz"[statuses.index(200)]


def test_a_rotated_key_must_extend_what_the_old_one_signed(witness, tmp_path):
    witness.close()
    with Witness(tmp_path, [NEXT.public]) as again:
        assert again.vkey == witness.vkey
        assert again.add_checkpoint(request(3, "abcd")).status == 403
        assert again.add_checkpoint(request(0, "wxyz", NEXT)).status == 409
        assert again.add_checkpoint(request(3, "wxyz", NEXT)).status == 422
        assert again.add_checkpoint(request(3, "abcd", NEXT)).status == 200


@pytest.mark.parametrize("lose", [lambda path: path.unlink(), lambda path: path.write_bytes(b"")])
def test_a_witness_that_lost_its_memory_does_not_start(witness, tmp_path, lose):
    witness.close()
    lose(tmp_path / "state.db")
    for _ in range(2):
        with pytest.raises(JepError, match="forgot"):
            Witness(tmp_path, [LOG.public])


@pytest.mark.parametrize("name", ["another", "a b", "a+b", ""])
def test_a_name_is_checked(witness, tmp_path, name):
    with pytest.raises(JepError, match="name"):
        Witness(tmp_path, [], name)


def test_over_http(tmp_path):
    logged = []
    with (
        witnessing(tmp_path, VKEY, log=logged.append) as server,
        httpx.Client(base_url=server.url, trust_env=False) as client,
    ):
        assert server.url.startswith("http://127.0.0.1:")
        assert client.post("/add-checkpoint", content=request(0, "abc")).status_code == 200
        conflict = client.post("/add-checkpoint", content=request(0, "abc"))
        assert (conflict.status_code, conflict.text) == (409, "3\n")
        assert conflict.headers["content-type"] == "text/x.tlog.size"
        assert client.post("/other", content=request(3, "abc")).status_code == 404
        assert client.post("/add-checkpoint", content=request(3, "abX")).status_code == 422
        assert "does not extend" in logged[-1]
        with closing(sqlite3.connect(tmp_path / "state.db")) as state:
            state.execute("DROP TABLE heads")
        failed = client.post("/add-checkpoint", content=request(3, "abcd"))
        assert failed.status_code == 500
        assert str(tmp_path) not in failed.text


@pytest.mark.parametrize(
    ("length", "status"), [(b"999999999999", b"413"), (b"-1", b"411"), (b"9" * 5000, b"411")]
)
def test_a_bad_length_is_refused_without_reading(tmp_path, length, status):
    with (
        witnessing(tmp_path, VKEY) as server,
        socket.create_connection(server.server_address, 5) as client,
    ):
        client.sendall(b"POST /add-checkpoint HTTP/1.1\r\nContent-Length: %b\r\n\r\n" % length)
        assert client.recv(100).split()[1] == status


def test_slow_clients_are_few_and_cut_off(tmp_path, monkeypatch):
    monkeypatch.setattr(http, "MAX_CONNECTIONS", 1)
    with (
        witnessing(tmp_path, VKEY, seconds_per_request=0.5) as server,
        socket.create_connection(server.server_address, 0.02) as slow,
        socket.create_connection(server.server_address, 5) as surplus,
    ):
        assert surplus.recv(1) == b""
        with pytest.raises(ConnectionError):
            for _ in range(500):
                slow.sendall(b"P")
                with suppress(TimeoutError):
                    slow.recv(1000)
