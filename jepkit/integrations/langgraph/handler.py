"""The callback handler."""

from collections.abc import Mapping, Sequence
from typing import Any
from uuid import UUID

from langchain_core.messages import ToolMessage
from langchain_core.outputs import LLMResult
from langgraph.callbacks import GraphCallbackHandler, GraphInterruptEvent
from langgraph.constants import TAG_HIDDEN
from langgraph.errors import GraphBubbleUp, ParentCommand

from jep.canonical import Json
from jepkit.event_types import MODEL
from jepkit.integrations import calls
from jepkit.integrations.langgraph.runs import Run
from jepkit.recorder import Recorder, Span
from jepkit.recorder.labels import SideEffect
from jepkit.recorder.wrappers import inside


class JepkitCallbackHandler(GraphCallbackHandler):
    """Records a graph or chain, its nodes, and its calls of models, tools and retrievers.

    `agent` signs. `side_effects` are those of tools, by name. Prompts, and the state that they are
    made of, leave only a salted digest unless `store_prompts` is true. Many runs can share one.
    """

    raise_error = True  # or a call whose start could not be recorded would run
    run_inline = True  # or each streamed token would cost a trip to another thread

    def __init__(
        self,
        recorder: Recorder,
        agent: str,
        *,
        side_effects: Mapping[str, SideEffect] | None = None,
        store_prompts: bool = False,
    ) -> None:
        self._recorder = recorder
        self._agent = recorder.actor(agent)
        self._side_effects = calls.checked_effects(side_effects)
        self._store_prompts = store_prompts
        self._runs: calls.Table[Run] = calls.Table()

    def on_chain_start(self, serialized: Json | None, inputs: Any, **about: Any) -> None:
        run, parent = self._enter(about)
        metadata, action = about.get("metadata") or {}, _name(serialized, about)
        after = []
        if parent:
            if run.task in (None, parent.task) or TAG_HIDDEN in (about.get("tags") or ()):
                return
            action, step = metadata.get("langgraph_node", action), metadata.get("langgraph_step", 0)
            after = parent.steps.leading_to(action, step, metadata.get("langgraph_triggers", ()))
            run.node = parent.steps, action, step
        self._start(run, about, action, after=after, before=[lambda s: self._prompt(s, inputs)])

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **_: Any) -> None:
        run = self._runs.pop(str(run_id), None)
        if not run or not run.span:
            return
        self._prompt(run.span, outputs, "output")
        if run.interrupted:
            _pause(run.span)
        end = run.span.finish()
        if run.node:
            steps, name, step = run.node
            steps.finished(name, step, end)

    def on_interrupt(self, event: GraphInterruptEvent) -> None:
        """The outermost graph swallows an interrupt, and would seem to have succeeded."""
        if run := self._runs.get(str(event.run_id)):
            run.interrupted = True

    def on_llm_start(self, serialized: Json | None, prompts: Sequence[Any], **about: Any) -> None:
        model = (about.get("metadata") or {}).get("ls_model_name") or _name(serialized, about)
        self._start(
            self._enter(about)[0],
            about,
            "ask",
            type=MODEL,
            side_effect="external_call",
            what={"model": str(model)},
            before=[lambda span: self._prompt(span, prompts[0] if len(prompts) == 1 else prompts)],
        )

    def on_chat_model_start(self, serialized: Json, messages: Sequence[Any], **about: Any) -> None:
        self.on_llm_start(serialized, messages, **about)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        if span := self._leave(run_id):
            choices = [choice for each in response.generations for choice in each]
            replies = [getattr(choice, "message", choice.text) for choice in choices]
            span.describe(_reported(replies[0] if replies else None, response.llm_output or {}))
            span.finish(replies[0] if len(replies) == 1 else replies)

    def on_tool_start(self, serialized: Json | None, input_str: str, **about: Any) -> None:
        name = str((serialized or {}).get("name") or _name(serialized, about))
        given = input_str if about.get("inputs") is None else about["inputs"]
        effect = self._side_effects.get(name, "unspecified")
        run, _ = self._enter(about)
        self._start(run, about, name, kind="tool", side_effect=effect, input=given)

    def on_tool_end(self, output: Any, *, run_id: UUID, **_: Any) -> None:
        if not (span := self._leave(run_id)):
            return
        if not isinstance(output, ToolMessage):
            span.finish(calls.tool_result(span, output))
            return
        if output.artifact is not None:
            span.attach({"artifact": output.artifact})
        if output.status == "error":  # the tool made a message of its own exception
            span.attach({"error": {"message": output.content}})
            span.finish(status="failed")
        else:
            span.finish(calls.tool_result(span, output.content))

    def on_retriever_start(self, serialized: Json | None, query: str, **about: Any) -> None:
        run, name = self._enter(about)[0], _name(serialized, about)
        self._start(run, about, name, kind="tool", side_effect="read_only", input=query)

    def on_retriever_end(self, documents: Sequence[Any], *, run_id: UUID, **_: Any) -> None:
        if span := self._leave(run_id):
            span.finish(documents)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        if isinstance(error, ParentCommand):  # a subgraph's way to return to its parent graph
            self.on_chain_end(error.args[0], run_id=run_id)
        elif span := self._leave(run_id):
            if isinstance(error, GraphBubbleUp):
                _pause(span)
            else:
                span.finish(error=error)

    on_llm_error = on_tool_error = on_retriever_error = on_chain_error

    def _enter(self, about: Json) -> tuple[Run, Run | None]:
        id, parent = about["run_id"], self._runs.get(str(about.get("parent_run_id")))
        run = Run(id, parent, (about.get("metadata") or {}).get("langgraph_checkpoint_ns"))
        if isinstance(id, UUID):  # which LangChain holds for as long as it can report on the run
            self._runs.hold(str(id), run, id)
        else:
            self._runs[str(id)] = run
        return run, parent

    def _start(self, run: Run, about: Json, action: str, **options: Any) -> None:
        thread = (about.get("metadata") or {}).get("thread_id")
        run.span = calls.start(self._recorder, run.inside, thread, self._agent, action, **options)
        run.inside = inside(run.span)

    def _leave(self, id: UUID) -> Span | None:
        run = self._runs.pop(str(id), None)
        return run.span if run else None

    def _prompt(self, span: Span, value: object, name: str = "input") -> None:
        span.keep(name, span.capture(value), None if self._store_prompts else {"capture": "digest"})


def _pause(span: Span) -> None:
    span.describe({"interrupted": True})
    span.finish(status="cancelled")


def _name(serialized: Json | None, about: Json) -> str:
    return str(about.get("name") or (serialized or {}).get("name") or "run")


def _reported(reply: object, summary: Json) -> Json:
    """The model and usage in a reply. Models without messages give them in a summary."""
    counts = getattr(reply, "usage_metadata", None) or summary.get("token_usage")
    counts = counts if isinstance(counts, Mapping) else {}
    what = calls.usage(
        counts.get("input_tokens", counts.get("prompt_tokens")),
        counts.get("output_tokens", counts.get("completion_tokens")),
        counts.get("total_cost"),
    )
    model = getattr(reply, "response_metadata", {}).get("model_name") or summary.get("model_name")
    return what | ({"model": str(model)} if model else {})
