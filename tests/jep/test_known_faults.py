"""Faults that other implementations shipped, each as a kind."""

import string

import pytest

import jep
from tests.support.core import (
    HEADER,
    KEY,
    KEYS,
    b64,
    reference_result,
    signed_elsewhere,
    unsigned,
    verdict,
    wire,
)

PLACES = {
    "what": lambda value: {"what": {"x": value}},
    "array": lambda value: {"what": {"x": [[value]]}},
    "ext": lambda value: {"ext": {"x-any": {"x": value}}},
    "ref": lambda value: {"ref": {"type": "note", "value": 1, "x": value}},
}


@pytest.fixture(params=PLACES)
def holding(request):
    """Makes an unsigned event that holds a value, in each place where one may stand."""
    return lambda value: unsigned(**PLACES[request.param](value))


@pytest.mark.parametrize(
    "value, spelling",
    [
        ({"\ue000": 1, "\U0001f600": 2}, '{"\U0001f600":2,"\ue000":1}'),
        ({"a\uffff": 1, "a\U00010000": 2}, '{"a\U00010000":2,"a\uffff":1}'),
        ([1e-7, 1e-6, 0.00001, 5e-324], "[1e-7,0.000001,0.00001,5e-324]"),
        ([1.0, -0.0, 1e16, 1e21, 1.5e300], "[1,0,10000000000000000,1e+21,1.5e+300]"),
        ([1e20, float(1000000000000000128)], "[100000000000000000000,1000000000000000100]"),
        (
            [2**53, -(2**60), 2**80],
            "[9007199254740992,-1152921504606847000,1.2089258196146292e+24]",
        ),
        ("\u2028\u2029\x85\r\n", '"\u2028\u2029\x85\\r\\n"'),
        ("\uffff\ufdd0 e\u0301", '"\uffff\ufdd0 e\u0301"'),
    ],
    ids=ascii,
)
def test_awkward_values_cross_in_both_directions(holding, value, spelling):
    event = jep.sign(holding(value), KEY)
    assert spelling.encode() in event.json
    assert b"\n" not in event.json
    theirs = reference_result(event.json)
    assert (theirs["status"], theirs["event_hash"]) == ("valid", event.hash)
    for data in (event.json, wire(signed_elsewhere(holding(value)))):
        result = jep.validate(data, KEYS)
        assert result and result.event.hash == event.hash


@pytest.mark.parametrize(
    "signed, written, code",
    [
        (2**53, b"9007199254740993", "INVALID_JSON"),
        (1e18, b"1000000000000000001", "INVALID_JSON"),
        (1, b"1" * 5000, "INVALID_JSON"),
        (None, b"1e400", "INVALID_JSON"),
        (None, b"NaN", "INVALID_JSON"),
        ("\ufffd", rb'"\ud800"', "INVALID_JSON"),
        ("\ufffd\ufffd", rb'"\udc00\ud800"', "INVALID_JSON"),
        ("\ufffd", b'"\xed\xa0\x80"', "INVALID_JSON"),
        ({"\ufffd": 1}, rb'{"\udfff":1}', "INVALID_JSON"),
        ({"a": 1}, b'{"a":2,"a":1}', "DUPLICATE_MEMBER"),
        ({"a": 1}, b'{"a":1,"a":1}', "DUPLICATE_MEMBER"),
        ({"a": 1}, rb'{"\u0061":2,"a":1}', "DUPLICATE_MEMBER"),
        ({"😀": 1}, r'{"\ud83d\ude00":2,"😀":1}'.encode(), "DUPLICATE_MEMBER"),
        ({"a": 1}, b'{"a":1,"unknown":null}', "SIGNATURE_INVALID"),
        ("\u00e9", '"e\u0301"'.encode(), "SIGNATURE_INVALID"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_text_that_a_lax_reader_takes_for_the_signed_value(holding, signed, written, code):
    place = b'"x":[[%s]]' if "[[" in str(holding(0)) else b'"x":%s'
    good = jep.sign(holding(signed), KEY).json
    bad = good.replace(place % jep.canonicalize(signed), place % written)
    assert verdict(jep.validate(bad, KEYS)) == f"invalid {code}"
    assert reference_result(bad)["errors"][0]["code"] == f"ERR_{code}"


def test_a_repeated_member_of_the_header_is_refused():
    header = b'{"alg":"none","alg":"Ed25519","kid":"a#1"}'
    result = jep.validate(wire(signed_elsewhere(unsigned(), header)), KEYS)
    assert verdict(result) == "invalid SIGNATURE_CONTAINER_INVALID"


def test_a_signature_has_one_spelling():
    fields = signed_elsewhere(unsigned())
    sig = fields["sig"]
    endings = [sig[:-1] + last for last in string.ascii_letters + string.digits + "-_+/"]
    dressed = [sig + "==", sig + "\n", " " + sig, sig.replace("..", "=.."), sig + "."]
    dressed.append(sig.translate(str.maketrans("-_", "+/")))
    passing = {
        each for each in endings + dressed if jep.validate(wire(fields | {"sig": each}), KEYS)
    }
    assert passing == {sig}


def test_a_fourth_segment_is_a_fault_of_the_container_whatever_the_header_says():
    fields = signed_elsewhere(unsigned(), b'{"alg":"EdDSA"}')
    result = jep.validate(wire(fields | {"sig": fields["sig"] + ".AA"}), KEYS)
    assert verdict(result) == "invalid SIGNATURE_CONTAINER_INVALID"


def test_spare_bits_in_a_key_are_refused():
    jwk = KEY.public_jwk()
    with pytest.raises(jep.JepError, match=r"'a#1'.*base64url"):
        jep.Keys(jwk | {"x": jwk["x"][:-1] + chr(ord(jwk["x"][-1]) + 1)})


NEUTRAL = (1).to_bytes(32, "little")
PRIME = 2**255 - 19


@pytest.mark.parametrize("y", [1, 0, PRIME - 1, PRIME, PRIME + 1], ids=range(5))
def test_a_small_order_key_verifies_nothing(y):
    # With R neutral and S zero, the bare equation holds for at least one message in four.
    keys = jep.Keys(KEY.public_jwk() | {"x": b64(y.to_bytes(32, "little"))})
    sig = f"{b64(HEADER)}..{b64(NEUTRAL + bytes(32))}"
    for when in range(40):
        result = jep.validate(wire(unsigned(when=when, sig=sig)), keys)
        assert verdict(result) == "invalid SIGNATURE_INVALID"


def test_a_signature_shifted_by_the_group_order_is_refused():
    order = 2**252 + 27742317777372353535851937790883648493
    signature = KEY.sign(b"m")
    shifted = (int.from_bytes(signature[32:], "little") + order).to_bytes(32, "little")
    assert KEY.public.verifies(b"m", signature)
    assert not KEY.public.verifies(b"m", signature[:32] + shifted)
