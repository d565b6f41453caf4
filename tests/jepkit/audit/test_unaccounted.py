"""An edit to any stored value is a finding at the right place, or changes no answer."""

import os
import random
import shutil
import sqlite3
from contextlib import closing, suppress
from types import SimpleNamespace

import pytest

from jep.errors import JepError
from jep.ledger import Ledger, anchoring, custody, index, read
from jep.ledger.copying import copy
from jep.ledger.merkle import Edge, leaf_hash
from jep.ledger.state import State
from jep.ledger.store import SLOTS
from jep.ledger.timestamp import load_certificates
from jepkit import Recorder
from jepkit.demo.authority import throwaway_authority
from jepkit.exporting import export
from tests.support.ledgers import (
    add,
    audit,
    codes,
    events,
    head,
    ledger_keys,
    resigned,
    rewrite,
    stolen_key,
)
from tests.support.stores import sql

ROUNDS = int(os.environ.get("JEPKIT_TEST_ROUNDS", "1"))
TERMS = [
    index.actor("agent"),
    index.label("type", "jepkit.call"),
    index.label("topic", "registry"),
    index.period(None, None),
    index.hash_prefix("a"),
]
KEYS_OF_TABLES = {
    "entries": "position",
    "head": "id",
    "kept_heads": "id",
    "evidence": "place",
    "terms": "term",
}
COLUMNS = {
    "entries": ["position", "event", "hashes"],
    "head": ["id", "checkpoint"],
    "kept_heads": ["checkpoint", "token"],
    "evidence": ["place", "sealed"],
    "terms": ["term", "block", "offsets"],
}


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """`small` has one of everything but the index, and `large` goes on to fill a block."""
    folder = tmp_path_factory.mktemp("scene")
    with throwaway_authority() as tsa, pytest.MonkeyPatch.context() as patch:
        patch.setenv("JEPKIT_HOME", str(folder / "home"))
        small, large, roots = (
            folder / "small.db",
            folder / "large.db",
            load_certificates(tsa.root_pem),
        )
        with Recorder(small) as recorder:
            call = recorder.trace("agent", "pay", side_effect="mutates")(lambda cents: cents)
            for cents in range(5):
                call(cents)
                if cents == 2:
                    custody.rotate(recorder.ledger, "agent")
                    custody.rotate_ledger_key(recorder.ledger)
                    anchoring.anchor(recorder.ledger, [tsa.url], roots)
        export(small, folder / "export", evidence="restricted")
        copy(small, large)
        with Ledger(large) as ledger:
            add(ledger, index.BLOCK - 10)
    options = {"keys": ledger_keys(small), "tsa_roots": roots}
    return SimpleNamespace(small=small, large=large, export=folder / "export", options=options)


def verdict(report):
    """Less the delay of what is unanchored, which grows with the clock."""
    return {
        k: v for k, v in report.to_dict().items() if k not in ("unproven", "longest_anchor_delay")
    }


def answers(location):
    """All that a command can read of a ledger."""
    with read(location) as view:
        state = State.read(view)
        return (
            state.note,
            list(state.registry.signers()),
            list(view.entries()),
            [list(view.find(term, reverse=back)) for term in TERMS for back in (False, True)],
            list(view.find_any(TERMS[:3])),
            list(view.evidence(0, 1 << 40)),
            [kept.checkpoint for kept in view.kept_heads()],
        )


class Judge:
    def __init__(self, scene, original, read=answers):
        self._options, self._read = scene.options, read
        report = audit(original, **scene.options)
        assert report
        self._expected = verdict(report), read(original)
        self.caught = 0

    def __call__(self, target, what, position=None):
        """Errors other than `JepError` pass through: they would be tracebacks."""
        try:
            report = audit(target, **self._options)
        except JepError:
            report = None
        if report:
            assert (verdict(report), self._read(target)) == self._expected, what
            return
        self.caught += 1
        with suppress(JepError):
            self._read(target)
        if position:
            assert report is not None, what
            assert report.first_bad == position, (what, report.findings[:3])
        if report is not None and position is False:
            assert report.first_bad is None, (what, report.findings[:3])


def flipped(data, rng):
    at = rng.randrange(len(data))
    return data[:at] + bytes([data[at] ^ 1 << rng.randrange(8)]) + data[at + 1 :]


def edits(value, rng, any_type):
    if isinstance(value, int):
        yield from (value + 1000, -value - 1, 0, 2**63 - 1, -(2**63))
    else:
        yield from (flipped(value, rng), flipped(value, rng), value[:-1], value + b"\n", b"")
        yield value + "— stranger AAAAAAAA\n".encode()
    if any_type:
        yield from (7, 1.5, "text", None)
        yield value.decode(errors="replace") if isinstance(value, bytes) else str(value).encode()


@pytest.mark.parametrize("table", COLUMNS)
def test_every_kind_of_stored_value(scene, location, store, table):
    copy(scene.large if table == "terms" else scene.small, location)
    judge, rng, key = Judge(scene, location), random.Random(table), KEYS_OF_TABLES[table]
    rows = sql(location, f"SELECT {key}, {', '.join(COLUMNS[table])} FROM {table} ORDER BY 1")
    for id, *values in rng.choices(rows, k=ROUNDS * (3 if table == "entries" else 1)):
        for column, value in zip(COLUMNS[table], values, strict=True):
            change = f"UPDATE {table} SET {column} = ? WHERE {key} = ?"
            for edited in edits(value, rng, store == "sqlite"):
                try:
                    sql(location, change, [edited, id])
                except sqlite3.IntegrityError:
                    continue
                position = {"entries": id, "head": False, "kept_heads": False}.get(table)
                if (table, column) == ("evidence", "sealed"):
                    position = id // SLOTS
                if (
                    column == "checkpoint"
                    and isinstance(edited, bytes)
                    and len(edited) == len(value)
                ):
                    position = None  # a larger size may say that entries are missing
                judge(location, (table, column, id, edited), position)
                sql(location, change, [value, edited if column == key else id])
    assert judge.caught >= 4


@pytest.mark.parametrize(
    "row",
    [
        "entries SELECT 0, event, hashes FROM entries WHERE position = 3",
        "entries SELECT -9223372036854775808, event, hashes FROM entries WHERE position = 1",
        "entries SELECT 9223372036854775807, event, hashes FROM entries WHERE position = 2",
        "head SELECT 2, checkpoint FROM head",
        "kept_heads SELECT -1, checkpoint, NULL FROM head",
        "evidence SELECT place + 9, sealed FROM evidence",
        "evidence SELECT -place, sealed FROM evidence",
        "evidence SELECT 9223372036854775807, event FROM entries WHERE position = 1",
        "terms SELECT event, 0, hashes FROM entries WHERE position = 1",
        "terms SELECT event, -1, hashes FROM entries WHERE position = 1",
    ],
)
def test_an_extra_row_is_a_finding(scene, location, row):
    copy(scene.small, location)
    sql(location, f"INSERT INTO {row}")
    report = audit(location, **scene.options)
    assert report.status == "invalid"
    assert "ERR_ENTRY_MISSING" not in codes(report)
    assert report.first_bad is None or report.first_bad >= 1


FOREVER = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)"


@pytest.mark.parametrize(
    "script",
    [
        "DROP TABLE evidence",
        "ALTER TABLE entries ADD COLUMN note",
        "CREATE TABLE notes (text)",
        "CREATE INDEX quick ON entries (hashes)",
        "CREATE TRIGGER sqliteXstat1 BEFORE INSERT ON entries BEGIN SELECT RAISE(IGNORE); END",
        f"DROP TABLE head; CREATE VIEW head AS {FOREVER} SELECT i, i AS checkpoint FROM n",
    ],
)
def test_a_changed_schema_is_a_finding_and_stops_writers(scene, tmp_path, script):
    path = shutil.copy(scene.small, tmp_path)
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    assert codes(audit(path, **scene.options)) == {"ERR_LEDGER_DAMAGED"}
    with pytest.raises(JepError, match="schema"):
        Ledger(path)


def test_housekeeping_is_no_finding(scene, tmp_path):
    path = shutil.copy(scene.large, tmp_path)
    for statement in ("ANALYZE", "VACUUM", "REINDEX"):
        sql(path, statement)
    assert audit(path, **scene.options)


@pytest.mark.parametrize(("which", "count"), [("small", 100), ("large", 15)])
def test_random_bytes_of_the_file(scene, tmp_path, monkeypatch, which, count):
    monkeypatch.setenv("JEPKIT_HOME", str(scene.small.with_name("home")))
    original, rng = getattr(scene, which), random.Random(which)
    judge, data, path = Judge(scene, original), original.read_bytes(), tmp_path / "audit.db"
    kept = head(original)
    for _ in range(count * ROUNDS):
        page = rng.randrange(len(data) // 4096) * 4096
        at = page + rng.randrange(rng.choice([12, 120, 4096]))  # headers matter most
        noise = rng.randbytes(rng.choice([1, 1, 1, 4, 64]))
        cut = rng.random() < 0.03
        path.write_bytes(data[:at] if cut else data[:at] + noise + data[at + len(noise) :])
        judge(path, (at, noise, cut))
        with suppress(JepError):
            audit(path, since=kept, max_anchor_delay=3600, **scene.options)
        with suppress(JepError), Ledger(path, sync=False, create=False) as ledger:
            add(ledger)
        for part in tmp_path.iterdir():
            part.unlink()


def test_random_bytes_of_each_file_of_an_export(scene, tmp_path):
    folder, rng = shutil.copytree(scene.export, tmp_path / "export"), random.Random(1)
    judge = Judge(scene, folder, read=lambda folder: None)
    for path in sorted(filter(lambda path: path.is_file(), folder.rglob("*"))):
        data, before = path.read_bytes(), judge.caught
        for _ in range(12 * ROUNDS):
            at = rng.randrange(len(data))
            edited = data[:at] + rng.choice([rng.randbytes(1), b"", b"\n"]) + data[at + 1 :]
            path.write_bytes(edited)
            is_listed = path.name in ("events.jsonl", "leaf-hashes.txt")
            line = data.count(b"\n", 0, at) + 1 if is_listed else None
            judge(folder, (path.name, at, edited[at : at + 1]), line)
        if path.name != "export.json":  # without it, an export is read as the oldest format
            path.unlink()
            judge(folder, path.name)
        path.write_bytes(data)
        assert judge.caught > before, path.name


def spans(report):
    return [each.span for each in report.findings if each.span and each.check == "ledger"]


def forge(location, position, levels):
    """Swap in another sound event, and rewrite the lowest `levels` of the hashes above it."""
    entries, edge = events(location), Edge()
    key = stolen_key(location, "agent")
    data = entries[position - 1] = resigned(entries[position - 1], key, when=1)
    sql(location, "UPDATE entries SET event = ? WHERE position = ?", [data, position])
    stored = sql(location, "SELECT position, hashes FROM entries ORDER BY position")
    for (at, hashes), each in zip(stored, entries, strict=True):
        computed = edge.append(leaf_hash(each))
        for level in range(min(levels, len(hashes) // 32)):
            if at - (1 << level) < position <= at:
                place = slice(32 * level, 32 * level + 32)
                hashes = hashes[: place.start] + computed[place] + hashes[place.stop :]
                sql(location, "UPDATE entries SET hashes = ? WHERE position = ?", [hashes, at])


@pytest.fixture
def plain(tmp_path):
    with Ledger(tmp_path / "plain.db") as ledger:
        add(ledger, 19)
    return tmp_path / "plain.db"


def test_the_range_is_the_lowest_subtree_whose_hash_was_left_alone(plain, tmp_path):
    for position in (3, 8, 9, 14, 16, 17, 20, 21):
        for levels in range(1, 6):
            forge(path := shutil.copy(plain, tmp_path / "forged.db"), position, levels)
            width = 1 << levels
            last = -(-position // width) * width
            expected = (last - width + 1, last) if last <= 21 else (1, 21)
            report = audit(path)
            assert (spans(report), report.first_bad) == ([expected], None), (position, levels)


@pytest.mark.parametrize(("levels", "span"), [(2, (5, 8)), (9, (1, 21))])
def test_a_clumsy_edit_does_not_cover_for_a_careful_one(plain, levels, span):
    forge(plain, 5, levels)
    sql(plain, "UPDATE entries SET event = ? WHERE position = 7", [b"{}"])
    report = audit(plain)
    assert (report.first_bad, spans(report)) == (7, [span])


def test_heads_narrow_the_range_but_not_those_of_whoever_has_the_key(tmp_path):
    path, kept = tmp_path / "audit.db", []
    with throwaway_authority() as tsa, Ledger(path) as ledger:
        roots = load_certificates(tsa.root_pem)
        for _ in range(3):
            add(ledger, 4)
            anchoring.anchor(ledger, [tsa.url], roots)
            kept.append(head(path))
        key = stolen_key(path)
        forge(path, 8, 9)
        assert min(each.span for each in audit(path).findings if each.span) == (7, 10)

        entries = events(path)
        rewrite(path, entries[:12], key)
        with Ledger(path) as forger:
            anchoring.anchor(forger, [tsa.url], roots)
        rewrite(path, entries, key)
    for expect, span in ([kept[2]], (1, 14)), ([kept[0], kept[2]], (7, 14)):
        assert [each.span for each in audit(path, expect=expect, tsa_roots=roots).findings] == [
            span
        ]
