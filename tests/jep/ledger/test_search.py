"""The index against a plain scan."""

import json
import random

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import jep
from jep.ledger import Ledger, index, read
from tests.support.ledgers import audit, entry

ACTORS = ["common", "common", "common", "other"]
TOPICS = ["a", "ab", "é", "x" * 200 + "1", "x" * 200 + "2", None, None]


def fill(ledger, size, rng):
    """In commits of all sizes, with a rare label on both sides of each block's end."""
    keys = {actor: ledger.signer(actor) for actor in ACTORS}
    position = ledger.head().size
    while position < size:
        batch = []
        for _ in range(min(rng.choice([1, 2, 30, 300, 600]), size - position)):
            position += 1
            what = {"topic": rng.choice(TOPICS), "status": "edge" * (position % 512 < 2)}
            when = rng.randrange(3600) + 3600 * (position // 100)
            batch.append(entry(keys[rng.choice(ACTORS)], what, when=when))
        ledger.append(batch)


def label(name, value):
    # A term is cut at 160 bytes, so it also finds values that begin alike.
    return index.label(name, value), lambda e: str(e["what"].get(name))[:152] == value[:152]


def hours(first, last):
    low, high = first * 3600 + 5, last * 3600 + 5
    return index.period(low, high), lambda e: first <= e["when"] // 3600 <= last


conditions = st.one_of(
    st.sampled_from([*ACTORS, "nobody"]).map(lambda a: (index.actor(a), lambda e: e["who"] == a)),
    st.sampled_from(TOPICS[:5]).map(lambda topic: label("topic", topic)),
    st.just(label("status", "edge")),
    st.builds(hours, st.integers(0, 9), st.integers(0, 9)),
    st.text("01af", max_size=2).map(
        lambda start: (index.hash_prefix(start), lambda e: e["hash"].startswith(f"sha256:{start}"))
    ),
)
bounds = st.sampled_from([-5, 0, 1, 2, 255, 256, 257, 511, 512, 513, 768, 769, 2**70])


@pytest.mark.parametrize("size", [255, 512, 800])
def test_find_equals_a_scan(location, size):
    with Ledger(location, sync=False) as ledger:
        fill(ledger, size, random.Random(size))
    assert audit(location)
    with read(location) as view:
        stored = [(position, data) for position, data, _ in view.entries()]
        parsed = {at: json.loads(data) | {"hash": jep.digest(data)} for at, data in stored}

        @settings(max_examples=80, suppress_health_check=list(HealthCheck))
        @given(st.lists(conditions, max_size=3), st.just(1) | bounds, st.just(size) | bounds)
        def check(chosen, first, last):
            expected = [
                (at, data)
                for at, data in stored
                if first <= at <= last and all(holds(parsed[at]) for _, holds in chosen)
            ]
            terms = [term for term, _ in chosen]
            assert list(view.find(*terms, first=first, last=last)) == expected
            assert list(view.find(*terms, first=first, last=last, reverse=True)) == expected[::-1]

        check()
        some = stored[::7]
        assert list(view.find_any([index.event_id(parsed[at]["id"]) for at, _ in some])) == some


def test_a_writer_finds_its_own_and_others_entries_across_a_block(location):
    with Ledger(location, sync=False) as one, Ledger(location, sync=False) as two:
        key, expected = one.signer("agent"), []
        for ledger in (one, two, one, one, two, one):
            with ledger.transaction() as transaction:
                added = [entry(key) for _ in range(100)]
                expected += enumerate((each.data for each in added), transaction.size + 1)
                transaction.add(added)
                assert list(transaction.view.find(index.actor("agent"))) == expected
    assert audit(location)


@pytest.mark.parametrize("value", ["target", {"who": "a", "id": "target"}])
def test_a_typed_reference_of_an_old_event_is_indexed(value):
    old = {"nonce": "n", "who": "a", "when": 1, "ref": {"type": "jep:event", "value": value}}
    index.post(postings := {}, 1, old, "0" * 64)
    assert {index.refers_to("target"), index.event_id("n")} <= postings.keys()
