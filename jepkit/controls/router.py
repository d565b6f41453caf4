"""Model tiers: ask the cheap model twice, and the strong one only if the answers differ."""

import inspect
import math
import unicodedata
from collections.abc import Callable, Generator, Mapping
from contextlib import closing, suppress
from decimal import Decimal
from typing import Any, Literal, NamedTuple

import jep
from jep.errors import Fault
from jepkit.recorder import Decision, Recorder

Tier = Literal["cheap", "strong"]
Model = Callable[..., Any]  # called as model(prompt, temperature=...)


class Answer(NamedTuple):
    """`text` is as the model wrote it, or None for a tool call or a refusal: see `reply`."""

    text: str | None
    reply: Any
    tier: Tier
    escalated: bool
    changed: bool  # from the cheap model's first answer


def normalized(text: str) -> str:
    """Without what never changes an answer: case, spacing and a closing full stop."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split()).removesuffix(".")


class Router:
    """Each model returns text or an OpenAI-style chat completion, as an object or a dict."""

    def __init__(
        self,
        recorder: Recorder,
        agent: str,
        *,
        cheap: Model,
        strong: Model,
        temperature: float = 1.0,
        normalize: Callable[[str], object] = normalized,
    ) -> None:
        if not (isinstance(temperature, int | float) and 0 < temperature < math.inf):
            raise ValueError("temperature must be above zero, or two samples agree however wrong")
        self._recorder, self._agent = recorder, agent
        self._models: dict[Tier, Model] = {"cheap": cheap, "strong": strong}
        self._temperature, self._normalize = temperature, normalize

    def ask(self, prompt: object) -> Answer:
        with self._recorder.decision(self._agent, "route") as decision:
            route, reply = self._route(decision, prompt), None
            while not isinstance(step := route.send(reply), Answer):
                try:
                    reply = self._models[step](prompt, temperature=self._temperature)
                except Exception as error:
                    route.throw(error)
                if inspect.iscoroutine(reply):
                    with closing(reply):
                        raise TypeError("the model is async, so use `await router.ask_async(...)`")
        return step

    async def ask_async(self, prompt: object) -> Answer:
        with self._recorder.decision(self._agent, "route") as decision:
            route, reply = self._route(decision, prompt), None
            while not isinstance(step := route.send(reply), Answer):
                try:
                    reply = self._models[step](prompt, temperature=self._temperature)
                    reply = await reply if inspect.isawaitable(reply) else reply
                except Exception as error:
                    route.throw(error)
        return step

    def _route(self, decision: Decision, prompt: object) -> Generator[Tier | Answer, Any, None]:
        """Yields the tier to ask and is sent its reply, until it yields the answer."""
        first, answer = yield from self._sample(decision, prompt, "cheap")
        second, _ = yield from self._sample(decision, prompt, "cheap")
        if first is None or first != second:
            _, answer = yield from self._sample(decision, prompt, "strong", first)
        decision.did(answer.text)
        yield answer

    def _sample(
        self, decision: Decision, prompt: object, tier: Tier, earlier: object = None
    ) -> Generator[Tier, Any, tuple[object, Answer]]:
        name = getattr(self._models[tier], "__name__", tier)
        escalated = tier == "strong"
        what: dict[str, object] = {"sampled": True, "escalated": escalated}
        try:
            reply = yield tier
            said = _said(reply)
            meaning = self._meaning(said)
        except Exception as error:
            what |= {"status": "failed", "error_type": type(error).__name__}
            decision.asked(name, tier=tier, prompt=prompt, what=what)
            raise
        changed = escalated and meaning != earlier
        usage = _member(reply, "usage")
        decision.asked(
            model if isinstance(model := _member(reply, "model"), str) else name,
            tier=tier,
            input_tokens=_reported(usage, "prompt_tokens"),
            output_tokens=_reported(usage, "completion_tokens"),
            cost=_reported(usage, "cost"),
            prompt=prompt,
            response=said,
            what=what | {"changed": changed} if escalated else what,
        )
        return meaning, Answer(said.get("content"), reply, tier, escalated, changed)

    def _meaning(self, said: dict[str, Any]) -> object:
        """What is compared. None for a refusal or an empty answer, which agree with nothing."""
        if "tool_calls" in said:
            return ("calls", jep.canonicalize(said["tool_calls"]))  # in Python, 1 equals True
        if "refusal" in said or not said.get("content", "").strip():
            return None
        text = self._normalize(said["content"])
        return None if text is None or text == "" else ("text", text)


def _said(reply: object) -> dict[str, Any]:
    """The content, refusal and tool calls that a reply has."""
    if reply is None or isinstance(reply, str):
        return {} if reply is None else {"content": reply}
    choices = _member(reply, "choices")
    if not isinstance(choices, list | tuple):
        raise TypeError(f"a model returns text or a chat completion, not {type(reply).__name__}")
    message = _member(choices[0], "message") if choices else None
    said = {
        "content": _member(message, "content"),
        "refusal": _member(message, "refusal") or None,
        "tool_calls": list(map(_tool_call, _member(message, "tool_calls") or ())) or None,
    }
    if not isinstance(said["content"], str | None):
        raise TypeError("the content of a chat completion must be text or null")
    return {name: value for name, value in said.items() if value is not None}


def _tool_call(call: object) -> dict[str, object]:
    """Without its id, which is new in every reply."""
    if custom := _member(call, "custom"):
        return {"name": _member(custom, "name"), "input": _member(custom, "input")}
    function = _member(call, "function")
    arguments = _member(function, "arguments")
    with suppress(Fault):  # a model may write arguments that are not JSON
        arguments = jep.parse(arguments) if isinstance(arguments, str) else arguments
    return {"name": _member(function, "name"), "arguments": arguments}


def _reported(usage: object, name: str) -> Any:
    number = _member(usage, name)
    is_number = type(number) in (int, float, Decimal)
    return number if is_number and math.isfinite(number) and number >= 0 else None


def _member(holder: object, name: str) -> Any:
    return holder.get(name) if isinstance(holder, Mapping) else getattr(holder, name, None)
