import dataclasses
import enum
import functools
from collections import OrderedDict, namedtuple
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from uuid import UUID
from zoneinfo import ZoneInfo

import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jepkit import ApprovalRefused, ArgumentsUnfit
from jepkit.controls.approval.exact import encode
from jepkit.controls.approval.messages import Request
from tests.support.approvals import answer, asked
from tests.support.recording import written


@dataclasses.dataclass
class Line:
    cents: object


class Model(pydantic.BaseModel):
    cents: object


Pair = namedtuple("Pair", "a b")
Level = enum.IntEnum("Level", "LOW")

ALIKE = [
    *(1, 1.0, True, "1", b"1", bytearray(b"1"), Decimal(1), Decimal("1.0"), Level.LOW, Path("1")),
    *(0.0, -0.0, float("nan"), None, "None", "\u00e9", "e\u0301", "\ud800", b"\xff", UUID(int=1)),
    *(2**53, 2**53 + 1, float(2**53), str(2**53 + 1), 10**5000, 10**5000 + 1),
    *(date(2027, 1, 4), "2027-01-04", datetime(2027, 1, 4), timedelta(1)),
    *(datetime(2027, 1, 4, tzinfo=zone) for zone in (UTC, ZoneInfo("Europe/London"))),
    *([1, 2], (1, 2), Pair(1, 2), {1, 2}, [[1], 2], [[1, 2]], {1: 2}, {"1": 2}, {"cents": 1}),
    *(
        OrderedDict(a=1, b=2),
        OrderedDict(b=2, a=1),
        pydantic.SecretStr("a"),
        pydantic.SecretStr("b"),
    ),
    *(Line(1), Line(1.0), Model(cents=1), Model(cents=True)),
]


def test_values_that_look_alike_are_told_apart(shop):
    assert len(set(map(encode, ALIKE))) == len(ALIKE)
    for value, neighbour in zip(ALIKE, [*ALIKE[1:], ALIKE[0]], strict=True):
        token = answer(shop.ask(value))
        assert shop.refused(token, neighbour).code == "ERR_APPROVAL_MISMATCH"
        assert shop.spend(token, value) == "done"


values = st.recursive(
    st.sampled_from([None, True, 0, 1, 1.0, "", "1", "1:", b"", b"1"]),
    lambda inner: st.lists(inner, max_size=2) | st.tuples(inner, inner),
    max_leaves=4,
)


@given(st.lists(values, max_size=20))
def test_encodings_are_equal_exactly_where_reprs_are(many):
    pairs = {(repr(value), encode(value)) for value in many}
    assert len(pairs) == len(dict(pairs)) == len({encoded for _, encoded in pairs})


def test_how_a_call_is_spelled_does_not_matter(shop):
    @shop.recorder.trace("billing", requires_approval=True)
    def pay(to, fee=Decimal("0.5"), *rest, marker=object(), **more):  # noqa: B008
        return "done"

    request = asked(pay, {"a": 1, "b": 2}, x=1, y=2)
    assert Request.read(request).view["arguments"]["fee"] == "0.5"
    with shop.recorder.approval(answer(request)):
        with pytest.raises(ApprovalRefused):
            pay({"a": 1, "b": 2}, Decimal("0.5"), 3, x=1, y=2)
        assert pay(y=2, x=1, fee=Decimal("0.5"), to={"b": 2, "a": 1}) == "done"
    with pytest.raises(TypeError, match="to"):
        pay()
    with pytest.raises(ArgumentsUnfit):
        pay(1, **{"*rest": [3]})


class Account:
    def __init__(self, number, branch="north"):
        self.number, self._branch, self.connection, self.log = number, branch, object(), []

    def close(self):
        return self.number

    __call__ = close


def decorated(function):
    return functools.wraps(function)(lambda: function())


@pytest.mark.parametrize(
    "tool_of",
    [
        lambda gate, account: functools.partial(gate(Account.close), account),
        lambda gate, account: gate(account.close),
        lambda gate, account: gate(decorated(account.close)),
        lambda gate, account: gate(account),
        lambda gate, account: gate(functools.partial(Account.close, account)),
        lambda gate, account: gate(functools.partial(account.close)),
    ],
)
def test_an_approval_for_one_object_does_not_serve_another(shop, tool_of):
    gate = shop.recorder.trace("billing", requires_approval=True)
    request = asked(tool_of(gate, Account(1)))
    assert Request.read(request).view["arguments"]["self"] == {
        "(class)": "Account",
        "number": 1,
        "(bound, not shown)": "_branch",
        "(NOT bound: may be anything)": "connection, log",
    }
    same = Account(1)
    same.log.append("used")
    with shop.recorder.approval(answer(request)):
        for other in Account(2), Account(1, "south"):
            with pytest.raises(ApprovalRefused):
                tool_of(gate, other)()
        assert tool_of(gate, same)() == 1
    assert "north" not in request + str([event.evidence for event in written(shop.location)])


def test_a_partial_is_bound_to_its_function_and_its_arguments(shop):
    gate = shop.recorder.trace("billing", requires_approval=True)

    def pay(payee, cents):
        return payee

    def bill(payee, cents): ...

    with shop.recorder.approval(answer(asked(gate(functools.partial(pay, "ann")), 5))):
        for other in functools.partial(pay, "bob"), functools.partial(bill, "ann"):
            with pytest.raises(ApprovalRefused):
                gate(other)(5)
        assert gate(functools.partial(pay, "ann"))(5) == "ann"


def test_data_in_the_place_of_a_receiver_is_bound(shop):
    gate = shop.recorder.trace("billing", requires_approval=True)
    book = gate(lambda cls: cls)
    with shop.recorder.approval(answer(asked(book, Decimal(1)))), pytest.raises(ApprovalRefused):
        book(Decimal(2))


class Text(str):
    pass


def test_what_cannot_be_bound_or_shown_is_refused(shop):
    cycle = []
    cycle.append(cycle)
    for value in (object(), [iter(())], Line(print), Text("a"), cycle):
        with pytest.raises(ArgumentsUnfit, match="'order' has no exact encoding"):
            shop.refund(value)
    for value in ("a" * 2_000_000, list(range(200_000))):
        with pytest.raises(ArgumentsUnfit, match="too large to show"):
            shop.refund(value)
    assert {event.what.get("code") for event in written(shop.location)} == {"ERR_ARGUMENTS_UNFIT"}
