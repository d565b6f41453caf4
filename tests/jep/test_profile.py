import json

import pytest

import jep
from jep.keys import did_key
from tests.support.core import KEY, KEYS, SEED, unsigned, verdict

BOUND = jep.Profile(binding="required")
NOT_BOUND = "invalid KEY_NOT_BOUND_TO_ACTOR"
OUT_OF_LIFE = "invalid KEY_NOT_VALID_AT_EVENT_TIME"
EVENT = jep.sign(unsigned(when=100), KEY)


@pytest.mark.parametrize(
    "kid, stated, binding, expected, check",
    [
        ("a#1", {}, "required", "valid", "pass"),
        ("k", {"actors": ["b", "a"]}, "required", "valid", "pass"),
        ("k", {}, "required", "indeterminate ACTOR_UNRESOLVED", "indeterminate"),
        ("k", {}, "if-stated", "valid", "not_checked"),
        ("k", {"actors": []}, "if-stated", NOT_BOUND, "fail"),
        ("ab#1", {}, "if-stated", NOT_BOUND, "fail"),
        ("b#1", {}, "any-actor", "valid", "not_checked"),
        ("b#1", {"revoked": True}, "any-actor", "invalid KEY_REVOKED", "fail"),
        ("b#1", {"revoked": True}, "none", "valid", "not_checked"),
        ("a#1", {"nbf": 100, "exp": 101}, "required", "valid", "pass"),
        ("a#1", {"nbf": 101}, "required", OUT_OF_LIFE, "fail"),
        ("a#1", {"exp": 100}, "required", OUT_OF_LIFE, "fail"),
        ("a#1", {"revoked_at": 100}, "required", "invalid KEY_REVOKED", "fail"),
        ("a#1", {"revoked_at": 101}, "required", "indeterminate KEY_REVOKED", "indeterminate"),
    ],
)
def test_binding(kid, stated, binding, expected, check):
    key = jep.SigningKey(SEED, kid)
    event, keys = jep.sign(unsigned(when=100), key), jep.Keys(key.public_jwk() | stated)
    result = jep.validate(event, keys, profile=jep.Profile(binding=binding))
    assert (verdict(result), result.checks["actor_binding"]) == (expected, check)
    assert result.checks["cryptographic"] == "pass"


def test_after_a_rotation_each_key_serves_its_own_period():
    new = jep.SigningKey.generate(KEY.kid)
    keys = jep.Keys({KEY.kid: [KEY.public_jwk() | {"exp": 100}, new.public_jwk() | {"nbf": 100}]})
    events = [jep.sign(unsigned(when=when), key) for key in (KEY, new) for when in (99, 100)]
    verdicts = [verdict(jep.validate(event, keys, profile=BOUND)) for event in events]
    assert verdicts == ["valid", OUT_OF_LIFE, OUT_OF_LIFE, "valid"]


@pytest.mark.parametrize(
    "loose, strict, expected",
    [
        ({}, {"revoked": True}, "invalid KEY_REVOKED"),
        ({"revoked_at": 500}, {"revoked_at": 50}, "invalid KEY_REVOKED"),
        ({"exp": 500}, {"exp": 50}, OUT_OF_LIFE),
        ({"nbf": 50}, {"nbf": 500}, OUT_OF_LIFE),
        ({}, {"actors": ["b"]}, NOT_BOUND),
        ({"actors": ["a", "b"]}, {"actors": ["b"]}, NOT_BOUND),
        ({}, {"kid": "another name", "revoked": True}, "invalid KEY_REVOKED"),
    ],
)
def test_the_stricter_listing_of_a_key_wins(tmp_path, loose, strict, expected):
    key = jep.SigningKey(SEED, "k")
    paths = tmp_path / "loose.json", tmp_path / "strict.json"
    for path, stated in zip(paths, (loose, strict), strict=True):
        path.write_text(json.dumps(key.public_jwk() | stated))
    event, profile = jep.sign(unsigned(when=100), key), jep.Profile(binding="if-stated")
    for keys in (jep.Keys.load(*paths), jep.Keys.load(*reversed(paths))):
        for copy in (keys, jep.Keys.of(keys), jep.Keys(keys.to_dict())):
            assert verdict(jep.validate(event, copy, profile=profile)) == expected


@pytest.mark.parametrize("members", [{}, {"aud": "B"}, {"aud": "b/"}])
def test_the_audience_must_match_exactly(members):
    profile = jep.Profile(audience="b")
    assert jep.validate(jep.sign(unsigned(aud="b"), KEY), KEYS, profile=profile)
    result = jep.validate(jep.sign(unsigned(**members), KEY), KEYS, profile=profile)
    assert verdict(result) == "invalid DOMAIN_REQUIREMENT_UNSATISFIED"


@pytest.mark.parametrize(
    "now, expected",
    [
        (39, "invalid TIMESTAMP_OUT_OF_WINDOW"),
        (40, "valid"),
        (110, "valid"),
        (111, "invalid EVENT_EXPIRED"),
        (None, "invalid EVENT_EXPIRED"),
    ],
)
def test_freshness(now, expected):
    assert verdict(jep.validate(EVENT, KEYS, profile=jep.Profile(max_age=10), now=now)) == expected


def test_the_result_names_every_component():
    profile = jep.Profile(binding="required", audience="b", max_age=0)
    assert jep.validate(EVENT, KEYS, profile=profile).to_dict()["profile"] == (
        "jep-core-0.7+x-jepkit.binding-required.v1+x-jepkit.audience.v1+x-jepkit.freshness.v1"
    )


@pytest.mark.parametrize(
    "choice", [{"binding": "yes"}, {"core": 0.6}, {"canonical": "sorted-json"}]
)
def test_an_unknown_choice_is_refused(choice):
    with pytest.raises(jep.JepError):
        jep.Profile(**choice)


# The did:key method's test vector for the Ed25519 seed of 32 zero bytes.
DID = "did:key:z6MkiTBz1ymuepAQ4HEHYSF1H8quG5GLVVQR3djdX3mDooWp"
DID_KIDS = [DID, f"{DID}#{DID[8:]}", f"{DID}#key-1"]
BY_DID = jep.Profile(binding="required", did_key=True)


def did_event(kid, who=DID, seed=bytes(32)):
    return jep.sign(unsigned(who=who), jep.SigningKey(seed, kid))


@pytest.mark.parametrize("kid", DID_KIDS)
def test_did_key_resolves_offline_when_chosen(kid):
    result = jep.validate(did_event(kid), jep.Keys(), profile=BY_DID)
    assert result and result.checks["actor_binding"] == "pass"
    assert did_key(result.key.raw) == DID
    assert verdict(jep.validate(did_event(kid), jep.Keys())) == "indeterminate KEY_UNRESOLVED"
    forged = jep.validate(did_event(kid, seed=SEED), jep.Keys(), profile=BY_DID)
    assert verdict(forged) == "invalid SIGNATURE_INVALID"


@pytest.mark.parametrize(
    "kid, who",
    [(DID, "a"), (DID, did_key(KEY.public.raw)), (DID + "x", DID)]
    + [(who, who) for who in (DID[:-1] + "0", DID[:-1] + "é", DID.replace("z6Mk", "z6LS"))],
)
def test_did_key_speaks_only_for_a_well_formed_self(kid, who):
    result = jep.validate(did_event(kid, who), jep.Keys(), profile=BY_DID)
    assert verdict(result) == "indeterminate KEY_UNRESOLVED"


@pytest.mark.parametrize("kid", DID_KIDS)
@pytest.mark.parametrize(
    "stated, expected", [({"revoked": True}, "invalid KEY_REVOKED"), ({"exp": 0}, OUT_OF_LIFE)]
)
def test_another_fragment_escapes_no_restriction(kid, stated, expected):
    keys = jep.Keys(jep.SigningKey(bytes(32), DID_KIDS[1]).public_jwk() | stated)
    assert verdict(jep.validate(did_event(kid), keys, profile=BY_DID)) == expected
