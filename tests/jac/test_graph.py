import pickle
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jac
import jep
from jac.graph import Graph, Summary, node
from tests.support.chains import KEY, NOWHERE, OTHER_KEY, draft, signed, trace_events

REUSED = "ERR_TERMINATED_REFERENCE_REUSED"


def by_id(id, pin=None):
    return jep.reference("a", id, pin)


def after(event):
    link = {"previous": event.reference["value"], "artifact_hash": event.hash}
    return {"jep-agent.chain": link}


def nodes(*files):
    position = 0
    for file, events in enumerate(files):
        for line, event in enumerate(events):
            position += 1
            yield node(position, event, file, position - 1 if line else None)


def examine(*files, context=(), strict_order=True):
    with Graph() as graph:
        graph.add(nodes(*files))
        graph.add(node(i, event, context=True) for i, event in enumerate(context, 1))
        return list(graph.findings(strict_order))


def found(*files, **options):
    return [(f.position, f.code, f.other) for f in examine(*files, **options)]


def summary(*files):
    with Graph() as graph:
        graph.add(nodes(*files))
        return graph.summary()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("agent-blackbox-0.3.0a4", Summary(1, 0, 0, 0, 7, 0, 0)),
        ("agent-blackbox-0.2.0a0", Summary(1, 0, 0, 0, 7, 0, 0)),
        ("agent-blackbox-0.3.0a4-restart", Summary(1, 0, 0, 0, 3, 0, 0)),
    ],
)
def test_blackbox_traces_are_one_tree(shared, name, expected):
    events = trace_events(shared / "traces" / name / "events.jsonl")
    assert found(events) == found(events[::-1]) == []
    assert summary(events) == expected
    assert found(events[1:])[0] == (1, "ERR_REF_UNRESOLVED", None)


def test_the_old_api_trace_resolves(shared):
    assert found(trace_events(shared / "traces/jep-api-0.6.0/events.jsonl")) == []


def test_sdk_traces_in_either_order_of_files(shared):
    planner = trace_events(shared / "traces/jep-agent-sdk-2.1.8/events.jsonl")
    coder = trace_events(shared / "traces/jep-agent-sdk-2.1.8/delegatee.jsonl")
    assert found(planner) == found(planner, coder) == found(coder, planner) == []
    assert summary(planner, coder).order_links == 10
    assert found(coder) == [(1, "ERR_REF_UNRESOLVED", None)]
    planner[4], planner[5] = planner[5], planner[4]
    assert found(planner) == [(n, "ERR_ORDER_BROKEN", m) for n, m in [(5, 6), (6, 4), (7, 5)]]


def test_a_gap_says_what_is_missing():
    gone = signed("gone")
    gaps = examine(
        [
            signed("1", ref=NOWHERE),
            signed("2", "V", ref=gone.reference),
            signed("3", "T", ref=by_id("gone")),
            signed("4", ext=after(gone)),
            jep.sign(jac.attach_break(draft("5"), NOWHERE), KEY),
        ]
    )
    words = [NOWHERE, "verification", "termination", "order link", "declares a break"]
    assert [gap.severity for gap in gaps] == ["gap"] * 5
    assert all(word in gap.message for word, gap in zip(words, gaps, strict=True))


def test_a_name_cannot_write_to_the_terminal():
    (gap,) = examine([signed("1", ref=jep.reference("\x1b[2J\u202e\0" * 999, "x\n"))])
    assert gap.message.isprintable() and len(gap.message) < 300


def test_links_to_other_things_are_counted_and_not_missing():
    events = [
        jep.sign(jac.attach_digest(draft("1", ref=NOWHERE), NOWHERE), KEY),
        jep.sign(jac.attach_digest(draft("2"), NOWHERE, kind="hjs-behavior-record"), KEY),
        signed("3", ref={"type": "jep-event", "value": NOWHERE}),
        signed("4"),
    ]
    assert found(events) == []
    assert summary(events) == Summary(0, 0, 0, 3, 0, 0, 1)


def test_pins():
    one, two = signed("1"), signed("2")
    wrong = [by_id("1", NOWHERE), by_id("1", two.hash), by_id("x", two.hash), by_id("1", "md5:00")]
    findings = examine([one, two, *(signed(f"c{i}", ref=ref) for i, ref in enumerate(wrong))])
    assert [(f.code, f.other, f.severity) for f in findings] == [
        ("ERR_REF_HASH_MISMATCH", 1, "failure"),
        ("ERR_REF_IDENTITY_MISMATCH", 2, "failure"),
        ("ERR_REF_IDENTITY_MISMATCH", 2, "failure"),
        ("ERR_HASH_ALG_UNSUPPORTED", 1, "gap"),
    ]


def test_repeats_are_notes_and_other_content_is_a_conflict():
    one, resigned = signed("1"), signed("1", key=OTHER_KEY)
    child = signed("2", ref=resigned.reference)
    findings = examine([one, one, resigned, child, signed("1", when=2)])
    assert [(f.position, f.code, f.other, f.severity) for f in findings] == [
        (2, "WARN_EVENT_REPEATED", 1, "note"),
        (3, "WARN_EVENT_REPEATED", 1, "note"),
        (5, "ERR_EVENT_ID_CONFLICT", 1, "failure"),
    ]
    assert found([one, child]) == [(2, "ERR_REF_HASH_MISMATCH", 1)]


def test_cycles_are_reported_once_and_not_at_their_descendants():
    two = signed("2", ref=by_id("3"))
    events = [signed("1", ref=by_id("3")), two, signed("3", ref=two.reference)]
    assert found([*events, signed("4", ref=by_id("4"))]) == [
        (2, "ERR_CYCLE_DETECTED", 3),
        (4, "ERR_CYCLE_DETECTED", None),
    ]
    assert found([two], context=events[2:]) == [(1, "ERR_CYCLE_DETECTED", 1)]


def test_order():
    one, stranger = signed("1"), signed("x")
    two = signed("2", ext=after(one))
    assert found([one, two]) == found([two], [one]) == found([two], context=[one]) == []
    assert found([one, stranger, two]) == [(3, "ERR_ORDER_BROKEN", 1)]
    assert found([one, stranger, two], strict_order=False) == []
    assert found([two, one], strict_order=False) == [(1, "ERR_ORDER_BROKEN", 2)]
    assert {f.severity for f in examine([one, two], [one, two])} == {"note"}
    assert found([one], [two, one])[0] == (2, "ERR_ORDER_BROKEN", 3)


def test_termination():
    grant = signed("d", "D")
    end, use = signed("t", "T", ref=grant.reference), signed("u", ref=grant.hash)
    assert found([grant, end, use]) == [(3, REUSED, 2)]
    assert found([grant, use, end]) == found([grant, end], [use]) == []
    assert found([grant, end, signed("v", "V", ref=grant.hash)]) == []
    assert found([grant, end, signed("o", ext=after(grant))], strict_order=False) == []
    assert found([grant, use, end, use]) == [(4, "WARN_EVENT_REPEATED", 2)]
    aware = signed("u", ref=grant.hash, ext=after(end))
    assert found([aware], [grant, end]) == [(1, REUSED, 3)]
    assert found([grant, end], [aware]) == [(3, REUSED, 2)]


def test_context_is_fetched_after_a_first_look():
    grant = signed("d", "D", ref=NOWHERE)
    end, use = signed("t", "T", ref=grant.reference), signed("u", ref=grant.reference)
    with Graph() as graph:
        graph.add(nodes([use, signed("t")]))
        assert graph.missing() == [jac.Link(grant.identity, grant.hash, "jep-event")]
        assert [f.severity for f in graph.findings()] == ["gap"]
        graph.add(node(i, e, context=True) for i, e in [(1, grant), (2, end), (1, grant)])
        assert graph.missing() == []
        assert [(f.position, f.code, f.other, f.other_is_context) for f in graph.findings()] == [
            (1, REUSED, 2, True),
            (2, "ERR_EVENT_ID_CONFLICT", 2, True),
        ]
    assert found([use], context=[grant, use, end]) == [(1, "WARN_EVENT_REPEATED", 2)]


def test_two_events_at_one_position_are_refused():
    with Graph() as graph, pytest.raises(ValueError, match="one position"):
        graph.add([node(1, signed("1")), node(1, signed("2"))])


def unsigned(id, verb, *parents):
    """An event naming up to two parents by identity. The graph looks at no signature."""
    fields = draft(str(id), verb)
    if parents:
        fields["ref"] = by_id(str(parents[0]))
    if parents[1:]:
        fields["ext"] = {"jep-agent.jac": {"task_based_on": by_id(str(parents[1]))}}
    return jep.Event(f"{id}".encode(), fields, f"{id}".encode())


@settings(max_examples=300)
@given(st.integers(0, 2**32))
def test_random_graphs_agree_with_a_plain_search(seed):
    rng = random.Random(seed)
    size, backwards = rng.randint(2, 14), rng.random() < 0.5
    verbs = {i: rng.choice("JJDDTT") for i in range(1, size + 1)}
    parents = {}
    for i in verbs:
        choices = range(1, i if backwards else size + 1)
        parents[i] = rng.choices(choices, k=rng.randint(0, 2)) if choices else []
    file = dict(zip(verbs, sorted(rng.choices(range(3), k=size)), strict=True))
    above = {i: set(parents[i]) for i in verbs}
    for _ in verbs:
        above = {i: above[i].union(*(above[p] for p in above[i])) for i in verbs}
    cycles = {min(j for j in above[i] if i in above[j]) for i in verbs if i in above[i]}
    reuses = {
        use
        for use in verbs
        for end in verbs
        if verbs[use] in "JD" and verbs[end] == "T" and parents[end]
        if verbs[parents[end][0]] == "D" and parents[end][0] in parents[use]
        if end in above[use] or (file[end] == file[use] and end < use)
    }
    made = [node(i, unsigned(i, verbs[i], *parents[i]), file[i]) for i in verbs]
    rng.shuffle(made)
    with Graph() as graph:
        graph.add(pickle.loads(pickle.dumps(made)))
        findings = [(f.position, f.code) for f in graph.findings()]
    expected = [(i, "ERR_CYCLE_DETECTED") for i in cycles] + [(i, REUSED) for i in reuses]
    assert findings == sorted(expected)


def test_more_terminations_than_one_sweep_holds():
    grants = [unsigned(f"{v}{i}", v, *[f"D{i}"][: v == "T"]) for i in range(200) for v in "DT"]
    uses = [unsigned(f"u{i}", "J", f"D{i}", f"T{i - i % 2}") for i in range(200)]
    assert found(uses, grants) == [(i + 1, REUSED, 202 + 2 * i) for i in range(0, 200, 2)]


def test_a_path_of_100_000_reversed_and_then_closed():
    size = 100_000
    with Graph() as graph:
        graph.add(node(i, unsigned(i, "J", i + 1)) for i in range(1, size))
        assert [f.position for f in graph.findings()] == [size - 1]
        graph.add([node(size, unsigned(size, "J", 1))])
        (cycle,) = graph.findings()
    assert (cycle.position, cycle.other) == (1, 2) and str(size) in cycle.message


def test_crowds_of_copies_terminations_and_uses():
    size = 15_000  # a quadratic join would pass the timeout
    grants, ends = [unsigned("d", "D")] * size, [unsigned(f"t{i}", "T", "d") for i in range(size)]
    uses = [unsigned(i, "J", "d") for i in range(size)]
    codes = [code for _, code, _ in found(grants + ends + uses[::2], uses[1::2])]
    assert codes == ["WARN_EVENT_REPEATED"] * (size - 1) + [REUSED] * (size // 2)
