"""What a report on a trace says, and what it must not."""

import json
import os

import pytest

import hjs
import jep
from jep.errors import JepError
from jep.keys import did_key
from jepkit.audit import batch
from tests.support import core
from tests.support.chains import KEYS, NOWHERE, signed
from tests.support.cli import jepkit
from tests.support.traces import found, verify, write_trace

D = signed("d", "D")
T = signed("t", "T", ref=D.reference)
USE = signed("use", ref=D.reference)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "trace.jsonl"


def passed(report):
    return {check for check, outcome in report.checks.items() if outcome == "pass"}


def test_use_after_termination_is_apart_from_core_validity(tmp_path, path):
    report = verify(write_trace(path, D, T, USE))
    assert found(report) == [(3, "TERMINATED_REFERENCE_REUSED")]
    assert (report.to_dict()["core_status"], report.checks["chain_integrity"]) == ("valid", "fail")
    assert verify(write_trace(path, D, USE, T))
    assert verify(write_trace(path, D, T), write_trace(tmp_path / "other", USE))


@pytest.mark.parametrize("verb", "VT")
def test_an_absent_target_is_indeterminate_unless_partial(path, verb):
    write_trace(path, signed("x", verb, ref=NOWHERE))
    report = verify(path).to_dict()
    assert (report["status"], report["core_status"]) == ("indeterminate", "valid")
    partial = verify(path, partial=True)
    assert partial
    assert not passed(partial) & {"chain_integrity", "reference_integrity"}


def test_no_check_passes_on_what_was_not_read_or_authenticated(path):
    assert not passed(verify(write_trace(path, b"garbage")))
    unknown = verify(write_trace(path, D, USE), keys=jep.Keys())
    assert (passed(unknown), unknown.proven) == ({"syntax", "extension_processing"}, [])
    assert {"chain_integrity", "reference_integrity", "actor_binding"} <= passed(verify(path))


def test_a_key_that_names_no_owner_leaves_that_check_not_run(path):
    key = jep.SigningKey.generate("nobody's")
    report = verify(write_trace(path, signed("1", key=key)), keys=jep.Keys.of([key.public]))
    assert (report.status, report.checks["actor_binding"]) == ("valid", "not_checked")
    assert not any("belongs" in line for line in report.proven)


def test_did_key_needs_no_key_file_but_cannot_slip_past_one(tmp_path, path):
    seed = os.urandom(32)
    who = did_key(jep.SigningKey(seed, "-").public.raw)
    key = jep.SigningKey(seed, f"{who}#{who.removeprefix('did:key:')}")
    write_trace(path, signed("1", key=key, who=who))
    (keys := tmp_path / "keys.json").write_text(json.dumps(KEYS.to_dict()))
    assert "anyone can make such an actor" in jepkit("verify", path).out
    assert "--did-key" in jepkit("verify", path, "--keys", keys, status=3).out
    for nobody in "{}", '{"keys": []}':
        (empty := tmp_path / "empty.json").write_text(nobody)
        for command in "verify", "log", "stats":
            jepkit(command, path, "--keys", empty, status=3)
        assert verify(path, keys=jep.Keys(json.loads(nobody))).status == "indeterminate"
    jepkit("append", tmp_path / "l.db", path, "--keys", keys, "--did-key")
    assert verify(tmp_path / "l.db")
    impostor = signed("1", key=jep.SigningKey.generate(key.kid), who=who)
    assert found(verify(write_trace(path, impostor), keys=jep.Keys())) == [(1, "SIGNATURE_INVALID")]


def test_faults_that_other_implementations_shipped(tmp_path, path):
    whats = [
        {"\U0001f600": 1, "\ufb33": 2},
        {"n": [1e-7, 0.00001, 1e21, 1.0, 1e20, 5e-324]},
        {"text": "a\u2028b\u2029c\x85"},
    ]
    good = [core.signed_elsewhere(core.unsigned(id=f"{n}", what=w)) for n, w in enumerate(whats)]
    plain = core.signed_elsewhere(core.unsigned(what={"n": 2.0**53, "s": "\ufffd", "o": {"a": 1}}))
    wire, sig = core.wire(plain), plain["sig"]
    identity = b"\1" + bytes(31)
    header = core.b64(b'{"alg":"Ed25519","kid":"a#small"}')
    bad = [
        (wire.replace(b"992.0", b"993"), "ERR_INVALID_JSON"),
        (wire.replace(b"\\ufffd", b"\\ud800"), "ERR_INVALID_JSON"),
        (wire.replace(b'{"a": 1}', b'{"a": 2, "a": 1}'), "ERR_DUPLICATE_MEMBER"),
        (wire.replace(b'{"a": 1}', b'{"\\u0061": 2, "a": 1}'), "ERR_DUPLICATE_MEMBER"),
        (wire.replace(b'{"a": 1}', b'{"a": 1, "b": 2}'), "ERR_SIGNATURE_INVALID"),
        (plain | {"sig": sig[:-1] + chr(ord(sig[-1]) + 1)}, "ERR_SIGNATURE_CONTAINER_INVALID"),
        (plain | {"sig": f"{header}..{core.b64(identity + bytes(32))}"}, "ERR_SIGNATURE_INVALID"),
    ]
    small = {"kty": "OKP", "crv": "Ed25519", "x": core.b64(identity)}
    (keys := tmp_path / "keys.json").write_text(json.dumps(core.JWKS | {"a#small": small}))
    canonical = [core.reference.canonicalize(event) for event in good]
    write_trace(path, *canonical, *good, *(line for line, _ in bad))
    as_array = b"[" + path.read_bytes().rstrip().replace(b"\n", b",\n") + b"]"
    for data in path.read_bytes(), as_array:
        report = jepkit("verify", "-", "--keys", keys, "--json", input=data, status=1).json
        codes = [(each["position"], each["code"]) for each in report["findings"]]
        expected = [(line, code) for line, (_, code) in enumerate(bad, 7)]
        assert [each for each in codes if each[1] != "ERR_EVENT_ID_CONFLICT"] == expected


def test_the_report_is_the_same_however_the_work_is_split(tmp_path, path, monkeypatch):
    events = [signed("0")]
    for number in range(1, 40):
        last = events[-1]
        order = {"previous": last.reference["value"], "artifact_hash": last.hash}
        events.append(signed(f"{number}", ext={"jep-agent.chain": order}))
    events[8], events[9] = events[9], events[8]
    events[20:20] = [b"", b"torn", events[3]]
    files = write_trace(path, *events), write_trace(tmp_path / "other", D, T, USE)
    whole = verify(*files).to_dict()
    assert [each["line"] for each in whole["findings"]] == [9, 10, 11, 22, 23, 24, 3]
    for size, jobs in (1, 1), (3, 2), (10, 2):
        monkeypatch.setattr(batch, "BATCH_EVENTS", size)
        assert verify(*files, jobs=jobs).to_dict() == whole


TEXTS = {jep.digest(text.encode()): text for text in ("asked", "answered é\n")}
ASKED, ANSWERED = TEXTS
CALL = signed("call", ext={hjs.EVIDENCE_REFS: {"input_digest": ASKED, "output_digest": ANSWERED}})
FORGED = {ASKED: "asked", jep.digest(b"edited"): "edited"}


def with_evidence(tmp_path, files, *events):
    (folder := tmp_path / "evidence").mkdir()
    for name, content in files.items():
        text = content if isinstance(content, str) else json.dumps(content, indent=2)
        (folder / name).write_bytes(text.encode())
    return verify(write_trace(tmp_path / "trace", *events or [CALL]), evidence=[folder])


@pytest.mark.parametrize(
    ("files", "expected", "counts"),
    [
        ({"e.json": TEXTS}, [], (2, 0, 0)),
        ({"E.TXT": "\ufeff" + json.dumps(TEXTS), ".DS_Store": "x"}, [], (2, 0, 0)),
        ({"in": "asked", "copy": "asked", f"{ANSWERED[7:]}.txt": TEXTS[ANSWERED]}, [], (2, 0, 0)),
        ({"e.json": {ASKED: "asked"}}, [], (1, 1, 0)),
        ({"e.json": TEXTS | FORGED}, [], (2, 0, 1)),
        ({"e.json": TEXTS | {ANSWERED: "edited"}}, [(1, "DIGEST_MISMATCH")], (1, 0, 0)),
        ({"e.json": TEXTS, ANSWERED[7:]: "edited"}, [(1, "DIGEST_MISMATCH")], (2, 0, 0)),
        ({"in": "asked", "out": "edited"}, [(None, "DIGEST_MISMATCH")], (1, 1, 0)),
        ({"e.json": FORGED}, [(None, "EVIDENCE_UNACCOUNTED")], (1, 1, 1)),
    ],
)
def test_supplied_evidence(tmp_path, files, expected, counts):
    report = with_evidence(tmp_path, files)
    assert (found(report), tuple(report.details["evidence"].values())) == (expected, counts)


@pytest.mark.parametrize(
    "text", [json.dumps(TEXTS)[:-1] + ",}", "// mine\n" + json.dumps(TEXTS), ""]
)
def test_a_malformed_evidence_file_is_not_called_a_forgery(tmp_path, text):
    with pytest.raises(JepError, match=r"e\.json as evidence: it (must be JSON|is empty)"):
        with_evidence(tmp_path, {"e.json": text})


def test_a_behavior_record_vouches_for_the_evidence_that_it_lists(tmp_path):
    record = hjs.behavior_record("a", "call", evidence={"inputs": [{"digest": ASKED}]})
    event = signed("bound", ext=hjs.bind_record({}, record)["ext"])
    files = {"record.json": record, "again.json": json.dumps(record), "in.txt": "asked"}
    assert found(with_evidence(tmp_path, files, event)) == []


def test_a_trace_says_that_it_cannot_see_a_ledgers_revocations(path):
    report = verify(write_trace(path, signed("1")))
    assert report and any("no key was revoked" in line for line in report.unproven)
