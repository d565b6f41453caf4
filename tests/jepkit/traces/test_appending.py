"""Whatever `append` accepts then verifies, and whatever it refuses changes nothing."""

import itertools
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jep
from jep.ledger import Ledger, custody, read
from jepkit.importing import append
from tests.support import core
from tests.support.chains import KEY, OTHER_KEY, draft, signed
from tests.support.cli import jepkit
from tests.support.traces import found, options, verify, write_trace


def by_name(id):
    return jep.reference("a", id)


def after(event):
    order = {"previous": event.reference["value"], "artifact_hash": event.hash}
    return {"jep-agent.chain": order}


D = signed("d", "D")
D_AGAIN = signed("d", "D", key=OTHER_KEY)
D_RIVAL = signed("d", "D", when=2)
T = signed("t", "T", ref=D.reference)
USE = signed("use", ref=D.hash)
PING, PONG, PANG = (signed(a, ref=by_name(b)) for a, b in ("12", "23", "31"))
FIRST = signed("first")
SECOND = signed("second", ext=after(FIRST))
THIRD = signed("third", ext=after(SECOND))
CAST = [
    [D, D_AGAIN, D_RIVAL, T, USE, signed("t2", "T", ref=D_AGAIN.hash)],
    [
        D,
        T,
        USE,
        signed("late", ref=by_name("d")),
        signed("alias", ref=by_name("x") | {"hash": D.hash}),
    ],
    [PING, PONG, PANG, signed("3")],
    [FIRST, SECOND, THIRD, signed("first", key=OTHER_KEY), signed("other", who="b")],
]


def stored(ledger):
    with read(ledger) as view:
        return [entry for _, entry, _ in view.entries()]


@pytest.fixture
def ledger(tmp_path):
    return tmp_path / "l.db"


@pytest.fixture
def add(tmp_path, ledger):
    def run(*files, **chosen):
        paths = (write_trace(tmp_path / f"{n}.jsonl", *file) for n, file in enumerate(files))
        return append(ledger, *paths, options=options(**chosen))

    return run


def appends(cast):
    files = st.lists(
        st.lists(st.sampled_from(cast), min_size=1, max_size=3), min_size=1, max_size=2
    )
    rules = st.fixed_dictionaries({"partial": st.booleans(), "any_actor": st.booleans()})
    return st.lists(st.tuples(files, rules), min_size=2, max_size=4)


@settings(max_examples=80)
@given(st.sampled_from(CAST).flatmap(appends))
def test_accepted_verifies_and_refused_changes_nothing(tmp_path_factory, steps):
    folder = tmp_path_factory.mktemp("steps")
    ledger, before = folder / "l.db", None
    for files, rules in steps:
        paths = (write_trace(folder / f"{n}", *file) for n, file in enumerate(files))
        accepted = append(ledger, *paths, options=options(**rules))
        now = stored(ledger) if ledger.exists() else None
        if accepted:
            assert found(verify(ledger)) == []
            payloads = {jep.Event(entry).payload for entry in now}
            assert all(event.payload in payloads for file in files for event in file)
        else:
            assert now == before
        before = now


@pytest.mark.parametrize(
    ("earlier", "late", "code"),
    [
        ([T], D_RIVAL, "REF_HASH_MISMATCH"),
        ([T, USE], D, "TERMINATED_REFERENCE_REUSED"),
        ([PING, PONG], PANG, "CYCLE_DETECTED"),
    ],
)
def test_a_late_parent_cannot_turn_stored_events_bad(add, ledger, earlier, late, code):
    assert add(earlier, partial=True)
    assert [each for _, each in found(add([late]).report)] == [code]
    assert verify(ledger)


def test_a_late_parent_that_fits_is_welcome(add, ledger):
    assert add([USE, T, THIRD], partial=True)
    assert add([D, FIRST, SECOND]).added == 3
    assert verify(ledger)


def test_a_repeat_is_skipped_and_a_conflict_refuses_all(add, ledger):
    assert add([D, USE, D, T])[1:3] == (3, 1)
    before = stored(ledger)
    assert add([D_AGAIN, USE, T])[1:3] == (0, 3)
    assert found(add([FIRST, D_RIVAL]).report) == [(2, "EVENT_ID_CONFLICT")]
    assert found(add([signed("x", ref=D.hash)]).report) == [(1, "TERMINATED_REFERENCE_REUSED")]
    assert stored(ledger) == before


def test_a_termination_of_another_signed_copy_counts(add):
    assert add([D, D_AGAIN, signed("t", "T", ref=D_AGAIN.hash)])
    assert found(add([USE]).report) == [(1, "TERMINATED_REFERENCE_REUSED")]


def test_a_chain_may_go_on_in_a_later_file_but_not_in_an_earlier(add, ledger):
    assert not add([SECOND], [FIRST])
    assert not add([FIRST, D, SECOND])
    assert add([FIRST], [D], [SECOND], [SECOND, THIRD]).added == 4
    assert verify(ledger)


def test_a_refusal_creates_no_ledger_and_no_key(add, ledger, home):
    ledger.touch()
    assert not add([USE])
    assert not add([b"torn"])
    assert (ledger.read_bytes(), list(home.iterdir())) == (b"", [])


def test_a_revoked_key_and_the_ledgers_own_name_are_refused(add, ledger):
    assert add([D])
    with Ledger(ledger) as opened:
        custody.revoke(opened, KEY.kid)
    assert found(add([USE]).report) == [(1, "KEY_REVOKED")]
    posing = signed("x", key=OTHER_KEY, who=opened.origin)
    assert found(add([posing], any_actor=True).report) == [(1, "KEY_NOT_BOUND_TO_ACTOR")]


def test_a_ledger_is_not_read_as_a_trace(add, ledger, tmp_path):
    assert add([D])
    with pytest.raises(jep.JepError, match="is a database"):
        append(tmp_path / "other.db", ledger, options=options())


def test_a_gated_start_cannot_be_slipped_in(add, ledger):
    with Ledger(ledger) as opened:
        terms = {"request": D.hash, "arguments": D.hash, "required": 1, "requesters": []}
    what = {"type": "jepkit.call", "action": "pay", "gate": terms | {"approvals": [T.hash]}}
    start = signed("start", aud=opened.origin, what=what, ref=T.hash)
    assert found(add([start], partial=True).report) == [(1, "APPROVAL_MISSING")]


def test_one_ledgers_events_can_live_in_another(add, ledger, tmp_path):
    assert add([D, USE], partial=True)
    keys = jep.Keys(jepkit("keys", ledger, "--all").json)
    trace = write_trace(tmp_path / "all", *stored(ledger))
    assert append(ledger, trace, options=options(keys)).added == 0
    assert append(tmp_path / "outer.db", trace, options=options(keys)).added == 5
    assert verify(tmp_path / "outer.db")


def python_json(value):
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()


_NONCES = (f"00000000-0000-4000-8000-{number:012}" for number in itertools.count())


def old(verb="J", **members):
    fields = draft("-", verb, nonce=next(_NONCES), **members)
    del fields["id"]
    return python_json(core.signed_elsewhere(fields, canonicalize=python_json))


SORTED = {"keys": core.KEYS, "core": "0.6", "canonical": "sorted-json"}


def test_old_events_keep_their_bytes_and_stay_verifiable(add, ledger, tmp_path):
    parent = old(what={"n": [1.0, 1e-07, -0.0, 1e22], "\U0001f600": 1, "\ufb33": 2})
    child = old(ref=jep.digest(parent))
    assert "sorted-json" in add([parent], keys=core.KEYS, core="0.6").report.findings[0].message
    assert add([parent], **SORTED)
    assert add([parent, child], **SORTED)[1:3] == (1, 1)
    assert add([signed("new", ref=jep.digest(child))])
    assert {parent, child} <= set(stored(ledger))
    jepkit("export", ledger, tmp_path / "export")
    report = verify(tmp_path / "export", keys=jep.Keys())
    assert found(report) == []
    assert [each["canonical"] for each in report.details["imports"]] == ["sorted-json"] * 2


@pytest.mark.parametrize("typed", [False, True])
def test_an_old_termination_is_found_however_it_refers(add, typed):
    delegation = old("D", ref=None, what={"claim": "c", "delegatee": "b", "scope": []})
    name = jep.digest(delegation)
    what = {"claim": "c", "target": name, "termination_scope": "all"}
    ref = {"type": "jep:event", "value": name} if typed else name
    assert add([delegation, old("T", ref=ref, what=what)], **SORTED)
    assert found(add([old(ref=name)], **SORTED).report) == [(1, "TERMINATED_REFERENCE_REUSED")]


def test_only_events_that_lack_a_parent_are_searched_again(tmp_path):
    ledger, file = tmp_path / "l.db", tmp_path / "t.jsonl"
    for events in [FIRST], [FIRST, signed("plain"), PING, signed("last")]:
        assert append(ledger, write_trace(file, *events), options=options(partial=True))
    with Ledger(ledger) as opened, opened.transaction() as transaction:
        whole, lacking = transaction.registry.imports
        assert (whole.gaps, lacking.gaps) == (None, (lacking.first + 1,) * 2)
        assert transaction.view.entry(lacking.gaps[0]) == PING.json
    closing = append(ledger, write_trace(file, PONG, PANG), options=options())
    assert {finding.code for finding in closing.report.findings} == {"ERR_CYCLE_DETECTED"}
