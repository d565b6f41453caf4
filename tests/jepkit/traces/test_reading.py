"""Input as people bring it, and input past the limits."""

import gzip
import json
from codecs import BOM_UTF8

import pytest
from hypothesis import given
from hypothesis import strategies as st

import hjs
import jac
import jep
from jep.errors import JepError
from jepkit.traces import records
from tests.support.chains import KEY, NOWHERE, draft, signed
from tests.support.traces import found, verify, write_trace

ROOT = jep.sign(jac.attach(draft("1", what={"claim": "a\u2028b\x85c", "n": 1e-7})), KEY)
CHILD = jep.sign(jac.attach(draft("2"), ROOT), KEY)
BOTH = [ROOT.fields, CHILD.fields]
LINES = ROOT.json + b"\n" + CHILD.json + b"\n"
FRAGMENT = jac.export_fragment(BOTH)
BUNDLES = [hjs.bundle(each, hjs.archive_receipt(each, "archive")) for each in (ROOT, CHILD)]


def dumped(*values, **style):
    return "\n".join(json.dumps(value, **style) for value in values).encode()


FORMS = {
    "lines": LINES,
    "indented events": dumped(*BOTH, indent=2),
    "commas first": dumped(*BOTH, separators=("\n,", ":")),
    "array": dumped(BOTH),
    "indented array": dumped(BOTH, indent="\t", ensure_ascii=False),
    "an array a line": dumped(BOTH[:1], BOTH[1:]),
    "fragment": dumped(FRAGMENT, sort_keys=True),
    "indented fragment": dumped(FRAGMENT, indent=1),
    "bundles": dumped(*BUNDLES),
    "indented bundles": dumped(*BUNDLES, indent=2),
}
SAVED = {
    "clean": lambda data: data,
    "Windows": lambda data: BOM_UTF8 + data.replace(b"\n", b"\r\n"),
    "blank lines": lambda data: b"\n \n" + data.replace(b"\n", b"\n\n\t") + b"\n\n",
    "CR alone": lambda data: data.replace(b"\n", b"\r"),
    "no final newline": bytes.rstrip,
    "gzip": lambda data: gzip.compress(BOM_UTF8 + data[:50]) + gzip.compress(data[50:]),
}


@pytest.fixture
def check(tmp_path):
    def run(data, **chosen):
        (path := tmp_path / "trace").write_bytes(data)
        return verify(path, **chosen)

    return run


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_alike(check, form, saved):
    report = check(SAVED[saved](FORMS[form]))
    assert (report.status, report.events) == ("valid", 2)
    assert report.details["links"]["resolved_links"] == 1


@pytest.mark.parametrize("form", ["lines", "indented events", "array", "indented fragment"])
def test_a_file_cut_inside_a_value_never_passes(check, form):
    data = FORMS[form].rstrip()
    for end in range(1, len(data), 23):
        report = check(data[:end])
        assert report.status == "invalid" or data[:end].rstrip().endswith(b"}")


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (LINES + b"\n" + ROOT.json[:-9], 4),
        (ROOT.json[:30] + b"\n" + LINES, 1),
        (b"[INFO] started\n" + LINES, 1),
        (LINES + b"\xff\xfe\0\n", 3),
        (b"x" * (9 << 20) + b"\n" + LINES, 1),
        (LINES + b'{"a":' * 100_000, 3),
    ],
    ids=["torn last", "torn first", "log line", "binary", "huge", "deep"],
)
def test_a_bad_line_costs_only_itself(check, data, expected):
    report = check(data)
    assert (found(report), report.events) == ([(expected, "INVALID_JSON")], 3)


def test_a_torn_gzip_is_a_finding_after_what_it_held(check):
    report = check(gzip.compress(LINES * 50)[:-4])
    assert (found(report), report.events) == ([(101, "INVALID_JSON")], 101)


def test_an_array_counts_items_and_says_so(check):
    report = check(dumped([ROOT.fields, CHILD.fields | {"when": 2}], indent=2))
    assert report.place(report.first_bad) == "item 2"
    [finding] = report.to_dict()["findings"]
    assert finding["item"] == 2
    assert "line" not in finding


@pytest.mark.parametrize(
    "data",
    [b"", BOM_UTF8 + b"\r\n", b"[ ]", gzip.compress(b"", mtime=0), LINES.decode().encode("utf-16")],
)
def test_nothing_to_judge_is_an_error(check, data):
    with pytest.raises(JepError, match=r"is empty|UTF-16"):
        check(data)


@pytest.mark.parametrize("start", [b"", b"[", LINES])
def test_a_gzip_bomb_is_refused(check, start):
    with pytest.raises(JepError, match="bomb"):
        check(gzip.compress(start) + gzip.compress(b" " * (8 << 20)) * 2000)


@pytest.mark.parametrize("data", [b"x\n" * 10**6, b"{}\n" * 10**6, b"[" + b"{}," * 10**6], ids=len)
def test_a_file_of_something_else_is_given_up(check, data):
    report = check(data)
    assert len(report.findings) == 1001
    assert "the rest of the file was not read" in report.findings[-1].message


def test_limits_of_size_and_depth(check):
    def nested(levels):
        return json.loads("[" * levels + "]" * levels)

    deepest = signed("deep", what={"n": nested(126)})
    largest = signed("large", what={"text": "é" * 524_000})
    assert check(dumped(deepest.fields, largest.fields))
    assert check(dumped([{"event": deepest.fields}, largest.fields], indent=1))
    for what in {"n": nested(127)}, {"text": "x" * (1 << 20)}:
        assert found(check(dumped(deepest.fields | {"what": what}))) == [(1, "INVALID_JSON")]
    assert found(check(b"[" * 10**6)) == [(1, "INVALID_JSON")]


def test_a_fragment_is_held_to_its_hash_and_says_when_it_has_none(check):
    shortened = FRAGMENT | {"events": BOTH[:1], "event_count": 1}
    assert found(check(dumped(shortened))) == [(None, "JAC_FRAGMENT_HASH")]
    assert found(check(dumped(FRAGMENT | {"events": None}))) == [(None, "JAC_FRAGMENT_HASH")]
    del shortened["fragment_hash"]
    assert any("no fragment_hash" in line for line in check(dumped(shortened)).unproven)


def test_a_bundle_with_another_events_receipt(check):
    swapped = BUNDLES[0] | {"archive_receipt": BUNDLES[1]["archive_receipt"]}
    assert found(check(dumped(swapped))) == [(1, "HJS_ERR_EVENT_HASH_MISMATCH")]
    assert "archive_receipt, note" in str(check(dumped(BUNDLES[0] | {"note": "ok"})).unproven)


OTHER = jep.digest(b"other")
TWO_OUTPUTS = {
    "what": {"output_digest": OTHER},
    "ext": {hjs.EVIDENCE_REFS: {"output_digest": NOWHERE}},
}
TWO_PARENTS = jac.attach_digest({"ref": ROOT.reference}, OTHER)
UNPINNED = {"ref": jep.reference("a", "1")}


@pytest.mark.parametrize(
    ("members", "wrapper", "outcome"),
    [
        (TWO_OUTPUTS, {"output_digest": NOWHERE}, "fails"),
        (TWO_OUTPUTS, {"output_digest": OTHER}, "fails"),
        (TWO_PARENTS, {"parent_event_hash": OTHER}, "fails"),
        (TWO_PARENTS, {"parent_event_hash": ROOT.hash}, "fails"),
        ({}, {"output_digest": OTHER}, "fails"),
        ({}, {"parent_event_hash": ROOT.hash}, "fails"),
        ({}, {"finished_at": True}, "fails"),
        ({}, {"finished_at": 1.0, "error_digest": None, "parent_event_hash": None}, "confirmed"),
        ({}, {"status": "success"}, "unconfirmed"),
        (UNPINNED, {"parent_event_hash": OTHER}, "unconfirmed"),
        (UNPINNED, {"parent_event_hash": None}, "unconfirmed"),
    ],
)
def test_a_wrapper_must_agree_with_every_signed_place(tmp_path, members, wrapper, outcome):
    line = wrapper | {"event": signed("wrapped", **members).fields}
    report = verify(write_trace(tmp_path / "trace", ROOT, line))
    assert found(report) == [(2, "WRAPPER_MISMATCH")] * (outcome == "fails")
    assert any("wrappers" in line for line in report.unproven) == (outcome == "unconfirmed")


@given(st.sampled_from(list(FORMS.values())), st.data())
def test_damage_is_a_finding_or_leaves_the_events_as_they_were(tmp_path_factory, whole, data):
    at = data.draw(st.integers(0, len(whole) - 1))
    patch = data.draw(st.sampled_from([b"", b"{", b"[", b"]", b"}", b",", b'"', b"\n", b"\xff"]))
    (path := tmp_path_factory.getbasetemp() / "damaged").write_bytes(
        whole[:at] + patch + whole[at + 1 :]
    )
    if verify(path):
        read = [json.loads(record) for _, record in records(path)]
        assert [each.get("jep_event", each) for each in read] == BOTH
