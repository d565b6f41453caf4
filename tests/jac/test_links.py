import contextlib
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import hjs
import jac
import jep
from jac import CHAIN, PARENTS, Link
from jac.graph import Graph, node
from tests.support.chains import KEY, KEYS, NOWHERE, draft, sheet_examples, signed, trace_events

ONE, TWO = signed("1"), signed("2")


def codes(unsigned):
    result = jep.validate(jep.sign(unsigned, KEY), KEYS, extensions=jac.HANDLERS)
    return [error.code for error in result.errors]


def test_a_link_is_written_as_in_the_published_example(shared):
    link, gap, fragment = sheet_examples(shared / "spec/jac.md")[:3]
    parent = jep.Event(jep.canonicalize(fragment["events"][0]))
    child = jac.attach(draft("c"), parent)
    assert (jac.read(child), child["ref"]) == (link, parent.reference)
    assert gap.items() <= jac.read(jac.attach_break(draft("c"), note=gap["note"])).items()


def test_a_root_has_no_edge_and_is_not_critical_unless_asked():
    root = jac.attach(draft("r"))
    assert jac.read(root)["based_on_type"] == "chain-root"
    assert jac.links(root) == [] and "ref" not in root and "ext_crit" not in root
    assert jac.read(draft("x")) is None
    critical = jac.attach(draft("r"), critical=True)
    assert codes(critical) == []
    assert not jep.validate(jep.sign(critical, KEY), KEYS)


def test_the_target_of_a_verification_stays_and_a_shared_ext_is_untouched():
    ext = {"x-mine": {}}
    event = jac.attach(draft("v", "V", ref=ONE.reference, ext=ext), TWO)
    assert ext == {"x-mine": {}}
    assert jac.links(event) == [
        Link(ONE.identity, ONE.hash, "jep-event", is_ref=True),
        Link(None, TWO.hash, "jep-event", "derived-from"),
    ]


def test_several_parents():
    event = jac.attach(draft("c"), ONE, TWO, ONE, relation=["depends-on", "caused-by", "caused-by"])
    assert codes(event) == []
    assert jac.links(event) == [
        Link(ONE.identity, ONE.hash, "jep-event", "depends-on", is_ref=True),
        Link(TWO.identity, TWO.hash, "jep-event", "caused-by"),
    ]


@pytest.mark.parametrize(
    ("edit", "code"),
    [
        (lambda ext: ext[PARENTS]["parents"].reverse(), "VALIDATION_FAILED"),
        (lambda ext: ext[CHAIN].update(relation="supersedes"), "VALIDATION_FAILED"),
        (lambda ext: ext[CHAIN].update(based_on_type="external-digest"), "VALIDATION_FAILED"),
        (lambda ext: ext.pop(CHAIN), "VALIDATION_FAILED"),
        (lambda ext: ext[PARENTS]["parents"].clear(), "SCHEMA_INVALID"),
        (lambda ext: ext[PARENTS]["parents"][1].pop("hash"), "SCHEMA_INVALID"),
        (lambda ext: ext[PARENTS].update(more=1), "SCHEMA_INVALID"),
        (lambda ext: ext.update({"jep-agent.chain": {"previous": "x"}}), "SCHEMA_INVALID"),
        (lambda ext: ext.update({"jep-agent.jac": {"task_based_on": "x"}}), "SCHEMA_INVALID"),
    ],
)
def test_handlers_refuse(edit, code):
    event = jac.attach(draft("c"), ONE, TWO)
    edit(event["ext"])
    assert codes(event) == [f"ERR_EXTENSION_{code}"]


@pytest.mark.parametrize(
    "misuse",
    [
        lambda e: jac.attach(e, ONE, relation="workflow-event"),
        lambda e: jac.attach(e, ONE, relation="chain-root"),
        lambda e: jac.attach(e, ONE, TWO, relation=["caused-by"]),
        lambda e: jac.attach(jac.attach(e), ONE),
        lambda e: jac.attach_digest(e, "sha256:00"),
        lambda e: jac.attach_break(e, "lost"),
    ],
)
def test_a_link_that_a_reader_would_refuse_is_not_written(misuse):
    with pytest.raises(ValueError, match=r"relation|link|based_on"):
        misuse(draft("c"))


def test_contradicting_links_are_not_merged():
    order = {"previous": ONE.reference["value"], "artifact_hash": TWO.hash}
    event = draft("c", ref=ONE.reference, ext={"jep-agent.chain": order})
    assert [link.digest for link in jac.links(event)] == [ONE.hash, TWO.hash]


def test_sdk_order_links_are_told_from_dependencies(shared):
    events = trace_events(shared / "traces/jep-agent-sdk-2.1.8/events.jsonl")
    line = {event.hash: number for number, event in enumerate(events, 1)}

    def edges(number):
        return [
            (line[k.digest], k.order, k.order_only) for k in jac.links(events[number - 1].fields)
        ]

    assert edges(2) == [(1, True, False)]
    assert edges(7) == [(2, False, False), (6, True, True)]
    assert edges(8) == [(7, True, False)]


def test_handlers_accept_every_real_trace(shared):
    paths = [p for p in shared.glob("traces/*/events.jsonl") if "runtime" not in p.parent.name]
    handlers, seen = jac.HANDLERS | hjs.HANDLERS, set()
    for event in (event for path in paths for event in trace_events(path)):
        for name in event.fields.get("ext", {}).keys() & handlers.keys():
            handlers[name](event.fields["ext"][name], event.fields)
            seen.add(name)
    assert seen == {CHAIN, "jep-agent.chain", "jep-agent.jac", hjs.EVIDENCE_REFS}


def test_the_reference_validator_accepts_what_we_attach(tmp_path):
    unsigned = hjs.attach_evidence(jac.attach(draft("c"), ONE, TWO), input=NOWHERE)
    hjs.bind_record(unsigned, hjs.behavior_record("a", "decision"))
    hjs.attach_retention(hjs.attach_privacy(unsigned, "plaintext"), 5)
    (tmp_path / "event").write_bytes(jep.sign(unsigned, KEY).json)
    (tmp_path / "keys").write_bytes(jep.canonicalize({KEY.kid: KEY.public_jwk()}))
    command = ["-m", "jep_conformance.jep_validate_07", "validate", "event", "--keys", "keys"]
    output = subprocess.check_output([sys.executable, *command], cwd=tmp_path)
    assert jep.parse(output)["status"] == "valid"


WORDS = st.sampled_from(
    [
        "based_on",
        "based_on_type",
        "relation",
        "parents",
        "who",
        "id",
        "hash",
        "type",
        "value",
        "previous",
        "artifact_hash",
        "items",
        "task_based_on",
        "jep:event",
        "jep-event",
        "declared-break",
        "chain-root",
        "external-digest",
        "caused-by",
        "name",
        "digest",
        "input_digest",
        "record_digest",
        "profile",
        "HJS-Core-1",
        "mode",
        "expires_at",
    ]
)
JUNK = st.recursive(
    st.sampled_from([None, True, 0, "", NOWHERE]) | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=6,
)


@given(st.data())
def test_malformed_extensions_raise_nothing_but_a_handlers_fault(data):
    event = hjs.attach_evidence(jac.attach(draft("c"), ONE, TWO), input=NOWHERE)
    hjs.bind_record(event, hjs.behavior_record("a", "decision"))
    ext = hjs.attach_retention(hjs.attach_privacy(event, "plaintext"), 5)["ext"]
    ext["jep-agent.chain"] = {"previous": ONE.reference["value"], "artifact_hash": ONE.hash}
    ext["jep-agent.jac"] = {"task_based_on": TWO.reference}
    ext["x-jepkit.evidence.v1"] = {"items": [{"name": "input", "digest": NOWHERE}]}
    inner = [*ext[PARENTS]["parents"], ext["jep-agent.jac"]["task_based_on"]]
    for body in [*ext.values(), *inner]:
        body[data.draw(st.sampled_from(sorted(body)))] = data.draw(JUNK)
    codes(event)
    assert all(jep.is_digest(digest) for _, digest in hjs.digests(event))
    for name, handler in hjs.HANDLERS.items():
        with contextlib.suppress(jep.Fault):
            handler(ext[name], event)
    assert jac.links(event)[0].identity == ONE.identity
    with Graph() as graph:
        graph.add([node(1, jep.sign(event, KEY))])
        assert {finding.severity for finding in graph.findings()} == {"gap"}


def test_ancestors_nearest_first_and_without_recursion():
    assert list(jac.ancestors("a", {"a": "bc", "b": "d", "c": "da", "d": ""}.get)) == list("bcd")
    assert len(list(jac.ancestors(100_000, lambda n: [n - 1] if n else []))) == 100_000


def test_importing_loads_nothing_heavy():
    code = "import sys, jac, hjs; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "hjs" in loaded and not {"sqlite3", "cryptography", "jsonschema"} & set(loaded)
