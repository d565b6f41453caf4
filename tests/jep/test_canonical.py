import enum
import json
import random
import struct
from collections import OrderedDict

import pytest
import rfc8785
from hypothesis import given
from hypothesis import strategies as st

import jep
from jep.canonical import MAX_DEPTH, MAX_SAFE_INTEGER

NAMES = st.text(max_size=4) | st.text("a\x7f\ud7ff\ue000\uffff\U00010000\U0001f600", max_size=3)
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-MAX_SAFE_INTEGER, MAX_SAFE_INTEGER)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(NAMES, inner, max_size=4),
    max_leaves=12,
)


@pytest.mark.parametrize("name", ["arrays", "french", "structures", "unicode", "values", "weird"])
def test_published_vectors(shared, name):
    given_, wanted = (shared / "jcs" / side / f"{name}.json" for side in ("input", "output"))
    assert jep.canonicalize(jep.parse(given_.read_bytes())) == wanted.read_bytes()


@given(VALUES)
def test_agrees_with_rfc8785_and_survives_a_second_reading(value):
    canonical = jep.canonicalize(value)
    assert canonical == rfc8785.dumps(value)
    assert jep.canonicalize(jep.parse(canonical)) == canonical
    assert jep.canonicalize(jep.parse(json.dumps(value, indent=1))) == canonical


def test_numbers_of_every_magnitude_agree_with_rfc8785():
    chance = random.Random(1)
    numbers = [chance.uniform(-10, 10) * 10.0**power for power in range(-30, 30) for _ in range(99)]
    numbers += [float(f"1e{power}") for power in range(-323, 309)]
    numbers += [struct.unpack("d", chance.randbytes(8))[0] for _ in range(2000)]
    numbers = [number for number in numbers if number - number == 0]
    canonical = jep.canonicalize(numbers)
    assert canonical == rfc8785.dumps(numbers)
    assert [float(number) for number in jep.parse(canonical)] == numbers


def test_every_character_is_written_as_rfc8785_writes_it():
    text = "".join(chr(point) for point in range(0x110000) if not 0xD800 <= point < 0xE000)
    assert jep.canonicalize(text) == rfc8785.dumps(text)


@pytest.mark.parametrize(
    "value",
    [float("nan"), float("inf"), 2**53 + 1, -(10**400), "\ud800", {"\udc00": 1}, {1: 2}, b"x", {3}],
    ids=lambda value: ascii(value)[:20],
)
def test_what_is_not_i_json_is_refused_wherever_it_sits(value):
    for holder in (value, [value], {"a": value}, {"\U0001f600": value}):
        with pytest.raises(jep.Fault) as caught:
            jep.canonicalize(holder)
        assert caught.value.code == "ERR_INVALID_JSON"


def test_subclasses_are_written_as_their_values_and_input_is_untouched():
    level, colour = enum.IntEnum("Level", "LOW"), enum.StrEnum("Colour", "RED")
    value = OrderedDict(b=(level.LOW, colour.RED), a=1.0)
    assert jep.canonicalize(value) == b'{"a":1,"b":[1,"red"]}'
    assert type(value["a"]) is float


@pytest.mark.parametrize("opening, closing", [("[", "]"), ('{"a":', "}")])
def test_depth_limit(opening, closing):
    deepest = opening * MAX_DEPTH + "1" + closing * MAX_DEPTH
    assert jep.canonicalize(jep.parse(deepest)) == deepest.encode()
    for depth in (MAX_DEPTH + 1, 100_000):
        with pytest.raises(jep.Fault, match="128 levels"):
            jep.parse(opening * depth + "1" + closing * depth)


def test_a_value_that_holds_itself_is_refused():
    loop = []
    loop.append(loop)
    with pytest.raises(jep.Fault, match="128 levels"):
        jep.canonicalize(loop)
