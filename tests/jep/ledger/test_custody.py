"""Rotation, revocation and succession take effect by position, and an auditor's keys outrank."""

from dataclasses import replace

import pytest

import jep
from jep.errors import JepError
from jep.keys import PublicKey
from jep.ledger import KeyRetired, Ledger, checkpoint, custody, statements
from jep.ledger.rules import Rules
from tests.support.ledgers import (
    add,
    audit,
    codes,
    entry,
    events,
    ledger_keys,
    resigned,
    rewrite,
    stolen_key,
)
from tests.support.stores import sql


@pytest.fixture
def ledger(path):
    with Ledger(path, sync=False) as opened:
        yield opened


def pinning(path, *keys):
    return audit(path, keys=jep.Keys.of([*ledger_keys(path), *keys]))


@pytest.mark.parametrize(
    ("retire", "code"),
    [(custody.rotate, "ERR_KEY_NOT_VALID_AT_EVENT_TIME"), (custody.revoke, "ERR_KEY_REVOKED")],
)
def test_history_stays_valid_and_backdating_gains_nothing(location, retire, code):
    with Ledger(location) as ledger, Ledger(location) as elsewhere:
        add(ledger)
        old = ledger.signer("agent")
        retire(elsewhere, "agent")
        backdated = entry(ledger.signer("agent"), when=1)  # it has not seen the change yet
        with pytest.raises(KeyRetired):
            ledger.append([backdated])
        size = add(ledger)
        assert ledger.signer("agent").public != old.public
        assert elsewhere.signer("agent").public == ledger.signer("agent").public
    assert audit(location)
    rewrite(location, [*events(location), backdated.data], stolen_key(location))
    report = audit(location)
    assert (report.first_bad, codes(report)) == (size + 1, {code})


def test_a_key_counts_only_after_its_registration(ledger, path):
    add(ledger)
    genesis, registration, event = events(path)
    rewrite(path, [genesis, event, registration], stolen_key(path))
    assert (audit(path).first_bad, codes(audit(path))) == (2, {"ERR_KEY_NOT_VALID_AT_EVENT_TIME"})


def test_a_revoked_key_cannot_return_under_another_name(ledger):
    key = ledger.signer("agent")
    custody.revoke(ledger, "agent")
    key.kid, key.public = "other#1", replace(key.public, kid="other#1")
    with pytest.raises(KeyRetired):
        ledger.append([entry(key)])


def test_any_key_of_the_succession_verifies_the_ledger(location):
    with Ledger(location) as ledger, Ledger(location) as elsewhere:
        kept = []
        for _ in range(2):
            add(ledger)
            kept.append(ledger.head())
            custody.rotate_ledger_key(elsewhere)
        add(ledger)
    keys = list(ledger_keys(location))
    assert len(keys) == 3
    for key in keys:
        assert audit(location, keys=jep.Keys.of([key]), expect=kept)


def test_a_retired_ledger_key_cannot_go_on(ledger, path):
    add(ledger)
    old, before = stolen_key(path), events(path)
    custody.rotate_ledger_key(ledger)
    both = ledger_keys(path)
    rewrite(path, events(path), old)
    assert codes(audit(path, keys=both)) == {"ERR_CHECKPOINT_INVALID"}
    rewrite(path, before, old)
    report = audit(path, keys=both)
    assert (report.status, codes(report)) == ("indeterminate", {"ERR_LEDGER_KEY_SUPERSEDED"})


def test_the_auditors_newest_ledger_key_must_not_be_revoked(ledger, path):
    custody.rotate_ledger_key(ledger)
    first, second = ledger_keys(path)
    assert audit(path, keys=jep.Keys.of([replace(first, revoked=True), second]))
    for keys in ([first, replace(second, revoked=True)], [replace(first, revoked=True)]):
        assert codes(audit(path, keys=jep.Keys.of(keys))) == {"ERR_KEY_REVOKED"}


def test_a_pinned_actor_is_followed_through_rotations_but_not_replaced(ledger, path):
    pin = ledger.signer("agent").public
    for _ in range(2):
        add(ledger)
        custody.rotate(ledger, "agent")
    add(ledger)
    assert pinning(path, pin)
    assert codes(pinning(path, replace(pin, revoked=True))) == {"ERR_KEY_REVOKED"}
    position = ledger.append([entry(jep.SigningKey.generate("agent#9"))])
    assert audit(path)
    report = pinning(path, pin)
    assert (report.first_bad, codes(report)) == (position, {"ERR_KEY_NOT_BOUND_TO_ACTOR"})


def test_the_operator_cannot_get_round_a_pin(ledger, path):
    own, forged = jep.SigningKey.generate("alice#1"), jep.SigningKey.generate("alice#2")
    ledger.append([entry(own)])
    with ledger.transaction() as transaction:
        transaction.admit([(service := jep.SigningKey.generate("service#1")).public])
        transaction.state(statements.imported(1, Rules(any_actor=True)))
        position = transaction.add([entry(service, who="alice")])
    assert audit(path)
    assert pinning(path, own.public).first_bad == position
    unendorsed = statements.rotation(ledger.origin, forged, forged.public)
    unendorsed["replaces"] = own.public_jwk()
    entries, key = events(path), stolen_key(path)
    rewrite(path, [*entries[:3], resigned(entries[3], key, what=unendorsed)], key)
    assert codes(audit(path)) == {"ERR_LEDGER_STATEMENT"}


def test_the_report_counts_the_events_that_no_pin_judged(ledger, path):
    add(ledger, 2, "agent")
    add(ledger, 3, "other")
    stranger = jep.SigningKey.generate("stranger#1").public
    assert not pinning(path, stranger).protections["pinned_actors"]
    report = pinning(path, ledger.signer("agent").public)
    assert report.protections["pinned_actors"]
    assert any("Whose keys signed 3 events" in line for line in report.unproven)


def test_an_actor_with_a_hash_in_its_name_is_nobody_else(ledger, path):
    names = ["a", "a#b", "a%23b", "a#1", "a#"]
    for name in names:
        add(ledger, actor=name)
    custody.rotate(ledger, "a#b")
    with Ledger(path) as reopened:
        keys = {name: reopened.signer(name) for name in names}
        assert add(reopened, actor="a#b") == 13  # no key was registered again
    for name, key in keys.items():
        assert [other for other in [*names, ledger.origin] if key.public.belongs_to(other)] == [
            name
        ]
    assert [key.kid for _, key in custody.revoke(ledger, "a")] == ["a#1"]
    assert audit(path).checks["actor_binding"] == "pass"
    position = ledger.append([entry(keys["a#b"], who="a")])
    assert audit(path).first_bad == position


def test_a_pinned_actor_s_key_vouches_for_no_ledger(ledger, path):
    clerk = jep.SigningKey.generate("clerk#1")
    genesis = entry(clerk, statements.genesis(clerk.public)).data
    sql(path, "UPDATE head SET checkpoint = ?", [checkpoint.sign("clerk", 1, bytes(32), clerk)])
    rewrite(path, [genesis], clerk)
    assert codes(audit(path, keys=jep.Keys.of([clerk.public]))) == {"ERR_KEY_UNRESOLVED"}


def test_changes_that_make_no_sense_are_refused(ledger, path):
    add(ledger)
    other, size = ledger.signer("other"), ledger.head().size
    stranger = jep.SigningKey.generate("stranger#1")
    for attempt, message in [
        (lambda: custody.revoke(ledger, "nobody"), "no key in force"),
        (lambda: custody.revoke(ledger, ledger.origin), "ledger's own key"),
        (lambda: ledger.signer(ledger.origin), "ledger's name"),
        (lambda: custody.rotate(ledger, "agent", other), "is not a key of 'agent'"),
        (lambda: custody.rotate(ledger, "agent", new=other.public), "not a new key"),
        (lambda: custody.rotate(ledger, "agent", new=stranger.public), "does not belong"),
    ]:
        with pytest.raises(JepError, match=message):
            attempt()
    assert ledger.head().size == size


def counting(monkeypatch, method):
    calls, original = [], getattr(PublicKey, method)
    monkeypatch.setattr(PublicKey, method, lambda *given: calls.append(1) or original(*given))
    return calls


def test_many_keys_under_one_kid_cost_one_try_each(ledger, path, monkeypatch):
    ledger.append([entry(key := jep.SigningKey.generate("agent#1"))])
    for _ in range(200):
        ledger.append([entry(jep.SigningKey.generate(key.kid))])
    tries = counting(monkeypatch, "verifies")
    assert audit(path)
    assert len(tries) < 5 * 200


def test_many_pinned_actors_cost_no_scan(ledger, path, monkeypatch):
    keys = [jep.SigningKey.generate(f"agent-{number}#1") for number in range(200)]
    ledger.append([entry(key) for key in keys])
    looks = counting(monkeypatch, "belongs_to")
    add(ledger, actor="new")
    assert len(looks) < 5
    assert pinning(path, *(key.public for key in keys))
    assert len(looks) < 20 * 200
