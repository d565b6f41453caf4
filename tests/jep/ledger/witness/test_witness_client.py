import threading
from contextlib import contextmanager

import pytest

from jep.errors import Fault, JepError
from jep.keys import PublicKey
from jep.ledger import Ledger, cosignature, custody, read
from jep.ledger.checkpoint import parse_vkey, signature_line
from jep.ledger.copying import copy
from jep.ledger.proofs import Consistency
from jep.ledger.witness import client
from jep.ledger.witness.state import Witness
from jep.signer import SigningKey
from jepkit.demo.authority import QueryHandler, serving
from tests.support.proofs import Firm, witnessing


@pytest.fixture
def firm(tmp_path, monkeypatch):
    monkeypatch.setattr(client, "_FIRST_PAUSE", 0.001)
    made = Firm(tmp_path)
    made.work("acme")
    yield made
    made.recorder.close()


def kept(firm):
    with read(firm.location) as view:
        return [head.checkpoint for head in view.kept_heads()]


@contextmanager
def scripted(firm, *script):
    """A witness that gives these answers first. A function gets the request and the witness."""
    script = list(script)

    class Handler(QueryHandler):
        def do_POST(self):
            assert self.path == "/prefix/add-checkpoint"
            request = self.query()
            answer = script.pop(0) if script else witness.add_checkpoint(request)
            if answer := answer(request, witness) if callable(answer) else answer:
                self.reply(answer[1], answer[0])

    with Witness(firm.folder / "w", [parse_vkey(firm.vkey)]) as witness, serving(Handler) as url:
        key = cosignature.witness_key(witness.vkey)
        yield lambda **options: client.cosign(firm.ledger, url + "prefix/", key, **options)


def test_a_growing_ledger_on_each_store(tmp_path, location):
    firm = Firm(tmp_path, location)
    with firm.recorder:
        for count in range(1, 4):
            size, witness = firm.work("acme"), firm.cosign()
            assert len(kept(firm)) == count
            assert firm.verify(location, witnesses=[witness]).details["witnessed"] == size


@pytest.mark.parametrize(("more", "code"), [(0, "ROLLBACK"), (1, "FORK"), (2, "FORK")])
def test_a_restored_copy_is_refused_after_a_restart(firm, more, code):
    copy(firm.location, firm.folder / "old.db")
    firm.ledger.signer("one more")
    firm.cosign()
    with (
        Ledger(firm.folder / "old.db") as old,
        witnessing(firm.folder / "witness", firm.vkey) as at,
    ):
        for number in range(more):
            old.signer(f"other {number}")
        with pytest.raises(Fault) as caught:
            client.cosign(old, at.url, cosignature.witness_key(at.witness.vkey))
    assert caught.value.code == f"ERR_WITNESS_{code}"


def test_after_rotation_the_error_gives_the_key_to_register(firm):
    firm.cosign()
    with witnessing(firm.folder / "witness", firm.vkey) as at:
        custody.rotate_ledger_key(firm.ledger)
        with pytest.raises(JepError, match="403") as caught:
            client.cosign(firm.ledger, at.url, cosignature.witness_key(at.witness.vkey))
    assert firm.vkey in str(caught.value)
    assert firm.verify(firm.location, witnesses=[firm.cosign()]).details["witnessed"] == 8


def strangers_line(request, witness):
    return 200, cosignature.cosign(Consistency.parse(request).head, SigningKey.generate("w"), 5)


def flipped(request, witness):
    line = witness.add_checkpoint(request).body
    return 200, line[:-9] + (b"A" if line[-9:-8] != b"A" else b"B") + line[-8:]


FAILURES = {
    "400": ([(400, b"")], JepError, "malformed"),
    "403": ([(403, b"")], JepError, "does not trust"),
    "404": ([(404, b"")], JepError, "does not know"),
    "409 without a size": ([(409, b"+3\n")], JepError, "does not say"),
    "409 beyond the ledger": ([(409, b"8\n")], Fault, "rolled back"),
    "409 repeats old": ([(409, b"7\n")] * 2, Fault, "rewritten"),
    "409 for ever": ([(409, b"1\n"), (409, b"2\n")] * 3, JepError, "kept changing"),
    "422": ([(422, b"")], Fault, "rewritten"),
    "500 for ever": ([(500, b"")] * 6, JepError, "try again later"),
    "empty": ([(200, b"")], Fault, "not signature lines"),
    "a web page": ([(200, b"<html>\n")], Fault, "not signature lines"),
    "huge": ([(200, bytes(20_000))], JepError, "over 16384 bytes"),
    "another key": ([strangers_line], Fault, "no line of the key"),
    "bad signature": ([flipped], Fault, "does not verify"),
}


@pytest.mark.parametrize("case", FAILURES)
def test_nothing_is_kept_of_a_failure(firm, case):
    script, kind, message = FAILURES[case]
    with scripted(firm, *script) as cosign, pytest.raises(kind, match=message) as caught:
        cosign()
    assert isinstance(caught.value, Fault) == (kind is Fault)
    assert kept(firm) == []


def test_it_recovers_from_errors_and_a_lost_answer(firm):
    def lost(request, witness):
        assert witness.add_checkpoint(request).status == 200

    with scripted(firm, (503, b""), (429, b""), lost) as cosign:
        assert [cosign().note] == kept(firm)


def test_only_the_known_line_is_kept(firm):
    def chatty(request, witness):
        return 200, signature_line("other", bytes(76)) + witness.add_checkpoint(request).body * 2

    with scripted(firm, chatty) as cosign:
        assert len(cosign().signatures) == 2


def test_a_later_head_cosigned_meanwhile_is_no_rollback(firm):
    def overtaken(request, witness):
        firm.ledger.signer("another writer")
        witness.add_checkpoint(Consistency(0, [], firm.ledger.head()).encode())
        return witness.add_checkpoint(request)

    with scripted(firm, overtaken) as cosign:
        assert cosign().size == 8


def test_a_hanging_witness_is_given_up(firm):
    released = threading.Event()
    with scripted(firm, lambda *_: released.wait() and None) as cosign:
        with pytest.raises(JepError, match="no whole answer"):
            cosign(timeout=0.2)
        released.set()


def test_the_ledgers_own_key_is_no_witness(firm):
    with witnessing(firm.folder / "w") as at, pytest.raises(JepError, match="ledger's own"):
        client.cosign(firm.ledger, at.url, PublicKey("w", parse_vkey(firm.vkey).raw))
