"""Spans as calls in the ledger. A child ends first, so it has its ancestors' starts written."""

import os
import weakref
from collections.abc import Iterator, Mapping

from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.trace import format_span_id, format_trace_id

from jepkit.event_types import CALL, GAP, MODEL
from jepkit.integrations import calls
from jepkit.integrations.otel.conventions import GenAiSpan, is_genai
from jepkit.recorder import Record, Recorder, Span, scope
from jepkit.recorder.labels import SideEffect
from jepkit.recorder.scope import Scope

_RECENT = 16  # how many of its children's failures a span remembers


class Node:
    """Any span. One that is not about GenAI yet may get its attributes later."""

    call: Span | None = None
    ended: ReadableSpan | None = None  # until it is written
    admitted = False  # its start found room in the queue
    skipped = False  # it ended, and is not about GenAI
    counted = False  # its end has usage
    covered = False  # a span inside it has usage
    failures: tuple[tuple[dict[str, str], Record], ...] = ()

    def __init__(self, span: ReadableSpan, parent: "Node | None") -> None:
        while parent and parent.skipped:
            parent = parent.parent
        self.parent: Node | None = parent
        self.live = weakref.ref(span)
        self.scope = scope.current()
        self.process = os.getpid()

    def ancestors(self) -> "Iterator[Node]":
        node = self.parent
        while node:
            yield node
            node = node.parent


class Writer:
    """For one thread at a time."""

    def __init__(
        self, recorder: Recorder, agent: str, side_effects: Mapping[str, SideEffect]
    ) -> None:
        self._recorder = recorder
        self._agent = agent
        self._side_effects = side_effects

    def begin(self, node: Node) -> None:
        """Write the starts that are missing, from the outermost GenAI span to this one."""
        missing, outer = [], None
        for each in (node, *node.ancestors()):
            if outer := each.call:
                break
            span = each.ended or each.live()
            # A span from before a fork is the other process's to write.
            if span and is_genai(span) and (each is node or each.process == node.process):
                missing.append((each, GenAiSpan(span)))
        for each, read in reversed(missing):
            outer = each.call = self._start(read, each.scope, outer)

    def finish(self, node: Node, span: ReadableSpan) -> None:
        self.begin(node)
        assert node.call
        assert span.end_time is not None
        call, read = node.call, GenAiSpan(span)
        evidence = read.take("input") | read.take("output") | {"span": read.rest()}
        if call.arguments is not None and call.arguments == evidence.get("input"):
            del evidence["input"]  # the start has it
        if read.is_tool and "output" in evidence:
            evidence["output"] = calls.tool_result(call, evidence["output"])
        what, error = read.model, read.error if read.failed else {}
        if error:
            evidence["error"] = error
            if "type" in error:
                what["error_type"] = call.scribe.label(error["type"].rpartition(".")[2])
            causes = [end for inner, end in node.failures if _passes_on(error, inner)]
            call.depends_on(*((cause, "caused-by") for cause in causes))
        # An agent, or a second instrumentation, repeats the usage of the spans inside it.
        if read.usage and not node.covered and not any(a.counted for a in node.ancestors()):
            what |= read.usage
            node.counted = True
            for ancestor in node.ancestors():
                ancestor.covered = True
        call.attach(evidence)
        call.describe(what)
        end = call.finish(status="failed" if read.failed else "success", at=span.end_time / 1e9)
        if error and (outer := next((a for a in node.ancestors() if a.call), None)):
            outer.failures = (*outer.failures[-_RECENT:], (error, end))
        node.ended, node.failures = None, ()

    def report_loss(self, spans: int) -> None:
        what = {"type": GAP, "action": "record_spans", "actor_kind": "system"}
        what |= {"side_effect": "read_only", "status": "failed"}
        self._recorder.record(self._agent, what | {"dropped": spans}, parent=None)

    def _start(self, read: GenAiSpan, around: Scope, outer: Span | None) -> Span:
        context, began = read.span.context, read.span.start_time
        assert context
        assert began is not None
        if outer:
            where = Scope(outer, (), outer.labels | around.labels, ())
        else:
            where = Scope(around.span, around.links, around.labels, ())
        side_effect = self._side_effects.get(read.action) if read.is_tool else None

        def keep_input(call: Span) -> None:
            # Any attribute may name a secret that stands bare in the input, or in an inner span.
            call.capture(read.rest())
            call.attach(given := read.take("input"))
            call.arguments = given.get("input")

        return calls.start(
            self._recorder,
            where,
            read.conversation,
            str(read.agent or (outer.who if outer else self._agent)),
            read.action,
            type=MODEL if read.is_model else CALL,
            kind="tool" if read.is_tool else "agent",
            side_effect="external_call" if read.is_model else side_effect or "unspecified",
            what={
                "after_the_fact": True,
                "trace_id": format_trace_id(context.trace_id),
                "span_id": format_span_id(context.span_id),
                **read.model,
            },
            at=began / 1e9,
            before=[keep_input],
        )


def _passes_on(outer: dict[str, str], inner: dict[str, str]) -> bool:
    """Whether `outer` is the exception `inner`, or shows it as a cause in its stack trace."""
    line = f"{inner.get('type')}: {inner.get('message')}"
    return outer == inner or line in outer.get("stacktrace", "")
