"""Other producers' traces: their documented verdicts, and edits of them."""

import pytest

import jep
from tests.support.cli import jepkit
from tests.support.traces import found, read_trace, verify, write_trace

BLACKBOX, SDK, API = "agent-blackbox-0.3.0a4", "jep-agent-sdk-2.1.8", "jep-api-0.6.0"
OLD, RESTART = "agent-blackbox-0.2.0a0", "agent-blackbox-0.3.0a4-restart"
NOWHERE = jep.digest(b"")
API_FAULTS = [(3, "KEY_NOT_BOUND_TO_ACTOR"), (6, "UNKNOWN_CRITICAL_EXTENSION")]


def every(count, code):
    return [(line, code) for line in range(1, count + 1)]


@pytest.mark.parametrize(
    ("folder", "files", "rules", "expected"),
    [
        (BLACKBOX, "events", {}, []),
        (RESTART, "events", {}, []),
        (OLD, "events", {}, every(8, "INVALID_FIELD_TYPE")),
        (OLD, "events", {"core": "0.6"}, []),
        (OLD, "events", {"core": "0.6", "canonical": "sorted-json"}, []),
        (SDK, "events", {}, []),
        (SDK, "events delegatee", {}, []),
        (SDK, "delegatee events", {}, []),
        (SDK, "delegatee", {}, [(1, "REF_UNRESOLVED")]),
        (SDK, "delegatee", {"partial": True}, []),
        (API, "events", {}, every(6, "INVALID_FIELD_TYPE")),
        (API, "events", {"core": "0.6"}, API_FAULTS),
        (API, "responses", {"core": "0.6"}, API_FAULTS),
        (API, "events", {"core": "0.6", "any_actor": True}, API_FAULTS[1:]),
        ("jep-runtime-0.3.1", "events", {}, every(5, "SIGNATURE_MISSING")),
    ],
)
def test_documented_verdict(shared, folder, files, rules, expected):
    folder = shared / "traces" / folder
    paths = (folder / f"{name}.jsonl" for name in files.split())
    assert found(verify(*paths, keys=folder, **rules)) == expected


def test_a_lost_key_fails_only_its_lines(shared):
    folder = shared / "traces" / RESTART
    report = verify(folder / "events.jsonl", keys=jep.Keys.load(folder / "keys.json"))
    assert found(report) == every(2, "SIGNATURE_INVALID")


def test_an_old_event_names_the_option_and_an_unknown_key_is_indeterminate(shared):
    traces = shared / "traces"
    assert "--core 0.6" in jepkit("verify", traces / OLD / "events.jsonl", status=1).out
    assert "--keys" in jepkit("verify", traces / SDK / "events.jsonl", status=3).out


@pytest.mark.parametrize(
    ("folder", "lines", "rules"),
    [
        (BLACKBOX, 8, []),
        (RESTART, 4, []),
        (OLD, 8, ["--core", "0.6", "--canonical", "sorted-json"]),
        (SDK, 12, []),
        (API, 5, ["--core", "0.6", "--any-actor"]),
    ],
)
def test_appended_exported_and_verified_by_a_stranger(shared, tmp_path, folder, lines, rules):
    folder, ledger, export = shared / "traces" / folder, tmp_path / "l.db", tmp_path / "export"
    paths = sorted(set(folder.glob("*.jsonl")) - {folder / "responses.jsonl"})
    records = [record for path in paths for record in read_trace(path)][:lines]
    trace = write_trace(tmp_path / "trace.jsonl", *records)
    keys = [part for path in folder.glob("keys*.json") for part in ("--keys", path)]
    assert jepkit("append", ledger, trace, *keys, *rules, "--json").json["added"] == lines
    jepkit("export", ledger, export)
    (tmp_path / "trusted.json").write_text(jepkit("keys", ledger).out)
    keys += ["--keys", tmp_path / "trusted.json"]
    evidence = [part for path in folder.glob("evidence.json") for part in ("--evidence", path)]
    jepkit("verify", export, *keys, *evidence, home=tmp_path / "stranger")
    exported = read_trace(export / "events.jsonl")
    assert exported[-lines:] == [record.get("event", record) for record in records]


def edited(shared, tmp_path, name, edit, **rules):
    folder = shared / "traces" / name
    records = read_trace(folder / "events.jsonl")
    edit(records)
    return verify(write_trace(tmp_path / "edited.jsonl", *records), keys=folder, **rules)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("status", "success"),
        ("agent_name", "Somebody"),
        ("finished_at", 1),
        ("event_hash", NOWHERE),
        ("parent_event_hash", None),
        ("input_digest", NOWHERE),
        ("output_digest", NOWHERE),
        ("error_digest", None),
        ("validation", {"event_hash": NOWHERE}),
    ],
)
def test_a_failure_dressed_up_in_its_wrapper(shared, tmp_path, name, value):
    report = edited(shared, tmp_path, BLACKBOX, lambda records: records[3].update({name: value}))
    assert found(report) == [(4, "WRAPPER_MISMATCH")]


def test_a_failure_edited_throughout_breaks_its_signature_and_its_child(shared, tmp_path):
    def edit(records):
        records[3]["status"] = records[3]["event"]["what"]["status"] = "success"
        records[3]["event_hash"] = jep.digest(jep.canonicalize(records[3]["event"]))

    report = edited(shared, tmp_path, BLACKBOX, edit)
    assert found(report) == [(4, "SIGNATURE_INVALID"), (5, "REF_HASH_MISMATCH")]
    assert report.first_bad == 4
    assert not report.proven


@pytest.mark.parametrize("line", range(1, 10))
def test_no_line_but_the_last_leaves_a_chain_unnoticed(shared, tmp_path, line):
    report = edited(shared, tmp_path, SDK, lambda records: records.pop(line - 1))
    assert (report.status, found(report)[0]) == ("indeterminate", (line, "REF_UNRESOLVED"))

    def swap(records):
        records.insert(line, records.pop(line - 1))

    assert (line, "ORDER_BROKEN") in found(edited(shared, tmp_path, SDK, swap, partial=True))


def test_a_cut_tail_passes_but_completeness_is_not_claimed(shared, tmp_path):
    report = edited(shared, tmp_path, SDK, list.pop)
    assert report
    assert any("complete" in line for line in report.unproven)
