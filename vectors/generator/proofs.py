"""That a ledger holds one event: a C2SP tlog-proof, and a COSE receipt (RFC 9942)."""

from base64 import b64encode

import cbor2

from generator.exports import ENTRIES, LEDGER, TRUSTED, audit_path, head, root
from generator.signing import ALICE, key_file, lines
from generator.suite import VALID, invalid

INDEX = 2
PATH = audit_path(INDEX, ENTRIES)


def _proof(index):
    opening = b"c2sp.org/tlog-proof@v1", b"index %d" % index
    return lines(*opening, *map(b64encode, PATH), b"") + head(ENTRIES)


def _receipt(tree=1):
    protected = cbor2.dumps({1: -8, 4: LEDGER.kid.encode(), 395: tree})
    proofs = {396: {-1: [cbor2.dumps([len(ENTRIES), INDEX, PATH])]}}
    signature = LEDGER.signature(cbor2.dumps(["Signature1", protected, b"", root(ENTRIES)]))
    return cbor2.dumps(cbor2.CBORTag(18, [protected, proofs, None, signature]))


def add_to(suite):
    for name, expected, target, position in [
        ("inclusion", VALID, {"target.tlog-proof": _proof(INDEX)}, INDEX),
        ("other-event", invalid("ERR_PROOF_INVALID"), {"target.tlog-proof": _proof(INDEX)}, 3),
        ("other-index", invalid("ERR_PROOF_INVALID"), {"target.tlog-proof": _proof(3)}, INDEX),
        ("receipt", VALID, {"target.cose": _receipt()}, INDEX),
        ("receipt-other-event", invalid("ERR_SIGNATURE_INVALID"), {"target.cose": _receipt()}, 3),
        ("receipt-other-tree", invalid("ERR_RECEIPT_INVALID"), {"target.cose": _receipt(2)}, INDEX),
    ]:
        files = {"event.json": ENTRIES[position], "keys.json": TRUSTED | key_file(ALICE)}
        suite.add(f"proof/{name}", "verify", expected, target | files)
