"""Every cell of the table in docs/threat-model.md, on both stores and on exports."""

import shutil
import threading
import time
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest

import jep
from jep.database import DamagedError
from jep.errors import Fault
from jep.ledger import Ledger, anchoring, index, statements
from jep.ledger.copying import copy
from jep.ledger.cosignature import witness_key
from jep.ledger.store import SLOTS
from jep.ledger.timestamp import load_certificates
from jep.ledger.witness import client
from jep.ledger.witness.server import Server
from jep.ledger.witness.state import Witness
from jepkit import Recorder
from jepkit.demo import authority
from jepkit.exporting import export
from tests.support.ledgers import (
    add,
    audit,
    events,
    head,
    ledger_keys,
    resigned,
    rewrite,
    stolen_key,
)
from tests.support.stores import sql

HOUR = 3600
EARLIER, EDITED, SIZE = 6, 9, 12


def read_table():
    page = (Path(__file__).parents[3] / "docs/threat-model.md").read_text()
    lines = page.split("## The tamper table")[1].split("\n## ")[0].splitlines()
    header, _, *rows = [
        [cell.strip() for cell in line.strip("|").split("|")] for line in lines if line[:1] == "|"
    ]
    return {row[0]: dict(zip(header[1:], row[1:], strict=True)) for row in rows}


TABLE = read_table()


@contextmanager
def hours_ago(hours):
    class Earlier(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) - timedelta(hours=hours)

    clock = time.time
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time, "time", lambda: clock() - hours * HOUR)
        patch.setattr(authority, "datetime", Earlier)
        yield


def stamp(scene, location):
    with Ledger(location) as ledger:
        assert anchoring.anchor(ledger, [scene.tsa], scene.roots).timestamps


def cosign(scene, location, folder):
    log = [jep.PublicKey(head(location).origin, key.raw) for key in scene.keys]
    with Witness(folder, log) as witness, Server(witness) as server, Ledger(location) as ledger:
        threading.Thread(target=server.serve_forever, args=(0.005,)).start()
        try:
            client.cosign(ledger, server.url, witness_key(witness.vkey))
        finally:
            server.shutdown()
        return witness.vkey


def record(location, count):
    with Recorder(location) as recorder:
        look_up = recorder.trace("agent", "look_up", side_effect="read_only")(lambda order: order)
        for order in range(count):
            look_up(order)


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scene")
    with authority.throwaway_authority() as tsa, pytest.MonkeyPatch.context() as patch:
        patch.setenv("JEPKIT_HOME", str(folder / "home"))
        scene = SimpleNamespace(folder=folder, tsa=tsa.url, roots=load_certificates(tsa.root_pem))
        path = scene.ledger = folder / "audit.db"
        for hours, count, kept_as in (6, EARLIER - 2, "older.db"), (5, SIZE - EARLIER, None):
            with hours_ago(hours):
                record(path, count)
                scene.keys = ledger_keys(path)
                stamp(scene, path)
                scene.witness = cosign(scene, path, folder / "witness")
            if kept_as:
                copy(path, folder / kept_as)
        scene.head = head(path)
        assert scene.head.size == SIZE
        export(path, folder / "export")
        record(folder / "other.db", SIZE)
        yield scene


def put(location, position, data):
    sql(location, "UPDATE entries SET event = ? WHERE position = ?", [data, position])


def replace_row(location, position, source, at):
    [row] = sql(source, "SELECT event, hashes FROM entries WHERE position = ?", [at])
    sql(location, "UPDATE entries SET event = ?, hashes = ? WHERE position = ?", [*row, position])


def edit(scene, location):
    put(location, EDITED, events(location)[EDITED - 1].replace(b"look_up", b"look_in"))


def add_field(scene, location):
    fields = jep.parse(events(location)[EDITED - 1])
    put(location, EDITED, jep.canonicalize(fields | {"what": fields["what"] | {"ok": True}}))


def reorder(scene, location):
    replace_row(location, EDITED, scene.ledger, EDITED + 2)
    replace_row(location, EDITED + 2, scene.ledger, EDITED)


def rebuild_without_one(scene, location):
    rewrite(location, [data for at, data in enumerate(events(location), 1) if at != EDITED])


def swap_evidence(scene, location):
    query = "UPDATE evidence SET sealed = (SELECT sealed FROM evidence WHERE place = ?)"
    sql(location, f"{query} WHERE place = ?", [(EDITED + 1) * SLOTS, EDITED * SLOTS])


def edit_index(scene, location):
    with Ledger(location) as ledger:
        add(ledger, index.BLOCK)
    sql(location, "DELETE FROM terms WHERE term = ?", [index.label("type", "jepkit.call")])


def append(scene, location):
    with Ledger(location) as ledger:
        add(ledger)


def resign(scene, location):
    origin = scene.head.origin
    own, actor = jep.SigningKey.generate(f"{origin}#1"), jep.SigningKey.generate("agent#1")
    genesis, registration, *calls = events(location)
    opening = [
        resigned(genesis, own, what=statements.genesis(own.public)),
        resigned(registration, own, what=statements.registration(actor.public)),
    ]
    rewrite(location, [*opening, *(resigned(data, actor) for data in calls)], own)
    with pytest.MonkeyPatch.context() as patch:  # sound in itself, under the forger's key
        patch.setenv("JEPKIT_HOME", str(scene.folder / "nobody"))
        assert audit(location, keys=jep.Keys.of([own.public]))


def rewrite_with_key(scene, location, **changes):
    entries, key = events(location), stolen_key(location, "agent")
    what = jep.parse(entries[EDITED - 1])["what"] | {"action": "look_in"}
    entries[EDITED - 1] = resigned(entries[EDITED - 1], key, what=what)
    entries[EARLIER:] = [resigned(data, key, **changes) for data in entries[EARLIER:]]
    rewrite(location, entries, stolen_key(location))


def move_times(scene, location):
    rewrite_with_key(scene, location, when=int(time.time()))


def drop_tail(scene, location):
    rewrite(location, events(location)[:EARLIER], stolen_key(location))
    sql(location, "DELETE FROM evidence WHERE place >= ?", [(EARLIER + 1) * SLOTS])


def run(statement):
    return lambda scene, location: sql(location, statement)


def row_from(source, at):
    return lambda scene, location: replace_row(location, EDITED, scene.folder / source, at)


CHANGES = {
    "Edit an event": [edit],
    "Add a field": [add_field],
    "Delete an event": [run(f"DELETE FROM entries WHERE position = {EDITED}")],
    "Reorder events": [reorder],
    "Duplicate an event": [
        run(f"INSERT INTO entries SELECT {SIZE + 1}, event, hashes FROM entries WHERE position = 9")
    ],
    "Splice from another ledger": [row_from("other.db", EDITED)],
    "Empty the ledger": [run(f"DELETE FROM {table}") for table in ("entries", "evidence", "head")],
    "Truncate": [run(f"DELETE FROM entries WHERE position >= {EDITED}")],
    "Delete an event and rebuild the hashes": [rebuild_without_one],
    "Swap evidence": [swap_evidence],
    "Delete evidence": [run(f"DELETE FROM evidence WHERE place = {EDITED * SLOTS}")],
    "Edit the index": [edit_index],
    "Let an honest writer append after an edit": [edit, append],
    "Re-sign with new keys": [resign],
    "Strip anchors": [run("DELETE FROM kept_heads WHERE token IS NOT NULL")],
    "Strip cosignatures": [run("DELETE FROM kept_heads WHERE token IS NULL")],
    "Rewrite with the key": [rewrite_with_key],
    "Rewrite and re-stamp": [rewrite_with_key, stamp],
    "Rewrite, move the times forward and re-stamp": [move_times, stamp],
    "Drop the tail with the key": [drop_tail],
    "Roll back to an older copy": [],
    "Show two auditors two histories": [lambda _, location: record(location, 6), stamp],
    "Append with a stolen key": [append, stamp],
}
FROM_THE_OLDER_COPY = ("Roll back to an older copy", "Show two auditors two histories")
LINES_OF_EVIDENCE = {
    "Swap evidence": lambda lines: [lines[1], *lines[1:]],
    "Delete evidence": lambda lines: lines[1:],
}


def exported(scene, location, folder):
    """jepkit refuses to export what is damaged, so then the same damage is done to the files."""
    try:
        export(location, folder)
    except DamagedError:
        shutil.copytree(scene.folder / "export", folder)
        rows = sql(location, "SELECT event, hashes FROM entries ORDER BY position")
        (folder / "events.jsonl").write_bytes(b"".join(data + b"\n" for data, _ in rows))
        (folder / "leaf-hashes.txt").write_text("".join(f"{h[:32].hex()}\n" for _, h in rows))
        notes = sql(location, "SELECT checkpoint FROM head")
        (folder / "checkpoint").write_bytes(b"".join(note for (note,) in notes))
    return folder


def cells(scene, location, target, tmp_path):
    def outcome(**options):
        status = audit(target, keys=scene.keys, tsa_roots=scene.roots, **options).status
        return {"invalid": "caught", "valid": "no"}[status]

    found = {
        "File alone": outcome(),
        "Anchors": outcome(max_anchor_delay=HOUR),
        "Kept head": outcome(expect=[scene.head]),
        "Witness": outcome(witnesses=[scene.witness]),
    }
    if found["Kept head"] == "no" and outcome(expect=[scene.head], exact=True) == "caught":
        found["Kept head"] = "with `--exact`"
    if found["Witness"] == "no":
        try:
            cosign(scene, location, shutil.copytree(scene.folder / "witness", tmp_path / "witness"))
        except Fault:
            found["Witness"] = "at the next cosigning"
    return found


@pytest.fixture(autouse=True)
def operators_home(scene, home, monkeypatch):
    monkeypatch.setenv("JEPKIT_HOME", str(scene.folder / "home"))


def change(scene, location, name):
    copy(scene.folder / "older.db" if name in FROM_THE_OLDER_COPY else scene.ledger, location)
    for step in CHANGES[name]:
        step(scene, location)


def test_the_table_lists_these_changes_and_catches_each_somewhere():
    assert list(TABLE) == list(CHANGES)
    assert all(set(row.values()) != {"no"} for row in TABLE.values())


def test_no_column_raises_a_false_alarm(scene, location, tmp_path):
    copy(scene.ledger, location)
    assert set(cells(scene, location, location, tmp_path).values()) == {"no"}


@pytest.mark.parametrize("name", TABLE)
def test_a_changed_ledger(scene, location, tmp_path, name):
    change(scene, location, name)
    assert cells(scene, location, location, tmp_path) == TABLE[name]


@pytest.mark.parametrize("name", [name for name in TABLE if name != "Edit the index"])
def test_a_changed_export(scene, tmp_path, name):
    location, folder = tmp_path / "audit.db", tmp_path / "export"
    if name in LINES_OF_EVIDENCE:
        copy(scene.ledger, location)
        export(location, folder, evidence="restricted")
        assert audit(folder, keys=scene.keys, tsa_roots=scene.roots)
        lines = (folder / "evidence.jsonl").read_bytes().splitlines(keepends=True)
        (folder / "evidence.jsonl").write_bytes(b"".join(LINES_OF_EVIDENCE[name](lines)))
    else:
        change(scene, location, name)
        exported(scene, location, folder)
    assert cells(scene, location, folder, tmp_path) == TABLE[name]
