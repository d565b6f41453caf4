import hashlib
import json

import pytest

import jac
import jep
from jac import CHAIN
from tests.support.chains import NOWHERE, draft, sheet_examples, trace_events


def linked(kind="jep-event", relation="derived-from", **more):
    link = {"based_on_type": kind, "relation": relation, **more}
    return {"ext": {CHAIN: link}, "ext_crit": [CHAIN]}


def root(**more):
    return linked("chain-root", "chain-root", **more)


@pytest.mark.parametrize(
    ("event", "codes"),
    [
        (root(), ""),
        (root(based_on=None, chain_id="c", note=""), ""),
        (linked("declared-break", "declared-break"), ""),
        (linked("declared-break", "declared-break", based_on=NOWHERE), ""),
        (linked("external-digest", based_on="sha1:00ff"), ""),
        ({"x": float("nan")}, "JSON"),
        ([], "EVENT_TYPE"),
        ({"ext": []}, "EXT_TYPE"),
        (root() | {"ext_crit": [CHAIN, CHAIN]}, "EXT_CRIT_TYPE"),
        (root() | {"ext_crit": [[]]}, "EXT_CRIT_TYPE"),
        ({"ext_crit": ["x"]}, "CRITICAL_EXTENSION_MISSING"),
        ({}, "CHAIN_EXTENSION_MISSING"),
        ({"ext": {CHAIN: None}}, "EXTENSION_SCHEMA"),
        ({"ext": {CHAIN: {}}}, "EXTENSION_SCHEMA " * 2),
        (linked([], "workflow-event", based_on=1, note=None, more=1), "EXTENSION_SCHEMA " * 5),
        (root(observed_log_assumption="whole"), "EXTENSION_SCHEMA"),
        (linked("chain-root"), "DECLARATION_MISMATCH"),
        (linked("declared-break", "chain-root"), "DECLARATION_MISMATCH"),
        (linked(relation="declared-break"), "DECLARATION_MISMATCH PARENT_MISSING"),
        (root(based_on=NOWHERE), "ROOT_HAS_PARENT"),
        (root(based_on="x"), "ROOT_HAS_PARENT PARENT_DIGEST_INVALID"),
        (linked(based_on=None), "PARENT_MISSING"),
        *(
            (linked(based_on=bad), "PARENT_DIGEST_INVALID")
            for bad in ["", "sha256:00", "md5:abc", NOWHERE.upper(), NOWHERE + "\n"]
        ),
    ],
)
def test_codes(event, codes):
    result = jac.validate(event)
    assert [error.code for error in result.errors] == [f"ERR_JAC_{c}" for c in codes.split()]
    assert bool(result) == bool(result.to_dict()["scopes"]) == (not codes)


def test_the_result_is_the_published_one(shared):
    assert jac.validate(root()).to_dict() == sheet_examples(shared / "spec/jac.md")[3]


def test_the_warning_comes_once_the_first_four_steps_pass():
    for event in jac.attach(draft("r")), {}:
        assert [w.code for w in jac.validate(event).warnings] == ["WARN_JAC_CHAIN_NOT_CRITICAL"]
    assert not jac.validate({"ext_crit": ["x"]}).warnings


def test_lists():
    partial, whole = (root(observed_log_assumption=claim) for claim in ("partial", "complete"))
    for events, codes, assumption in [
        ([whole, whole], [], "complete"),
        ([whole, root()], [], "unspecified"),
        ([whole, root(), partial], [], "partial"),
        ([partial, {}], ["ERR_JAC_FRAGMENT_INVALID"], "unspecified"),
        ([], ["ERR_JAC_FRAGMENT_INPUT"], "unspecified"),
        ({}, ["ERR_JAC_FRAGMENT_INPUT"], "unspecified"),
    ]:
        report = jac.validate_events(events).to_dict()
        assert [error["code"] for error in report["errors"]] == codes
        assert report["observed_log_assumption"] == assumption
        assert report["event_count"] == len(report["results"]) == len(events)


def test_the_published_fragment(shared):
    fragment = sheet_examples(shared / "spec/jac.md")[2]
    assert jac.export_fragment(fragment["events"]) == fragment
    assert jac.check_fragment(fragment).to_dict()["scopes"] == ["fragment_hash_binding"]


def test_a_real_trace_exports_in_any_order(shared):
    events = trace_events(shared / "traces/agent-blackbox-0.3.0a4/events.jsonl")
    assert jac.check_fragment(json.loads(json.dumps(jac.export_fragment(events[:0:-1]))))


@pytest.mark.parametrize(
    "edit",
    [
        {"jac": "0.4"},
        {"type": "bundle"},
        {"event_count": 2},
        {"event_count": True},
        {"events": [root(note="edited")]},
        {"events": [1]},
        {"events": [{"x": float("inf")}]},
        {"canonicalization": "json-sorted-v1"},
        {"fragment_hash": None},
    ],
)
def test_a_damaged_fragment(edit):
    (error,) = jac.check_fragment(jac.export_fragment([root()]) | edit).errors
    assert error.code == "ERR_JAC_FRAGMENT_HASH"


def test_the_legacy_mode_is_never_a_fallback():
    fragment = {"jac": "0.5", "type": "chain-fragment", "event_count": 1, "events": [{"x": 1.0}]}
    assert not jac.check_fragment(fragment)
    fragment["fragment_hash"] = "sha256:" + hashlib.sha256(b'[{"x":1.0}]').hexdigest()
    assert not jac.check_fragment(fragment)
    assert jac.check_fragment(fragment, "sorted-json")
    assert not jac.check_fragment(fragment | {"events": [{"x": "\ud800"}]}, "sorted-json")
    assert not jac.check_fragment(jac.export_fragment([root()]), "sorted-json")


@pytest.mark.parametrize("events", [[], [draft("no link")]])
def test_export_refuses(events):
    with pytest.raises(jep.Fault):
        jac.export_fragment(events)
