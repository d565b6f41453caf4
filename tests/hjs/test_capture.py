import collections
import dataclasses
import datetime
import decimal
import enum
import json
from base64 import b64decode
from urllib.parse import quote, urlsplit

import httpx
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jep
from hjs.capture import MAX_SIZE, Capture
from hjs.redaction import Redaction
from hjs.redaction_known import Known

S = "Zq7xW2vK9m"
R = "[REDACTED]"


def take(value):
    return Capture(Redaction()).take(value)


@dataclasses.dataclass
class Login:
    user: str
    password: str


class Settings(pydantic.BaseModel):
    name: str
    held: pydantic.SecretStr


@dataclasses.dataclass
class Unshown:
    held: str = dataclasses.field(repr=False)


class UnshownModel(pydantic.BaseModel):
    held: str = pydantic.Field(repr=False)


class Slotted:
    __slots__ = ("password", "unset")

    def __init__(self):
        self.password = S

    def __repr__(self):
        return f"Slotted({self.password})"


class Shown:
    def __init__(self, shown):
        self.shown = shown

    def __repr__(self):
        return self.shown()


class Bare:
    password = ""

    def __init__(self):
        self.password = S

    def __repr__(self):
        return f"Bare({self.password})"


def cycle():
    items = [1]
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (Login("bob", S), {"user": "bob", "password": R}),
        (Settings(name="n", held=S), {"name": "n", "held": R}),
        (collections.namedtuple("P", "x token")(1, S), {"x": 1, "token": R}),
        (datetime.date(2026, 1, 2), "2026-01-02"),
        (decimal.Decimal("1.10"), "1.10"),
        (enum.Enum("Colour", {"RED": "r"}).RED, "r"),
        (b"text", {"utf8": "text"}),
        (b"\xff", {"base64": "/w=="}),
        (float("nan"), "nan"),
        (2**70, str(2**70)),
        pytest.param(10**5000, hex(10**5000), id="huge"),
        (cycle(), [1, "[CYCLE]"]),
        ((1, {2}), [1, [2]]),
        ({1: "a", "1": "b", (2, 3): "c"}, {"1": "a", "1 #1": "b", "[2,3]": "c"}),
        ("\ud800", "\\ud800"),
        pytest.param(Shown(lambda: 1 / 0), "<Shown>", id="failing repr"),
        (ValueError("no"), {"type": "ValueError", "message": "no"}),
    ],
)
def test_what_json_lacks_is_marked_inexact(value, expected):
    captured = take(value)
    assert jep.parse(captured.json) == expected
    assert "inexact" in captured.caveats


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(st.characters()), inner),
    max_leaves=10,
)


@given(JSON)
def test_a_value_without_caveats_is_the_original(value):
    captured = take(value)
    assert (jep.parse(captured.json) == value) or captured.caveats


def test_numbers_stay_numbers_unless_secret():
    value = {"max_tokens": 9, "cost": 0.5, "pin": 4821, "has_token": True, "echo": 4821}
    captured = take(value)
    assert captured.value == value | {"pin": R, "echo": R}
    assert captured.caveats == ("redacted",)
    assert take({"max_tokens": 9, "author": "Ann"})[:2] == ({"max_tokens": 9, "author": "Ann"}, ())


@pytest.mark.parametrize(
    "value",
    [
        {"first": f"saw {S}", "password": S},
        {f"token={S}": 1},
        {b"password": S},
        {"credentials": [{"deep": S}], "note": S},
        {"password": Login("bob", S), "note": S},
        [("Authorization", S), ("Accept", "*/*")],
        [(b"cookie", S.encode())],
        ["mysql", "-v", "--password", S],
        {"name": "DB_PASSWORD", "value": S},
        {"selector": "#password", "value": S},
        {"ParameterKey": "DBPassword", "ParameterValue": S},
        ("API Key", S),
        ["curl", "-u", f"bob:{S}"],
        ("docker", "login", "-p", S),
        ["mysql", f"-p{S}"],
        ["-----BEGIN PRIVATE KEY-----\n", f"{S}\n", "-----END PRIVATE KEY-----\n"],
        urlsplit(f"https://bob:{S}@x.test/"),
        httpx.Cookies({"sid": S}),
        httpx.Cookies({"sid": S}).jar,
        {"kty": "OKP", "d": S},
        {"code": "f(password=password)", "password": S},
        httpx.Headers({"x-api-key": S}),
        f"password={S}".encode(),
        bytearray(f"password={S}".encode()),
        Shown(lambda: f"Client(token='{S}')"),
        Bare(),
        Slotted(),
        Unshown(S),
        UnshownModel(held=S),
        KeyError({"secret": S}),
        [pydantic.SecretStr(S), S],
        [pydantic.SecretBytes(S.encode()), S],
    ],
)
def test_secrets_anywhere(value):
    captured = take(value)
    assert S.encode() not in captured.json
    assert "redacted" in captured.caveats


def test_binary_data_is_redacted_before_it_is_encoded():
    assert b64decode(take(b"\xff token=" + S.encode()).value["base64"]) == b"\xff token=[REDACTED]"


@given(st.text(min_size=4).map(lambda text: f"k{text}9"))
def test_a_secret_is_recognised_when_it_comes_back(secret):
    capture = Capture(Redaction())
    capture.take({"password": secret})
    for spelling in secret, repr(secret)[1:-1], json.dumps(secret)[1:-1], quote(secret):
        assert capture.take(f"<{spelling}").value == f"<{R}"


def test_a_short_secret_does_not_riddle_other_words():
    assert take({"pin": "a", "note": "a banana"}).value["note"] == f"{R} banana"


def test_each_of_many_secrets_is_found_and_the_rest_is_kept():
    rows = [{"link": f"/reset/t{n}x", "token": f"t{n}x", "n": n} for n in range(3000)]
    assert take(rows).value == [{"link": f"/reset/{R}", "token": R, "n": n} for n in range(3000)]


@given(st.sets(st.text("ab ", min_size=1, max_size=6)), st.text("ab ", max_size=30))
def test_many_secrets_are_found_wherever_few_are(secrets, text):
    few, many = Known(secrets), Known(secrets | {f"other{n}" for n in range(200)})
    assert set(few.find(text)) <= set(many.find(text))
    assert all(text[start:end] in secrets for start, end in many.find(text))


@pytest.mark.timeout(30)
def test_secrets_that_defeat_the_search_hide_the_text():
    value = {"secrets": ["a" * n + "b" for n in range(4, 600)], "text": "a" * 500_000 + " " + S}
    assert S.encode() not in take(value).json


def test_more_secrets_than_can_be_looked_for_hide_the_value(monkeypatch):
    monkeypatch.setattr("hjs.capture.MAX_SECRETS", 10)
    assert take({"note": S, "secrets": [*map(str, range(100, 120)), S]}).value == R


def test_a_small_number_beside_a_secret_is_not_one():
    assert take({"auth": {"retries": 3}, "count": 3}).value == {"auth": R, "count": 3}


def test_a_group_of_exceptions_keeps_their_messages():
    [inner] = take(ExceptionGroup("tasks", [ValueError("no route")])).value["exceptions"]
    assert inner == {"type": "ValueError", "message": "no route"}


def test_a_set_is_in_order():
    assert take({10, 9, 1000, -1}).value == [-1, 9, 10, 1000]
    assert take(set("qwertyuiop")).value == sorted("qwertyuiop")
    assert take({*"edcba", None}).value == [*"abcde", None]


def test_iterators_are_left_alone():
    numbers = iter([1, 2])
    take({"numbers": numbers, "token": numbers})
    assert list(numbers) == [1, 2]


def test_the_capture_shares_nothing_with_the_value():
    value = {"items": [1]}
    captured = take(value)
    value["items"].append(2)
    assert captured.value == {"items": [1]}


def nested(depth, width):
    value = []
    for _ in range(depth):
        value = [value] * width
    return value


@pytest.mark.parametrize(
    "make",
    [
        lambda: "x" * (8 * MAX_SIZE),
        lambda: bytes(8 * MAX_SIZE),
        lambda: [0] * MAX_SIZE,
        lambda: nested(5000, 1),
        lambda: nested(40, 3),
    ],
)
def test_large_values_are_cut_and_say_so(make):
    captured = take(make())
    assert "truncated" in captured.caveats
    assert len(captured.json) < 7 * MAX_SIZE
    jep.parse(captured.json)


def test_a_huge_argument_does_not_hide_the_next():
    capture = Capture(Redaction())
    assert capture.take({"text": "x" * 2 * MAX_SIZE, "password": S, "n": 1}).value["n"] == 1
    assert capture.take(S).value == R


def test_a_secret_across_the_cut_is_redacted():
    text = Capture(Redaction()).take("x" * 80 + " postgres://a:hunter2hunter2@db", room=108).value
    assert text.endswith("://a:[REDACTED][TRUNCATED]")
