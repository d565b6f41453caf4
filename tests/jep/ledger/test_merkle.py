import json
from base64 import b64decode
from hashlib import sha256

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jep.ledger import merkle

LARGEST = 70
ENTRIES = [b"entry %d" % number for number in range(LARGEST)]
UPSTREAM = ["", "00", "10", "2021", "3031", "40414243", "5051525354555657"]
UPSTREAM += ["606162636465666768696a6b6c6d6e6f"]


# RFC 6962 §2.1 word for word, sharing nothing with the code under test.
def split(n):
    return max(2**power for power in range(64) if 2**power < n)


def mth(d):
    if len(d) < 2:
        return sha256(b"\0" + d[0] if d else b"").digest()
    return sha256(b"\1" + mth(d[: (k := split(len(d)))]) + mth(d[k:])).digest()


def path(m, d):
    if len(d) == 1:
        return []
    if m < (k := split(len(d))):
        return [*path(m, d[:k]), mth(d[k:])]
    return [*path(m - k, d[k:]), mth(d[:k])]


def subproof(m, d, whole=True):
    if m == len(d):
        return [] if whole else [mth(d)]
    if m <= (k := split(len(d))):
        return [*subproof(m, d[:k], whole), mth(d[k:])]
    return [*subproof(m - k, d[k:], False), mth(d[:k])]


def stored(entries):
    """A reader of what `Edge.append` gives to store, and the root at each size."""
    edge = merkle.Edge()
    rows, roots = [b""], [edge.root()]
    for entry in entries:
        rows.append(edge.append(merkle.leaf_hash(entry)))
        roots.append(edge.root())
    return lambda nodes: [rows[end][level * 32 :][:32] for level, end in nodes], roots


READER, ROOTS = stored(ENTRIES)


def damaged(proof):
    for at, value in enumerate(proof):
        yield [*proof[:at], bytes([value[0] ^ 1]) + value[1:], *proof[at + 1 :]]
        yield proof[:at] + proof[at + 1 :]
    yield [*proof, bytes(32)]


def cases(shared, name):
    for line in (shared / "merkle" / f"{name}.jsonl").read_text().splitlines():
        case = json.loads(line)
        hashes = {key: b64decode(case[key]) for key in case if key.startswith(("root", "leafH"))}
        yield case | hashes | {"proof": [b64decode(each) for each in case["proof"] or []]}


def test_roots_and_edges():
    for size in range(LARGEST + 1):
        assert ROOTS[size] == mth(ENTRIES[:size]) == merkle.Edge.read(size, READER).root()


def test_every_leaf_of_every_small_tree():
    for size in range(1, LARGEST + 1):
        for index in range(size):
            leaf, root = merkle.leaf_hash(ENTRIES[index]), ROOTS[size]
            proof = merkle.prove_inclusion(index, size, READER)
            assert size > 33 or proof == path(index, ENTRIES[:size])
            assert merkle.check_inclusion(leaf, index, size, proof, root)
            for bad in damaged(proof):
                assert not merkle.check_inclusion(leaf, index, size, bad, root)
            for other in (index - 1, index + 1, index + size):
                assert not merkle.check_inclusion(leaf, other, size, proof, root)


def test_every_pair_of_small_trees():
    for new in range(1, LARGEST + 1):
        for old in range(1, new + 1):
            proof = merkle.prove_consistency(old, new, READER)
            assert new > 33 or proof == subproof(old, ENTRIES[:new])
            assert merkle.check_consistency(old, new, proof, ROOTS[old], ROOTS[new])
            assert not merkle.check_consistency(old, new, proof, ROOTS[old - 1], ROOTS[new])
            assert not merkle.check_consistency(old, new, proof, ROOTS[old], ROOTS[new - 1])
            for bad in damaged(proof):
                assert not merkle.check_consistency(old, new, bad, ROOTS[old], ROOTS[new])


def test_upstream_inclusion_vectors(shared):
    names = "leafHash", "leafIdx", "treeSize", "proof", "root"
    vectors = list(cases(shared, "inclusion"))
    assert len(vectors) == 98
    for case in vectors:
        assert merkle.check_inclusion(*map(case.get, names)) != case["wantErr"], case["file"]


def test_upstream_consistency_vectors_but_the_one_with_placeholder_roots(shared):
    names = "size1", "size2", "proof", "root1", "root2"
    vectors = list(cases(shared, "consistency"))
    [odd] = [c for c in vectors if merkle.check_consistency(*map(c.get, names)) == c["wantErr"]]
    assert len(vectors) == 98
    assert "sizes-are-equal-one-and-proof-is-empty" in odd["file"]
    assert len(odd["root1"]) == 12


def test_we_make_upstreams_proofs(shared):
    reader, _ = stored(map(bytes.fromhex, UPSTREAM))
    for name, prove, sizes in (
        ("inclusion", merkle.prove_inclusion, ("leafIdx", "treeSize")),
        ("consistency", merkle.prove_consistency, ("size1", "size2")),
    ):
        happy = [case for case in cases(shared, name) if "happy-path" in case["file"]]
        assert len(happy) == 5
        for case in happy:
            assert prove(*map(case.get, sizes), reader) == case["proof"]


@given(st.integers(1, 2**62), st.data())
def test_a_proof_reads_few_nodes_and_only_complete_ones(size, data):
    def reader(nodes):
        assert len(nodes) <= 2 * size.bit_length()
        assert all(0 < end <= size and end % (1 << level) == 0 for level, end in nodes)
        return [bytes(32)] * len(nodes)

    place = data.draw(st.integers(1, size))
    assert len(merkle.prove_inclusion(place - 1, size, reader)) <= size.bit_length()
    assert len(merkle.prove_consistency(place, size, reader)) <= size.bit_length() + 1


@pytest.mark.parametrize("prove", [merkle.prove_inclusion, merkle.prove_consistency])
@pytest.mark.parametrize("sizes", [(-1, 4), (5, 4), (0, 0)])
def test_impossible_proofs_are_refused(prove, sizes):
    with pytest.raises(ValueError):
        prove(*sizes, READER)
