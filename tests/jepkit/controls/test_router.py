import asyncio

import pytest

from jepkit import Router
from tests.support.recording import written


def completion(content=None, **message):
    return {"choices": [{"message": {"content": content, **message}}]}


def calling(arguments, id):
    return completion(tool_calls=[{"id": id, "function": {"name": "f", "arguments": arguments}}])


def scripted(*replies):
    pending = list(replies)
    return lambda prompt, temperature: pending.pop(0)


def asks(path):
    return [event.what for event in written(path) if event.what["type"] == "jepkit.model"]


@pytest.mark.parametrize(
    ("first", "second", "escalated"),
    [
        (" Paris.\n", "paris", False),
        ("caf\u00e9", "cafe\u0301", False),
        ("-5", "5", True),
        ("2²", "22", True),
        ("1.5", "15", True),
        ("", "", True),
        (" ", ".", True),
        (".", ".", True),
        (None, None, True),
        ({"choices": []}, completion(), True),
        (completion(refusal="No."), completion(refusal="No."), True),
        (calling('{"a":1,"b":2}', "x"), calling('{"b": 2.0, "a": 1}', "y"), False),
        (calling('{"a":1}', "x"), calling('{"a":2}', "x"), True),
        (calling('{"a":1}', "x"), calling('{"a":true}', "x"), True),
        (calling("{broken", "x"), completion("text"), True),
    ],
)
def test_it_escalates_unless_two_answers_agree(recorder, path, first, second, escalated):
    router = Router(recorder, "a", cheap=scripted(first, second), strong=scripted(" Strong! "))
    answer = router.ask("?")
    assert answer.escalated == escalated
    assert answer.reply is (" Strong! " if escalated else first)
    assert [each["tier"] for each in asks(path)] == ["cheap", "cheap", *["strong"] * escalated]


@pytest.mark.parametrize(("strong", "changed"), [("YES.", False), ("no", True)])
def test_changed_compares_with_the_first_sample(recorder, path, strong, changed):
    async def later(prompt, temperature):
        return strong

    router = Router(recorder, "a", cheap=scripted("yes", "no"), strong=later)
    assert asyncio.run(router.ask_async("?"))[::4] == (strong, changed)
    assert [each.get("changed") for each in asks(path)] == [None, None, changed]


def test_cost_is_only_what_was_reported(recorder, path):
    usages = {"prompt_tokens": 7, "completion_tokens": 2}, {"cost": 0.25, "prompt_tokens": None}
    cheap = scripted(*(completion("x") | {"usage": usage} for usage in usages))
    Router(recorder, "a", cheap=cheap, strong=None).ask("a private question")
    reported = [(each.get("input_tokens"), each.get("cost")) for each in asks(path)]
    assert reported == [(7, None), (None, 0.25)]
    assert "private question" not in str([event.evidence for event in written(path)])


@pytest.mark.parametrize("temperature", [0, 0.0, -1, float("nan"), None])
def test_temperature_zero_is_refused(recorder, temperature):
    with pytest.raises(ValueError, match="temperature"):
        Router(recorder, "a", cheap=print, strong=print, temperature=temperature)


def test_a_model_s_failure_is_recorded_and_raised(recorder, path):
    with pytest.raises(IndexError):
        Router(recorder, "a", cheap=scripted("one", "two"), strong=scripted()).ask("?")
    assert [each["status"] for each in asks(path)] == ["success", "success", "failed"]
    with pytest.raises(TypeError, match="text or a chat completion"):
        Router(recorder, "a", cheap=scripted(42), strong=None).ask("?")


def test_an_async_model_is_refused_by_ask(recorder):
    async def model(prompt, temperature):
        return "x"

    with pytest.raises(TypeError, match="ask_async"):
        Router(recorder, "a", cheap=model, strong=model).ask("?")
