import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import jep
from tests.support.core import KEY, KEYS, signed_elsewhere, unsigned, verdict, wire

TARGET = jep.sign(unsigned(id="target"), KEY)
OTHER = jep.sign(unsigned(id="other"), KEY)


def test_a_result_claims_only_what_was_checked():
    event = jep.sign(unsigned(ref=TARGET.reference), KEY)
    report = jep.validate(event, KEYS).to_dict()
    checks = report.pop("checks")
    passed = {"syntax", "cryptographic", "event_identity", "extension_processing"}
    assert len(checks) == 10
    assert checks == {name: "pass" if name in passed else "not_checked" for name in checks}
    assert report == {
        "status": "valid",
        "mode": "archival",
        "profile": "jep-core-0.7",
        "conformance_class": "JEP-Baseline-Ed25519-JWS-JCS-0.7",
        "event_identity": {"who": "a", "id": "e1"},
        "event_hash": event.hash,
        "warnings": [],
        "errors": [],
    }


def test_an_unknown_key_is_indeterminate_and_falsy():
    result = jep.validate(TARGET, jep.Keys())
    assert not result and result.key is None
    assert verdict(result) == "indeterminate KEY_UNRESOLVED"


def test_no_byte_can_change_unnoticed():
    good = jep.sign(unsigned(aud="b", ref=TARGET.reference, ext={"x-a": {"n": 0.5}}), KEY).json
    for index, byte in enumerate(good):
        for edit in (b"", bytes([byte ^ 1]), bytes([byte ^ 0x20]), bytes([byte ^ 0x80])):
            assert not jep.validate(good[:index] + edit + good[index + 1 :], KEYS)


@given(st.binary() | st.text(st.characters(categories=["Cs", "P", "N"])))
def test_noise_is_invalid(data):
    assert jep.validate(data, KEYS).to_dict()["status"] == "invalid"


@pytest.mark.parametrize(
    "text", [r'{"\u001b[2J":1}', r'{"\u001b%s":1,"\u001b%s":2}' % (("x" * 9999,) * 2)], ids=len
)
def test_messages_are_short_and_hold_no_control_characters(text):
    (error,) = jep.validate(text, KEYS).errors
    assert error.message.isprintable() and len(error.message) < 400


@pytest.mark.parametrize(
    "header, expected",
    [
        ({"typ": "jep-event+jws", "b64": True}, "valid"),
        ({"note": "x" * 5000}, "valid"),
        ({"alg": "none"}, "invalid UNSUPPORTED_SIGNATURE_ALG"),
        ({"alg": "EdDSA"}, "invalid UNSUPPORTED_SIGNATURE_ALG"),
        ({"kid": ""}, "invalid SIGNATURE_CONTAINER_INVALID"),
        ({"crit": []}, "invalid SIGNATURE_CONTAINER_INVALID"),
        ({"b64": False}, "invalid SIGNATURE_CONTAINER_INVALID"),
        ({"kid": "b", "jwk": KEY.public_jwk()}, "indeterminate KEY_UNRESOLVED"),
    ],
)
def test_the_header_is_used_as_received(header, expected):
    spelled = json.dumps({"kid": KEY.kid, "alg": "Ed25519"} | header, indent=1).encode()
    assert verdict(jep.validate(wire(signed_elsewhere(unsigned(), spelled)), KEYS)) == expected


@pytest.mark.parametrize(
    "ref, found, expected",
    [
        (TARGET.reference, TARGET, "valid"),
        (TARGET.hash, TARGET, "valid"),
        (jep.reference("a", "target"), TARGET, "valid"),
        (TARGET.reference, None, "indeterminate REF_UNRESOLVED"),
        (TARGET.reference, OTHER, "invalid REF_IDENTITY_MISMATCH"),
        (jep.reference("a", "target", OTHER.hash), TARGET, "invalid REF_HASH_MISMATCH"),
        (TARGET.hash, OTHER, "invalid REF_HASH_MISMATCH"),
        (jep.reference("a", "target", "sha512:ab"), TARGET, "indeterminate HASH_ALG_UNSUPPORTED"),
    ],
)
def test_references(ref, found, expected):
    result = jep.validate(jep.sign(unsigned(ref=ref), KEY), KEYS, resolve=lambda _: found)
    assert verdict(result) == expected
    assert (result.checks["reference_integrity"] == "pass") == (expected == "valid")


def positive(body, event):
    if body["n"] <= 0:
        raise jep.Fault("ERR_EXTENSION_VALIDATION_FAILED", "n must be positive")


@pytest.mark.parametrize(
    "ext, critical, expected",
    [
        ({"x-known": {"n": 1}, "x-other": {}}, ["x-known"], "valid"),
        ({"x-known": {"n": 0}}, [], "invalid EXTENSION_VALIDATION_FAILED"),
        ({"x-known": {"n": "trips"}}, [], "indeterminate EXTENSION_VALIDATION_FAILED"),
        ({"x-known": {"n": 1}, "x-other": {}}, ["x-other"], "invalid UNKNOWN_CRITICAL_EXTENSION"),
        ({}, ["x-known"], "invalid EXTENSION_SCHEMA_INVALID"),
    ],
)
def test_extensions(ext, critical, expected):
    data = wire(signed_elsewhere(unsigned(ext=ext, ext_crit=critical)))
    assert verdict(jep.validate(data, KEYS, extensions={"x-known": positive})) == expected


def test_an_unknown_key_hides_no_failure():
    event = jep.sign(unsigned(ext={"x-a": {}}, ext_crit=["x-a"]), KEY)
    result = jep.validate(event, jep.Keys())
    assert verdict(result) == "invalid KEY_UNRESOLVED UNKNOWN_CRITICAL_EXTENSION"
