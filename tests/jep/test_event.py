import subprocess
import sys
import time
import uuid

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import given
from hypothesis import strategies as st

import jep
from jep.event import MAX_EVENT_BYTES
from tests.support.core import KEY, KEYS, SEED, reference_result, unsigned, verdict


def test_known_answer():
    key = jep.SigningKey(SEED, "k")
    event = jep.sign(jep.judgment("a", {"claim": "x"}, id="e1", when=1), key)
    assert key.public_jwk()["x"] == "A6EHv_POEL4dcN0Y50vAmWfk1jCbpQ1fHdyGZBJVMbg"
    assert event.payload == (
        b'{"id":"e1","jep":"1","verb":"J","what":{"claim":"x"},"when":1,"who":"a"}'
    )
    assert event.fields["sig"] == (
        "eyJhbGciOiJFZDI1NTE5Iiwia2lkIjoiayJ9..pnv6jSF1y1EX_60HYXVWvleZzEGz4voO0Uqhz_bmkV3bU4zdmRJc"
        "IYugbYaiSBUZiu_ynBB-mxCi0Dsnmu35Cw"
    )
    assert event.hash == "sha256:c9ad3d36a5364297f054da4f9c157210c176b30870f4d79e98a28b1e35cfc673"
    assert event.identity == ("a", "e1")


def test_the_reference_validator_accepts_every_verb():
    grant = jep.sign(jep.delegation("a", {"delegatee": "b", "scope": None}), KEY)
    for fields in (
        jep.judgment("a", jep.digest(b"x"), ref=grant.hash, aud="b", ext={"x-a": {}}, ext_crit=[]),
        jep.termination("a", {"termination_scope": "all"}, ref=grant),
        jep.verification("a", {"verification_scope": ["syntax"], "result": 1}, ref=grant),
    ):
        assert reference_result(jep.sign(fields, KEY).json)["status"] == "valid"
    assert reference_result(grant.json)["status"] == "valid"
    assert fields["ref"] == jep.reference(*grant.identity, grant.hash)


def test_defaults_are_a_new_uuid_and_the_time():
    events = [jep.judgment("a", {"claim": "x"}) for _ in range(1000)]
    assert len({event["id"] for event in events}) == 1000
    assert {uuid.UUID(event["id"]).version for event in events} == {7}
    assert abs(events[0]["when"] - time.time()) < 60


def test_signing_again_keeps_identity_and_payload_but_not_the_hash():
    first, second = (jep.sign(unsigned(), key) for key in (KEY, jep.SigningKey.generate("a#2")))
    assert (first.identity, first.payload) == (second.identity, second.payload)
    assert first.hash != second.hash
    reread = jep.Event(first.json)
    assert (reread, reread.identity, reread.payload) == (first, first.identity, first.payload)


def test_an_event_and_its_source_do_not_affect_each_other():
    source = unsigned()
    event = jep.sign(source, KEY)
    assert source == unsigned()
    source["what"]["claim"] = source["id"] = "changed"
    assert (event.fields["what"], event.identity) == ({"claim": "x"}, ("a", "e1"))


ANYTHING = st.recursive(
    st.sampled_from(["J", "D", "1", "", "\ud800", "md5:a", None, True, 1.0, 2**53, 2**53 + 1])
    | st.floats()
    | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.tuples(inner)
        | st.dictionaries(st.sampled_from(["type", "value", "x", "", "\U0001f600", 1]), inner)
    ),
    max_leaves=4,
)


@given(st.sampled_from([*unsigned(), "aud", "ref", "ext", "sig", "nonce"]), ANYTHING)
def test_whatever_is_signed_validates(name, value):
    for fields in (unsigned(**{name: value}), unsigned(what={"claim": value})):
        try:
            event = jep.sign(fields, KEY)
        except jep.Fault:
            continue
        assert jep.validate(event.json, KEYS).event == event
        assert jep.validate(event, KEYS)
        assert reference_result(event.json)["status"] == "valid"


def test_signing_refuses_a_critical_extension_that_is_absent():
    with pytest.raises(jep.Fault, match="critical but not in ext"):
        jep.sign(unsigned(ext_crit=["x-a"]), KEY)


def test_size_limit():
    room = MAX_EVENT_BYTES - len(jep.sign(unsigned(what={"x": ""}), KEY).json)
    largest = jep.sign(unsigned(what={"x": "x" * room}), KEY)
    assert jep.validate(largest.json, KEYS)
    with pytest.raises(jep.Fault, match="1 MiB"):
        jep.sign(unsigned(what={"x": "é" * (room // 2 + 1)}), KEY)
    assert verdict(jep.validate(largest.json + b" ", KEYS)) == "invalid INVALID_JSON"


def test_depth_limit_counts_the_event_itself():
    what = jep.parse('{"a":' * 127 + "1" + "}" * 127)
    assert jep.validate(jep.sign(unsigned(what=what), KEY), KEYS)
    with pytest.raises(jep.Fault, match="128 levels"):
        jep.sign(unsigned(what={"a": what}), KEY)


class Service:
    kid = KEY.kid
    public_jwk = KEY.public_jwk

    def __init__(self, seed):
        self.sign = Ed25519PrivateKey.from_private_bytes(seed).sign


def test_an_outside_signer_is_used_and_checked():
    assert jep.sign(unsigned(), Service(SEED)) == jep.sign(unsigned(), KEY)
    with pytest.raises(jep.JepError, match="its own key refuses"):
        jep.sign(unsigned(), Service(bytes(32)))


def test_importing_core_loads_no_database_client_or_command_line():
    heavy = {"sqlite3", "httpx", "typer", "rich", "cryptography", "jep.ledger"}
    code = "import sys, jep; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "jep" in loaded and heavy.isdisjoint(loaded)
