"""A ledger and its export, built from spec_notes/ledger.md, RFC 6962 and the C2SP formats."""

import sqlite3
from base64 import b64encode
from contextlib import closing
from hashlib import sha256

from generator.signing import ALICE, Key, canonical, event, key_file, lines, seed
from generator.suite import Folder

ORIGIN = "jepkit/" + seed("origin").hex()[:32]
LEDGER = Key(f"{ORIGIN}#1")
TRUSTED = key_file(LEDGER)


def statement(id, type, by=LEDGER, **members):
    what = {"type": f"jepkit.{type}", "topic": "registry", **members}
    return event(id, key=by, who=ORIGIN, what=what)


OPENING = [
    statement("s1", "ledger", format=1, key=LEDGER.jwk),
    statement("s2", "key", key=ALICE.jwk),
]
ENTRIES = [*OPENING, event("e1"), event("e2"), event("e3")]


def root(entries):
    if len(entries) == 1:
        return sha256(b"\0" + canonical(entries[0])).digest()
    split = 1 << (len(entries) - 1).bit_length() - 1
    return sha256(b"\1" + root(entries[:split]) + root(entries[split:])).digest()


def audit_path(index, entries):
    if len(entries) == 1:
        return []
    split = 1 << (len(entries) - 1).bit_length() - 1
    left, right = entries[:split], entries[split:]
    if index < split:
        return [*audit_path(index, left), root(right)]
    return [*audit_path(index - split, right), root(left)]


def key_id(name, kind, key):
    return sha256(name.encode() + b"\n" + kind + key.raw).digest()[:4]


def _line(name, blob):
    return f"— {name} ".encode() + b64encode(blob) + b"\n"


def _text(entries):
    return b"%b\n%d\n%b\n" % (ORIGIN.encode(), len(entries), b64encode(root(entries)))


def head(entries, key=LEDGER):
    text = _text(entries)
    return text + b"\n" + _line(ORIGIN, key_id(ORIGIN, b"\1", key) + key.signature(text))


def cosignature(entries, witness, when):
    signature = witness.signature(b"cosignature/v1\ntime %d\n%b" % (when, _text(entries)))
    return _line(witness.kid, key_id(witness.kid, b"\4", witness) + when.to_bytes(8) + signature)


def vkey(witness):
    id = key_id(witness.kid, b"\4", witness).hex()
    return "+".join([witness.kid, id, b64encode(b"\4" + witness.raw).decode()])


def export(entries=ENTRIES, changes=None, key=LEDGER):
    """An honest export of `entries`, but for the files in `changes`."""
    jwks = (entry["what"]["key"] for entry in entries if "key" in entry["what"])
    files = {
        "export.json": {"format": 1},
        "events.jsonl": lines(*entries),
        "leaf-hashes.txt": lines(*(root([entry]).hex().encode() for entry in entries)),
        "checkpoint": head(entries, key),
        "keys.json": {jwk["kid"]: jwk for jwk in jwks},
    }
    return Folder(files | (changes or {}))


_SCHEMA = """
PRAGMA page_size=1024; PRAGMA application_id=1246056524; PRAGMA user_version=1;
CREATE TABLE entries (position INTEGER PRIMARY KEY, event BLOB NOT NULL, hashes BLOB NOT NULL);
CREATE TABLE head (id INTEGER PRIMARY KEY, checkpoint BLOB NOT NULL);
CREATE TABLE kept_heads (id INTEGER PRIMARY KEY, checkpoint BLOB NOT NULL, token BLOB);
CREATE TABLE evidence (place INTEGER PRIMARY KEY, sealed BLOB NOT NULL);
CREATE TABLE terms (term BLOB NOT NULL, block BIGINT NOT NULL, offsets BLOB NOT NULL, \
PRIMARY KEY (term, block)) WITHOUT ROWID;
"""


def database(terms=()):
    """`ENTRIES` as a SQLite ledger. They fill no block, so an honest index has no `terms`."""
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as db:
        db.executescript(_SCHEMA)
        for end, entry in enumerate(ENTRIES, 1):
            widths = (1 << level for level in range((end & -end).bit_length()))
            hashes = b"".join(root(ENTRIES[end - width : end]) for width in widths)
            db.execute("INSERT INTO entries VALUES (?, ?, ?)", (end, canonical(entry), hashes))
        db.execute("INSERT INTO head VALUES (1, ?)", [head(ENTRIES)])
        db.executemany("INSERT INTO terms VALUES (?, ?, ?)", terms)
        return db.serialize()
