"""Records as someone covering their tracks would leave them."""

import json
import shutil
from hashlib import sha256

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import jep
from jep.ledger import Entry, Ledger, index, read
from jep.ledger.merkle import Edge, leaf_hash
from jep.ledger.state import State
from jep.ledger.store import SLOTS
from jepkit import Recorder, review
from jepkit.audit import Options, batch
from jepkit.cli import review_text, stats_text
from jepkit.exporting import export, export_selection
from jepkit.review import Filter
from jepkit.review.inclusion import Inclusion
from tests.support.chains import KEY, KEYS, NOWHERE, draft
from tests.support.reviewing import ask, ask_trace, call, codes, coding_agent, positions
from tests.support.stores import sql

QUESTIONS = [
    (review_text.log_lines, review.log),
    (review_text.tree_lines, review.tree),
    (stats_text.stats_lines, review.stats),
    (review_text.review_lines, review.review),
    (review_text.reliance_lines, review.relied_on, NOWHERE),
]


@pytest.fixture
def ledger(tmp_path):
    return coding_agent(tmp_path / "audit.db")


def entry(ledger, position):
    with read(ledger) as view:
        return view.entry(position)


def overwrite(ledger, position, data):
    sql(ledger, "UPDATE entries SET event = ? WHERE position = ?", (data, position))


def test_an_edited_event_is_neither_counted_nor_followed(ledger, tmp_path):
    export(ledger, tmp_path / "out")
    honest = entry(ledger, 11)
    overwrite(ledger, 11, forged := honest.replace(b'"failed"', b'"success"'))
    events = tmp_path / "out" / "events.jsonl"
    events.write_bytes(events.read_bytes().replace(honest, forged))
    for target in (ledger, tmp_path / "out"):
        found = ask(target, review.review)
        assert (found["status"], codes(found)) == ("invalid", {(11, "ERR_ENTRY_ALTERED")})
        assert {"position": 16, "message": "its parent at 11 is invalid"} in found["gaps"]
        calls = ask(target, review.stats)["calls"]
        assert (calls["success"], calls["failed"], calls["unfinished"]) == (5, 1, 1)
        shown = ask(target, review.show, 11, evidence="restricted")
        assert (shown["summary"]["verdict"], shown["evidence"]) == ("invalid", [])
        assert shown["event"]["what"]["status"] == "success"
        assert ask(target, review.show, 5)["status"] == "valid"


@pytest.mark.parametrize("question", [review.stats, review.tree])
def test_several_processes_find_what_one_does(tmp_path, monkeypatch, question):
    monkeypatch.setattr(batch, "BATCH_EVENTS", 4)
    events = [jep.sign(draft(str(number)), KEY).json for number in range(20)]
    events[13] = events[13].replace(b'"13"', b'"31"')
    (trace := tmp_path / "trace").write_bytes(b"\n".join(events))
    with Ledger(ledger := tmp_path / "a.db") as opened:
        opened.append([Entry(event, KEY.public) for event in events])  # which checks nothing
    overwrite(ledger, 5, events[0])
    for target, expected in {
        trace: {(14, "ERR_SIGNATURE_INVALID")},
        ledger: {(5, "ERR_ENTRY_ALTERED"), (16, "ERR_SIGNATURE_INVALID")},
    }.items():
        one, two = (ask(target, question, options=Options(keys=KEYS, jobs=n)) for n in (1, 2))
        assert one == two and codes(two) == expected


def test_a_well_signed_event_in_another_s_place_is_invalid(ledger):
    overwrite(ledger, 18, entry(ledger, 15))
    assert codes(ask(ledger, review.show, 18)) == {(18, "ERR_ENTRY_ALTERED")}


@pytest.mark.parametrize("position", [1, 8, 13, 16, 18])
@pytest.mark.parametrize("damage", [None, b"\xff", b"[]", "text"])
def test_damage_is_shown(tmp_path, position, damage):
    with Recorder(ledger := tmp_path / "a.db", sync=False) as recorder:
        for _ in range(8):
            recorder.start("a", "b").finish(status="failed")
    if damage is None:
        sql(ledger, "DELETE FROM entries WHERE position = ?", (position,))
    else:
        overwrite(ledger, position, damage)
    for lines, *question in QUESTIONS:
        found = ask(ledger, *question)
        assert list(lines(found))
        assert found["status"] == "invalid" or question == [review.review]


def test_the_index_is_only_a_hint(tmp_path):
    with Recorder(ledger := tmp_path / "a.db", sync=False) as recorder:
        for n in range(150):
            recorder.start("a", "b").finish(status="success" if n else "failed")
    everything, failed = bytes(range(256)), index.label("status", "failed")
    sql(ledger, "UPDATE terms SET offsets = ? WHERE term = ?", (everything, failed))
    found = ask(ledger, review.log, Filter(status="failed"))
    assert (positions(found["events"]), found["status"]) == ([4], "valid")
    overwrite(ledger, 4, entry(ledger, 4).replace(b"failed", b"success"))
    found = ask(ledger, review.log, Filter(status="failed"))
    assert (found["events"], codes(found)) == ([], {(4, "ERR_ENTRY_ALTERED")})


def test_trust_comes_from_outside(ledger, tmp_path, home):
    with read(ledger) as view:
        keys = jep.Keys.of(State.read(view).registry.signers())
    with Ledger(tmp_path / "other.db") as other:
        stranger = jep.Keys.of([jep.SigningKey.generate(f"{other.origin}#1").public])
    shutil.rmtree(home / "ledgers")
    found = ask(ledger, review.review)
    assert (found["status"], found["event"]["verdict"]) == ("indeterminate", "indeterminate")
    assert ask(ledger, review.review, options=Options(keys=keys))["status"] == "valid"
    assert ask(ledger, review.review, options=Options(keys=stranger))["status"] != "valid"
    pinned = [key for key in keys if key.kid != "tester#1"]
    pinned.append(jep.SigningKey.generate("tester#1").public)
    found = ask(ledger, review.log, options=Options(keys=jep.Keys.of(pinned)))
    assert codes(found) == {(18, "ERR_KEY_NOT_BOUND_TO_ACTOR")}


def test_evidence_that_is_gone_or_changed(ledger, tmp_path):
    export(ledger, tmp_path / "out", evidence="restricted")
    clear = tmp_path / "out" / "evidence.jsonl"
    clear.write_bytes(clear.read_bytes().replace(b"did not answer", b"did answer"))
    found = ask(tmp_path / "out", review.show, 11, evidence="restricted")
    assert codes(found) == {(11, "ERR_EVIDENCE_MISSING")}
    assert "did answer" not in json.dumps(found)

    sql(ledger, "DELETE FROM evidence WHERE place = ?", (10 * SLOTS,))
    sql(ledger, "UPDATE evidence SET sealed = ? WHERE place = ?", (b"other", 11 * SLOTS))
    found = ask(ledger, review.show, 11, evidence="restricted")
    assert codes(found) == {(10, "ERR_EVIDENCE_MISSING"), (11, "ERR_DIGEST_MISMATCH")}


def test_a_wrapper_or_supplied_evidence_that_lies(shared, tmp_path):
    folder = shutil.copytree(shared / "traces/agent-blackbox-0.3.0a4", tmp_path / "copy")
    trace, evidence = folder / "events.jsonl", folder / "evidence.json"
    options = Options(keys=jep.Keys.load(folder / "keys.json"), evidence=[evidence])
    for path in (trace, evidence):
        path.chmod(0o600)
    evidence.write_bytes(evidence.read_bytes().replace(b"cannot compare", b"can compare"))
    assert codes(ask(trace, review.review, options=options)) == {(4, "ERR_DIGEST_MISMATCH")}
    trace.write_bytes(trace.read_bytes().replace(b'"failed"', b'"success"', 1))
    assert codes(ask(trace, review.review, options=options)) == {(4, "ERR_WRAPPER_MISMATCH")}


def test_a_parent_that_was_signed_anew_is_not_followed(tmp_path):
    child = call("child", call("parent"), status="failed")
    found = ask_trace(tmp_path, [call("parent", note="rewritten"), child], review.review)
    assert (found["ancestors"], codes(found)) == ([], {(2, "ERR_REF_HASH_MISMATCH")})


def test_an_identity_used_twice_is_a_finding(tmp_path):
    found = ask_trace(tmp_path, [call(1), call(1, status="failed")], review.stats)
    assert codes(found) == {(2, "ERR_EVENT_ID_CONFLICT")}


def test_nobody_ends_another_s_call(tmp_path):
    with Recorder(tmp_path / "a.db") as recorder:
        span = recorder.start("a", "work")
        recorder.record("b", {"status": "success", "phase": "end"}, parent=span)
    found = ask(tmp_path / "a.db", review.log, Filter(status="unfinished"))
    assert [each["action"] for each in found["events"]] == ["work"]


def test_inclusion_of_every_leaf_of_small_trees():
    edge, stored = Edge(), {}

    def reader(nodes):
        return [stored[end][level * 32 : level * 32 + 32] for level, end in nodes]

    for size in range(1, 40):
        stored[size] = edge.append(leaf_hash(b"%d" % size))
        inclusion = Inclusion(edge, reader)
        for position in sorted(range(size + 2), key=lambda n: sha256(b"%d" % n).digest()):
            assert not inclusion.covers(position, b"%d" % (position + 1))
            assert inclusion.covers(position, b"%d" % position) == (1 <= position <= size)


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.sampled_from(["failed", "started", "end", "jepkit.model", "\x1b[2J\n", NOWHERE]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("status"), inner),
    max_leaves=3,
)
NAMES = ["type", "status", "phase", "action", "error", "cost", "model", "document", "result"]
NAMES += ["claim", "delegatee", "scope", "duration_us", "input_digest", "verification_scope"]
WHAT = st.dictionaries(st.sampled_from(NAMES), VALUES, min_size=1)
MEMBERS = st.sampled_from(["who", "id", "when", "what", "ref", "ext", "verb", "sig"])


@settings(max_examples=120, suppress_health_check=list(HealthCheck))
@given(what=WHAT, edits=st.dictionaries(MEMBERS, VALUES, max_size=2))
def test_no_content_breaks_an_answer(tmp_path, what, edits):
    unsigned = draft("x", what=what, ref=call("p").reference)
    try:
        fields = jep.sign(unsigned, KEY).fields
    except jep.Fault:
        fields = unsigned
    lines = [call("p"), json.dumps(fields | edits).encode()]
    named = [(review_text.show_lines, review.show, 2), (review_text.basis_lines, review.trace, 2)]
    for text, *question in [*QUESTIONS, *named, (review_text.review_lines, review.review, 2)]:
        found = ask_trace(tmp_path, lines, *question)
        assert [*text(found), *review_text.verdict_lines(found)]
        assert json.loads(json.dumps(found, allow_nan=False)) == found


def test_a_selection_is_read_by_its_proofs(ledger, tmp_path):
    export_selection(ledger, part := tmp_path / "part", ancestors=18, evidence="restricted")
    whole, found = ask(ledger, review.review), ask(part, review.review)
    assert (found["status"], found["path"]) == ("valid", whole["path"])
    assert "only a part" in found["notice"]
    shown = ask(part, review.show, 11, evidence="restricted")
    assert shown["evidence"][1]["value"]["type"] == "TimeoutError"
    with pytest.raises(jep.JepError, match="has no event at 13"):
        ask(part, review.show, 13)
    events = part / "events.jsonl"
    events.write_bytes(events.read_bytes().replace(b"TimeoutError", b"OtherError"))
    assert codes(ask(part, review.review)) == {(11, "ERR_ENTRY_ALTERED")}
    registry = part / "registry.jsonl"
    registry.write_bytes(registry.read_bytes().replace(b"tester#1", b"tester#2"))
    assert ask(part, review.show, 3)["summary"]["verdict"] == "invalid"
