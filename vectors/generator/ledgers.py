"""Exports of a ledger, with its heads, keys, anchors and witnesses."""

from hashlib import sha256

from generator import authority
from generator.exports import (
    ENTRIES,
    LEDGER,
    OPENING,
    ORIGIN,
    TRUSTED,
    cosignature,
    database,
    export,
    head,
    statement,
    vkey,
)
from generator.signing import ALICE, NOWHERE, WHEN, Key, event, key_file, lines
from generator.suite import VALID, indeterminate, invalid

FORK = [*ENTRIES[:2], event("e1", what={"claim": "rewritten"}), *ENTRIES[3:]]

# A sound SQLite header for pages of 512 bytes, over a first page that is no b-tree.
DAMAGED = b"SQLite format 3\0\2\0\1\1\0@  ".ljust(100, b"\0").ljust(512, b"x")


def add_to(suite):
    suite.share("ledger/trusted.json", TRUSTED)
    suite.share("ledger/tsa-root.pem", authority.ROOT)

    def add(name, expected, target, keys=TRUSTED, expect=None, tsa_root=None, **values):
        files = {"keys.json": keys, "expect.checkpoint": expect, "tsa_root.pem": tsa_root}
        suite.add(f"ledger/{name}", "verify", expected, {"target": target} | files, values)

    for part in _entries, _heads, _keys, _anchors, _witnesses:
        part(add)
    _timestamps(suite)


def _entries(add):
    add("honest", VALID, export())
    edited = export(changes={"events.jsonl": lines(*FORK)})
    add("edited", invalid("ERR_ENTRY_ALTERED", "ERR_CHECKPOINT_INVALID", first_bad=3), edited)
    cut = export(changes={"events.jsonl": lines(*ENTRIES[:-1])})
    add("tail-cut", invalid("ERR_ENTRY_MISSING", "ERR_CHECKPOINT_INVALID", first_bad=5), cut)
    extended = export(changes={"checkpoint": head(ENTRIES[:-1])})
    add("tail-added", invalid("ERR_ENTRY_UNSEALED", first_bad=5), extended)
    add("key-file-edited", invalid("ERR_EXPORT_KEYS"), export(changes={"keys.json": TRUSTED}))
    add("damaged-database", invalid("ERR_LEDGER_DAMAGED"), DAMAGED)
    add("database", VALID, database())
    add("index-edited", invalid("ERR_INDEX_ALTERED"), database([(b"a:nobody", 0, b"\0")]))
    unused = VALID | {"warnings": ["WARN_OPTION_UNUSED"]}
    add("rules-are-the-recorded-ones", unused, export(), rules={"core": "0.6"})
    item = {"name": "input", "digest": NOWHERE, "seal": "0" * 32}
    sealed = {"x-jepkit.evidence.v1": {"classification": "public", "items": [item]}}
    promise = {"export.json": {"format": 1, "evidence": "public"}}
    stripped = export([*OPENING, event(aud=ORIGIN, ext=sealed)], promise)
    add("evidence-removed", invalid("ERR_EVIDENCE_MISSING", first_bad=3), stripped)


def _heads(add):
    earlier = head(ENTRIES[:3])
    add("grown", VALID, export(), expect=earlier)
    add(
        "grown-exact", invalid("ERR_LEDGER_GREW", first_bad=4), export(), expect=earlier, exact=True
    )
    add("forked", invalid("ERR_HEAD_MISMATCH"), export(), expect=head(FORK))
    longer = head([*ENTRIES, event("e4")])
    add("rolled-back", invalid("ERR_HEAD_MISMATCH", first_bad=6), export(), expect=longer)
    add("head-signed-by-an-actor", invalid("ERR_CHECKPOINT_INVALID"), export(key=ALICE))


def _keys(add):
    successor, impostor = Key(f"{ORIGIN}#2"), Key(LEDGER.kid, "impostor")
    add("no-trusted-key", indeterminate("ERR_KEY_UNRESOLVED"), export(), key_file(ALICE))
    add("other-ledger-key", invalid("ERR_LEDGER_KEY_MISMATCH"), export(), key_file(impostor))
    handed_over = [*ENTRIES, statement("s3", "ledger-key", key=successor.jwk)]
    add("ledger-key-rotated", VALID, export(handed_over, key=successor))
    both = key_file(LEDGER, successor)
    add("older-than-your-key", indeterminate("ERR_LEDGER_KEY_SUPERSEDED"), export(), both)
    revoked = [*ENTRIES, statement("s3", "key-revocation", key=ALICE.jwk), event("late", when=1)]
    add("backdated-after-revocation", invalid("ERR_KEY_REVOKED", first_bad=7), export(revoked))
    reopened = [*OPENING, statement("s3", "ledger", format=1, key=LEDGER.jwk)]
    add("second-genesis", invalid("ERR_LEDGER_STATEMENT", first_bad=3), export(reopened))


def _anchored(entries):
    token = authority.stamp(head(entries), WHEN + 600)
    return export(changes={"anchors/1.checkpoint": head(entries), "anchors/1.tsr": token})


def _anchors(add):
    root, anchored = {"tsa_root": authority.ROOT}, _anchored(ENTRIES)
    add("anchored", VALID, anchored, max_anchor_delay=600, **root)
    add("anchored-late", invalid("ERR_ANCHOR_DELAY"), anchored, max_anchor_delay=599, **root)
    add("unknown-authority", indeterminate("ERR_TIMESTAMP_UNTRUSTED"), anchored)
    add("anchor-of-a-fork", invalid("ERR_KEPT_HEAD_MISMATCH"), _anchored(FORK), **root)


def _witnesses(add):
    witness, absent = Key("witness.example"), Key("absent.example")

    def witnessed(entries):
        note = head(ENTRIES) + cosignature(entries, witness, WHEN)
        return export(changes={"witnessed/1.checkpoint": note})

    one, two = [vkey(witness)], [vkey(witness), vkey(absent)]
    add("witnessed", VALID, witnessed(ENTRIES), witnesses=two, quorum=1)
    add("too-few-witnesses", invalid("ERR_WITNESS_QUORUM"), witnessed(ENTRIES), witnesses=two)
    earlier = head(ENTRIES[:3]) + cosignature(ENTRIES[:3], witness, WHEN)
    behind = export(changes={"witnessed/1.checkpoint": earlier})
    add("tail-unwitnessed", VALID | {"warnings": ["WARN_UNWITNESSED"]}, behind, witnesses=one)
    misplaced = invalid("ERR_COSIGNATURE_INVALID", "ERR_WITNESS_QUORUM")
    add("cosignature-of-a-fork", misplaced, witnessed(FORK), witnesses=one)


def _timestamps(suite):
    token = authority.stamp(b"stamped", WHEN)
    for name, expected, reply, data in [
        ("granted", VALID, token, b"stamped"),
        ("other-digest", invalid("ERR_TIMESTAMP_INVALID"), token, b"other"),
        ("rejected", invalid("ERR_TIMESTAMP_REJECTED"), authority.REJECTION, b"stamped"),
    ]:
        files = {"token.tsr": reply, "tsa_root.pem": authority.ROOT}
        values = {"digest": sha256(data).hexdigest()}
        suite.add(f"timestamp/{name}", "timestamp", expected, files, values)
