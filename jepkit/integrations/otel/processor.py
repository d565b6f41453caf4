"""The span processor: a bounded queue between the application and the ledger."""

import os
import threading
import weakref
from collections.abc import Mapping
from contextlib import suppress

from opentelemetry.context import Context
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor
from opentelemetry.trace import SpanContext

from jep.errors import JepError
from jepkit.integrations.calls import Table, checked_effects
from jepkit.integrations.otel.conventions import GenAiSpan, is_genai
from jepkit.integrations.otel.tree import Node, Writer
from jepkit.recorder import Recorder
from jepkit.recorder.journal import log
from jepkit.recorder.labels import SideEffect

_LINGER = 0.05  # seconds that the thread waits for more work, and so may delay the exit
_BEFORE_FORK = 5000  # milliseconds


class JepkitSpanProcessor(SpanProcessor):
    """Records GenAI spans, after the fact and on a thread of its own.

    `agent` signs for spans that name none. `side_effects` are those of tools, by name. Spans that
    find `max_queue` others waiting are dropped, and a `jepkit.gap` event says how many.
    """

    def __init__(
        self,
        recorder: Recorder,
        agent: str = "agent",
        *,
        side_effects: Mapping[str, SideEffect] | None = None,
        max_queue: int = 10_000,
    ) -> None:
        if max_queue < 1:
            raise ValueError("max_queue must be at least 1")
        self._scribe = recorder.scribe
        self._writer = Writer(recorder, recorder.actor(agent), checked_effects(side_effects))
        self._max_queue = max_queue
        self._nodes: Table[Node] = Table()
        self._reset()
        self._scribe.journal.before_close.append(self.shutdown)
        _PROCESSORS.add(self)

    def on_start(self, span: ReadableSpan, parent_context: Context | None = None) -> None:
        try:
            node = Node(span, self._nodes.get(_key(span.parent)))
            # Kept past its end, for as long as a late child could be started from it.
            self._nodes.hold(_key(span.context), node, span)
            # A model's span tends to get its attributes late, so its start waits for its end.
            if is_genai(span) and not GenAiSpan(span).is_model:
                node.admitted = self._offer(node, None)
        except Exception as error:
            self._lose(error)

    def on_end(self, span: ReadableSpan) -> None:
        try:
            key = _key(span.context)
            node = self._nodes.get(key) or Node(span, self._nodes.get(_key(span.parent)))
            if is_genai(span):
                node.ended = span
                self._offer(node, span)
            else:
                node.skipped = True
        except Exception as error:
            self._lose(error)

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        """Whether the spans that have ended are in the ledger, or counted there as dropped."""
        return self._flush(timeout_millis / 1000)

    def shutdown(self) -> None:
        """Wait until all is written. Closing the recorder does so too."""
        self._flush(None)

    def _reset(self) -> None:
        self._changed = threading.Condition()
        self._queue: list[tuple[Node, ReadableSpan | None]] = []
        self._waiting = 0  # in the queue, or taken from it and not yet written
        self._dropped = 0
        self._asked = self._served = 0  # the number of the latest flush
        self._working = False
        self._written = True

    def _offer(self, node: Node, ended: ReadableSpan | None) -> bool:
        with self._changed:
            # A call that has a start always gets its end, or it would pass for a killed one.
            room = self._waiting < self._max_queue or node.admitted or node.call is not None
            if room:
                self._queue.append((node, ended))
                self._waiting += 1
            elif ended:
                self._dropped += 1
            self._wake()
        return room

    def _lose(self, error: Exception) -> None:
        self._complain(error)
        with self._changed:
            self._dropped += 1

    def _complain(self, error: Exception) -> None:
        # Only our own messages are known to hold none of a span's content.
        cause = str(error) if isinstance(error, JepError) else type(error).__name__
        log.error("a span was not recorded: %s", cause)

    def _wake(self) -> None:
        self._changed.notify_all()
        if not self._working:
            # No daemon, so that it is waited for even where atexit hooks do not run, as in a
            # child of multiprocessing. While the interpreter exits, no thread can start.
            with suppress(RuntimeError):
                threading.Thread(target=self._work, name="jepkit-otel", daemon=False).start()
                self._working = True

    def _flush(self, timeout: float | None) -> bool:
        with self._changed:
            self._asked = goal = self._asked + 1
            self._wake()
            if self._working:
                served = self._changed.wait_for(lambda: self._served >= goal, timeout)
                return served and self._written
            self._working = True
        self._work()
        return self._written

    def _work(self) -> None:
        while True:
            with self._changed:
                if not self._changed.wait_for(self._has_work, _LINGER):
                    self._working = False
                    return
                batch, self._queue, asked = self._queue, [], self._asked
            batch.reverse()
            while batch:
                self._write(*batch.pop())
            written = self._settle()
            with self._changed:
                self._served, self._written = asked, written
                self._changed.notify_all()

    def _has_work(self) -> bool:
        return bool(self._queue or self._dropped or self._served < self._asked)

    def _write(self, node: Node, ended: ReadableSpan | None) -> None:
        try:
            if not ended:
                with suppress(JepError):  # its end tries again
                    self._writer.begin(node)
            elif self._scribe.journal.closed:
                raise JepError("the recorder is closed")
            else:
                self._writer.finish(node, ended)
        except Exception as error:
            (self._lose if ended else self._complain)(error)
        with self._changed:
            self._waiting -= 1

    def _settle(self) -> bool:
        """Report what was dropped. Whether everything so far is committed."""
        with self._changed:
            dropped, self._dropped = self._dropped, 0
        if self._scribe.journal.closed:
            return self._written and not dropped
        try:
            if dropped:
                log.error("%d spans were dropped", dropped)
                self._writer.report_loss(dropped)
            self._scribe.journal.commit()
        except Exception as error:  # the events still wait, and go with the next commit
            self._complain(error)
            return False
        return True


def _key(context: SpanContext | None) -> object:
    return context and (context.trace_id, context.span_id)


_PROCESSORS: weakref.WeakSet[JepkitSpanProcessor] = weakref.WeakSet()


def _before_fork() -> None:
    """The child's spans will link to those that are open, so their starts must be committed."""
    for processor in list(_PROCESSORS):
        if processor._waiting:
            processor.force_flush(_BEFORE_FORK)


def _in_child() -> None:
    for processor in _PROCESSORS:
        processor._reset()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
