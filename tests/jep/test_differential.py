"""Generated and mutated events, judged by us and by the reference validators."""

import copy
import json
import random
from collections import Counter

import pytest
from jep_conformance import jep_validate as reference_06

import jep
from jep.legacy import sorted_json
from tests.support.core import (
    JWKS,
    KEY,
    KEYS,
    reference_result,
    signed_elsewhere,
    unsigned,
    verdict,
    wire,
)

DIGEST = jep.digest(b"")
NONCE = "0b9f5c1e-7d3a-4c2b-9e8f-1a2b3c4d5e6f"
VALUES = [
    *(None, True, False, 0, -1, 1.0, 0.1, 1e-7, 1e21, 2**53 - 1, 2**53, 1e20, 10**18 + 100),
    *("", "1", "J", "D", "T", "V", "a", "é", "\x00", "\uffff", "\u2028", "jep:event", "x-a"),
    *(DIGEST, DIGEST.upper(), DIGEST[:-1], DIGEST + "\n", "md5:a", "-:a", NONCE, NONCE.upper()),
    *(
        [],
        ["x-a"],
        ["a", "a"],
        [""],
        [[]],
        {},
        {"": {}},
        {"x-a": {}},
        {"\U0001f600": 1, "\ue000": 2},
    ),
    *({"who": "a", "id": "é"}, {"type": "t", "value": None}, jep.reference("a", "b", DIGEST)),
]
NAMES = [
    *("aud", "ref", "ext", "ext_crit", "id", "nonce", "hash"),
    *("type", "value", "claim", "scope", "result", "who", "other"),
]
SPLICES = [
    *(b"", b" ", b"\n", b"\x00", b"\xff", b"\xef\xbb\xbf", b".", b"=", b"-", b",", b"0", b"A"),
    *(
        b".0",
        b"e400",
        b"e-400",
        b"9" * 17,
        b"NaN",
        rb"\ud800",
        rb"\u0061",
        b'"who":"a",',
        b'"',
        b"}",
    ),
]
HEADERS = [{}] * 12 + [{"kid": "unknown"}, {"alg": "EdDSA"}, {"kid": 1}, {"crit": []}, {"b64": 1}]
WHATS = {
    "J": {"claim": "x"},
    "D": {"claim": "x", "delegatee": "b", "scope": {"n": 1.5}},
    "T": {"claim": "x", "target": "t", "termination_scope": "all"},
    "V": {"verification_scope": ["syntax"], "result": "pass"},
}


def objects(value):
    if isinstance(value, dict):
        yield value
        for item in value.values():
            yield from objects(item)


def mutate(fields, chance):
    holder = chance.choice([fields, *objects(fields)])
    name = chance.choice([*holder, *holder, *chance.sample(NAMES, 3)])
    if chance.random() < 0.2:
        holder.pop(name, None)
    else:
        holder[name] = copy.deepcopy(chance.choice(VALUES))


def generate(count, old=False):
    """Most events are damaged and then signed, so that only the rules can refuse them.

    Yields each event's bytes and the number of changes made to it.
    """
    chance = random.Random(7)
    for _ in range(count):
        verb = chance.choice("JDTV")
        fields = unsigned(verb=verb, what=copy.deepcopy(WHATS[verb]), ext={"x-a": {"n": 1}})
        fields["ref"] = chance.choice([DIGEST, jep.reference("a", "b", DIGEST)])
        if chance.random() < 0.05:
            fields["ext_crit"] = [chance.choice(["x-a", "x-b"])]
        if old:
            del fields["id"]
            fields["nonce"] = NONCE
        changes = chance.choice([0, 1, 1, 1, 2])
        for _ in range(changes):
            mutate(fields, chance)
        header = wire({"alg": "Ed25519", "kid": KEY.kid} | chance.choice(HEADERS))
        fields = signed_elsewhere(fields, header)
        if chance.random() < 0.15:
            changes += 1
            mutate(fields, chance)
        text = json.dumps(
            fields, ensure_ascii=chance.random() < 0.5, indent=chance.choice([None, 1])
        )
        data = text.encode()
        if chance.random() < 0.25:
            changes += 1
            at = chance.randrange(len(data) + 1)
            data = data[:at] + chance.choice(SPLICES) + data[at + chance.randrange(2) :]
        yield data, changes


def compare(data, changes):
    """The code that both give, or the name of a difference listed in spec_notes/jep.md."""
    ours, theirs = jep.validate(data, KEYS).to_dict(), reference_result(data)
    our_codes, their_codes = (
        [error["code"] for error in side["errors"]] for side in (ours, theirs)
    )
    if not their_codes:
        assert ours == theirs, data
        return "valid"
    assert our_codes, data
    if ours["event_hash"] is not None:
        assert ours["event_hash"] == theirs["event_hash"], data
    if their_codes == ["ERR_KEY_UNRESOLVED"] and ours["status"] == "invalid":
        assert ours["checks"]["extension_processing"] == "fail" or (
            our_codes == ["ERR_SIGNATURE_CONTAINER_INVALID"]
        ), data
        return "an unknown key hides nothing"
    assert ours["status"] == theirs["status"], data
    if their_codes[0] in our_codes:
        return their_codes[0]
    assert changes > 1 and ours["checks"]["syntax"] == "fail", data
    return "another of several faults"


def test_core_07_differs_only_as_listed():
    seen = Counter(compare(*case) for case in generate(6000))
    assert seen["valid"] > 1000
    assert len(seen) >= 17, seen  # the cases reach every code of plain Core


OLD = jep.Profile(core="0.6")


def test_core_06_gives_the_verdicts_of_its_reference_validator():
    seen = Counter()
    for data, _ in generate(3000, old=True):
        ours = jep.validate(data, KEYS, profile=OLD)
        try:
            event = reference_06.parse_json_text(data.decode())
        except ValueError:
            theirs = {"valid": False}
        else:
            theirs = reference_06.validate_event_obj(event, keys=JWKS)
        assert bool(ours) == theirs["valid"], data
        assert not ours or ours.event.hash == theirs["event_hash"]
        seen[ours.status] += 1
    assert min(seen["valid"], seen["invalid"]) > 500


def old_event(**members):
    fields = unsigned(nonce=NONCE, **members)
    del fields["id"]
    return fields


def test_no_decoder_is_a_fallback_and_messages_name_the_option():
    data = wire(signed_elsewhere(old_event(what={"n": 1e-7}), canonicalize=sorted_json))
    assert "--core 0.6" in jep.validate(data, KEYS).errors[0].message
    assert "--canonical sorted-json" in jep.validate(data, KEYS, profile=OLD).errors[0].message
    result = jep.validate(data, KEYS, profile=jep.Profile(core="0.6", canonical="sorted-json"))
    assert result and b"1e-07" in result.event.json
    assert result.event.identity == ("a", NONCE)
    assert not jep.validate(jep.sign(unsigned(), KEY), KEYS, profile=OLD)


@pytest.mark.parametrize("canonical", ["rfc8785", "sorted-json"])
def test_real_events_of_core_06(shared, canonical):
    folder, profile = shared / "traces/jep-api-0.6.0", jep.Profile(core="0.6", canonical=canonical)
    keys, lines = jep.Keys.load(folder / "keys.json"), (folder / "events.jsonl").read_bytes()
    verdicts = [verdict(jep.validate(line, keys, profile=profile)) for line in lines.splitlines()]
    assert verdicts == ["valid"] * 5 + ["invalid UNKNOWN_CRITICAL_EXTENSION"]
