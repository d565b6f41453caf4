"""Reading a span by the GenAI semantic conventions. Of each row of names, the newest is first."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.trace import StatusCode

import jep
from jep.canonical import Json
from jep.errors import Fault
from jepkit.integrations.calls import usage

_MODEL_OPERATIONS = ("chat", "generate_content", "text_completion", "embeddings")
_MODEL = ("gen_ai.response.model", "gen_ai.request.model")
_INPUT_TOKENS = ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens")
_OUTPUT_TOKENS = ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens")
# The last of each row is Pydantic AI's own.
_CONTENT = {
    "input": (
        "gen_ai.input.messages",
        "gen_ai.tool.call.arguments",
        "gen_ai.retrieval.query.text",
        "gen_ai.prompt",
        "tool_arguments",
    ),
    "output": (
        "gen_ai.output.messages",
        "gen_ai.tool.call.result",
        "gen_ai.retrieval.documents",
        "gen_ai.completion",
        "tool_response",
        "final_result",
    ),
}
_DEEPEST = 32


def is_genai(span: ReadableSpan) -> bool:
    # Some applications copy the conversation or the agent onto all spans, so those do not count.
    attributes = span.attributes or {}
    marks = ("gen_ai.operation.name", "gen_ai.tool.name", "gen_ai.system", "gen_ai.provider.name")
    return any(name in attributes for name in (*marks, *_MODEL, *_INPUT_TOKENS, *_OUTPUT_TOKENS))


class GenAiSpan:
    """A GenAI span as it is now."""

    def __init__(self, span: ReadableSpan) -> None:
        self.span = span
        self.attributes: dict[str, Any] = dict(span.attributes or {})
        self.operation = self._first("gen_ai.operation.name")
        self.tool = self._first("gen_ai.tool.name")
        self.agent = self._first("gen_ai.agent.name")
        self.conversation = self._first("gen_ai.conversation.id")
        self.is_tool = self.operation in ("execute_tool", "retrieval") or (
            not self.operation and bool(self.tool)
        )
        self.is_model = self.operation in _MODEL_OPERATIONS or not (self.operation or self.tool)

    @property
    def action(self) -> str:
        # A span's own name is free text, which must not stand in clear.
        return str((self.is_tool and self.tool) or self.operation or "ask")

    @property
    def model(self) -> Json:
        return {"model": str(self._first(*_MODEL) or "unknown")} if self.is_model else {}

    @property
    def usage(self) -> Json:
        return usage(self._first(*_INPUT_TOKENS), self._first(*_OUTPUT_TOKENS))

    @property
    def failed(self) -> bool:
        return self.span.status.status_code is StatusCode.ERROR or "error.type" in self.attributes

    @property
    def error(self) -> dict[str, str]:
        """The type, message and stack trace of the last exception, as far as the span has them."""
        known = {"type": self._first("error.type"), "message": self.span.status.description}
        for event in self.span.events:
            if event.name == "exception" and (attributes := event.attributes):
                for part in ("type", "message", "stacktrace"):
                    known[part] = attributes.get(f"exception.{part}") or known.get(part)
        return {part: str(text) for part, text in known.items() if text}

    def take(self, content: str) -> dict[str, object]:
        """Remove the "input" or "output" from the attributes, and give it as named evidence."""
        for name in _CONTENT[content]:
            if name in self.attributes:
                return {content: _decoded(self.attributes.pop(name))}
        return {}

    def rest(self) -> Json:
        events = [{"name": each.name, "attributes": each.attributes} for each in self.span.events]
        rest = {"name": self.span.name, "attributes": self.attributes, "events": events}
        return {name: _decoded(value) for name, value in rest.items()}

    def _first(self, *names: str) -> Any:
        return next((self.attributes[name] for name in names if name in self.attributes), None)


def _decoded(value: Any, depth: int = 0) -> Any:
    """`value` with the JSON in its strings parsed, so that redaction sees the names in it."""
    if depth > _DEEPEST:
        return value
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(Fault):
            value = jep.parse(value)
    if isinstance(value, Mapping):
        return {name: _decoded(member, depth + 1) for name, member in value.items()}
    if isinstance(value, list | tuple):
        return [_decoded(item, depth + 1) for item in value]
    return value
