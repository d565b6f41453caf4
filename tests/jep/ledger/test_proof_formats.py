"""Checkpoints, cosignatures, tlog-proofs and receipts, for the log of the entries a, b and c."""

from base64 import b64decode, b64encode
from contextlib import suppress

import cbor2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jep.errors import Fault, JepError
from jep.ledger import checkpoint, cosignature, merkle, receipt
from jep.ledger.checkpoint import Checkpoint
from jep.ledger.proofs import Consistency, Inclusion, tidy_proof
from jep.ledger.receipt import Receipt
from jep.signer import SigningKey

ORIGIN = "example.com/log"
LOG, WITNESS = SigningKey(bytes(32), ORIGIN), SigningKey(b"\1" * 32, "example.com/witness")
A, B, C = map(merkle.leaf_hash, (b"a", b"b", b"c"))
AB = merkle.node_hash(A, B)
ROOT = merkle.node_hash(AB, C)
NOTE = checkpoint.sign(ORIGIN, 3, ROOT, LOG)
HEAD = Checkpoint.parse(NOTE)
LINE = cosignature.cosign(HEAD, WITNESS, 1790000000)
PROOF = Inclusion(2, [AB], Checkpoint.parse(NOTE + LINE)).encode()
RECEIPT = receipt.sign(receipt.INCLUSION, (3, 2), [AB], ROOT, LOG)


def test_we_write_the_worked_example_byte_for_byte(shared):
    """Go's sumdb, proofbundle and litewitness accepted these."""
    examples = (shared / "spec" / "tlog.md").read_bytes()
    assert b"```\n%b```" % PROOF in examples
    assert f"\n{checkpoint.vkey(ORIGIN, LOG.public.raw)}\n".encode() in examples
    assert f"\n{cosignature.witness_vkey(WITNESS.public)}\n".encode() in examples


def test_a_note_verifies_only_under_its_key_and_text():
    assert (HEAD.origin, HEAD.size, HEAD.root) == (ORIGIN, 3, ROOT)
    assert HEAD.signed_by(LOG.public)
    assert not HEAD.signed_by(WITNESS.public)
    assert not Checkpoint.parse(NOTE.replace(b"\n3\n", b"\n4\n")).signed_by(LOG.public)


def test_unknown_lines_are_skipped_and_a_known_keys_bad_line_fails_the_note():
    unknown = b"".join(checkpoint.signature_line(f"w{n}", bytes(68)) for n in range(100))
    assert Checkpoint.parse(NOTE + unknown).signed_by(LOG.public)
    bad = checkpoint.signature_line(ORIGIN, HEAD.signatures[0][1][:4] + bytes(64))
    assert not Checkpoint.parse(NOTE + bad).signed_by(LOG.public)


def test_extension_lines_are_signed():
    text = HEAD.text + "more\u2028text\n".encode()
    line = checkpoint.signature_line(ORIGIN, HEAD.signatures[0][1][:4] + LOG.sign(text))
    assert Checkpoint.parse(text + b"\n" + line).signed_by(LOG.public)
    assert not Checkpoint.parse(NOTE.replace(HEAD.text, text)).signed_by(LOG.public)


@pytest.mark.parametrize(
    "note",
    [
        *(NOTE.replace(b"\n3\n", b"\n%b\n" % n) for n in (b"03", b"+3", b"1_0", b"", b"9" * 5000)),
        NOTE.replace(b"\n3\n", "\n\u0663\n".encode()),
        NOTE.replace(b"sE=", b"sF="),  # stray low bits
        NOTE.replace(b64encode(ROOT), b64encode(ROOT[1:])),
        NOTE.replace("—".encode(), b"-"),
        NOTE.replace(b"\n", b"\r\n"),
        NOTE.removeprefix(ORIGIN.encode()),
        b"\x1b" + NOTE,
        b"\xff" + NOTE,
        NOTE[:-1],
        NOTE + b"\n",
        NOTE + LINE * 600,
        HEAD.text + b"\n",
        b"",
    ],
    ids=lambda note: str(len(note)),
)
def test_malformed_notes(note):
    with pytest.raises(Fault, match="not a checkpoint"):
        Checkpoint.parse(note)


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b" \n  ", b"\n\n"])
def test_copies_as_editors_save_them(end, tmp_path):
    def saved(data):
        return b"\xef\xbb\xbf\n" + data.replace(b"\n", end).rstrip()

    (tmp_path / "head").write_bytes(saved(NOTE + LINE))
    assert Checkpoint.load(tmp_path / "head").note == NOTE + LINE
    for proof in PROOF, Consistency(2, [C], HEAD).encode(), Consistency(3, [], HEAD).encode():
        assert tidy_proof(saved(proof)) == proof


@given(st.binary(min_size=32, max_size=32))
def test_vkeys_round_trip_and_types_do_not_mix(raw):
    key = checkpoint.parse_vkey(checkpoint.vkey("a/b", raw))
    assert (key.kid, key.raw) == ("a/b", raw)
    assert cosignature.witness_key(cosignature.witness_vkey(key)) == key
    spelled = cosignature.witness_vkey(key)
    for text in checkpoint.vkey("a/b", raw), "x" + spelled, spelled[:-4], "\udcff" + spelled, "":
        with pytest.raises(JepError, match="verifier key"):
            cosignature.witness_key(text)


def test_a_cosignature_binds_text_time_and_key():
    def at(note, key=WITNESS):
        return cosignature.cosigned_at(Checkpoint.parse(note), key.public)

    blob = b64decode(LINE.split()[-1])
    assert at(NOTE + LINE) == 1790000000
    assert at(NOTE) is None is at(NOTE + LINE, SigningKey.generate(WITNESS.kid))
    for note in (
        NOTE.replace(b"\n3\n", b"\n4\n") + LINE,
        NOTE + checkpoint.signature_line(WITNESS.kid, blob[:11] + b"\1" + blob[12:]),
        NOTE + checkpoint.signature_line(WITNESS.kid, blob[:4]),
        NOTE + cosignature.cosign(HEAD, WITNESS, 0),
        NOTE + cosignature.cosign(HEAD, WITNESS, 2**63),
    ):
        with pytest.raises(Fault, match="does not verify"):
            at(note)


def test_an_inclusion_proof_may_have_an_extra_line():
    proof = Inclusion.parse(PROOF.replace(b"index", b"extra aGk=\nindex"))
    assert proof.encode() == PROOF
    assert proof.covers(b"c")
    assert not proof.covers(b"b")


def test_every_changed_bit_of_a_proof_is_noticed():
    for at in range(len(PROOF)):
        for bit in range(8):
            with suppress(Fault):
                proof = Inclusion.parse(
                    PROOF[:at] + bytes([PROOF[at] ^ 1 << bit]) + PROOF[at + 1 :]
                )
                signed = proof.head.signed_by(LOG.public)
                cosigned = cosignature.cosigned_at(proof.head, WITNESS.public)
                assert not (proof.covers(b"c") and signed and cosigned)


def holds(data):
    parsed = Receipt.parse(data)
    size, index = parsed.numbers
    root = merkle.root_from_inclusion(C, index, size, parsed.hashes)
    return parsed.kind == receipt.INCLUSION and bool(root) and parsed.signed_by(LOG.public, root)


def receipt_with(protected, proofs=None, payload=None):
    header = cbor2.dumps(protected)
    signature = LOG.sign(cbor2.dumps(["Signature1", header, b"", ROOT]))
    proofs = [cbor2.dumps([3, 2, [AB]])] if proofs is None else proofs
    return cbor2.dumps(cbor2.CBORTag(18, [header, {396: {-1: proofs}}, payload, signature]))


def test_receipts_with_either_algorithm_number_and_order():
    assert holds(RECEIPT)
    assert holds(receipt_with({395: 1, 1: -8}))
    assert holds(receipt_with({1: -19, 395: 1}))


def test_a_receipts_size_and_index_are_not_signed():
    assert holds(receipt_with({1: -8, 395: 1}, [cbor2.dumps([2, 1, [AB]])]))


@pytest.mark.parametrize(
    "data",
    [
        RECEIPT + b"\0",
        RECEIPT[1:],
        RECEIPT[:-1],
        RECEIPT.replace(b"\xa1\x19\x01\x8c", b"\xa2\x19\x01\x8c\x00\x19\x01\x8c"),
        receipt_with({1: -7, 395: 1}),
        receipt_with({1: -8, 395: 2}),
        receipt_with({1: -8, 395: True}),
        receipt_with({1: -8, 395: 1, 2: [99]}),
        receipt_with({1: -8, 395: 1}, payload=ROOT),
        receipt_with({1: -8, 395: 1}, []),
        receipt_with({1: -8, 395: 1}, [cbor2.dumps([3, 2, [AB]])] * 2),
        receipt_with({1: -8, 395: 1}, [cbor2.dumps([2**9999, 2, [AB]])]),
        receipt_with({1: -8, 395: 1}, [cbor2.dumps([3, 2, ["text"]])]),
        b"\xd2\x84" + b"\x81" * 60_000,
        b"\xd2\x84\x5b" + b"\x7f" * 8,
    ],
    ids=lambda data: str(len(data)),
)
def test_malformed_receipts(data):
    with pytest.raises(Fault, match="not a receipt"):
        Receipt.parse(data)


def test_any_changed_byte_of_a_receipt_fails_cleanly():
    for at in range(len(RECEIPT)):
        for value in set(range(0, 256, 3)) - {RECEIPT[at]}:
            with suppress(Fault):
                data = RECEIPT[:at] + bytes([value]) + RECEIPT[at + 1 :]
                assert not holds(data), (at, value)
