"""What the gated calls in one run of a node share: LangGraph's list of resume values.

A node runs again from its top at each resume, and `interrupt` hands out that list in order. A call
that has been decided asks no more, so it leaves a note behind its tokens, and later reads up to the
note. That keeps the node's own interrupts in step, and gives the call's result a place in the
checkpoint. The scratchpad is LangGraph's internal, and only this module touches it.
"""

import copy
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self
from weakref import WeakKeyDictionary

from langchain_core.runnables.config import var_child_runnable_config
from langgraph._internal._constants import (
    CONFIG_KEY_CHECKPOINTER,
    CONFIG_KEY_SCRATCHPAD,
    CONFIG_KEY_SEND,
    RESUME,
)
from langgraph.errors import GraphInterrupt
from langgraph.runtime import get_runtime
from langgraph.types import Interrupt, interrupt

from jep.canonical import Json

_NOTE = "jepkit.gated-call.v1"


@dataclass
class Shared:
    turn: threading.Lock = field(default_factory=threading.Lock)
    thread: int | None = None  # the one whose turn it is
    calls: Counter[object] = field(default_factory=Counter)
    answers: list[object] = field(default_factory=list)  # the resume values taken, without notes
    passed: set[int] = field(default_factory=set)  # the `id` of each note taken
    paused: tuple[Interrupt, ...] = ()


_SHARED: WeakKeyDictionary[Callable[..., object], Shared] = WeakKeyDictionary()
_FINDING = threading.Lock()


class Task:
    """One gated call's view of the node that it runs in. Use it only in that call's turn."""

    def __init__(self, settings: Json) -> None:
        self._settings = settings
        scratchpad = settings[CONFIG_KEY_SCRATCHPAD]
        self._resume: list[Any] = scratchpad.resume
        self._dry: tuple[Interrupt, ...] = ()
        with _FINDING:  # the scratchpad has no weak references, but this closure lives as long
            self.shared = _SHARED.setdefault(scratchpad.get_null_resume, Shared())

    @classmethod
    def current(cls) -> Self | None:
        settings = (var_child_runnable_config.get() or {}).get("configurable", {})
        return cls(settings) if CONFIG_KEY_SCRATCHPAD in settings else None

    def place_of(self, call: bytes) -> tuple[str, str, int]:
        """What tells `call` from equal ones, and is the same whenever this node runs again."""
        running = get_runtime().execution_info
        counted = (running and running.node_attempt, call)
        self.shared.calls[counted] += 1
        thread, task = self._settings.get("thread_id"), self._settings["checkpoint_ns"]
        return str(thread), task, self.shared.calls[counted]

    def answers(self, request: str) -> list[object]:
        """All that the node was resumed with and has not taken for itself, the latest last."""
        self._take(request)
        return self.shared.answers

    def pause(self) -> GraphInterrupt:
        """The interrupt for the request that `answers` was given."""
        self.shared.paused = self._dry
        return GraphInterrupt(self._dry)

    def note_of(self, key: str) -> Json | None:
        """The latest: a call that failed short of the gate may be decided again."""
        return next((value for value in self._resume[::-1] if _key_of(value) == key), None)

    def decided(self, key: str, *result: object) -> None:
        """Go past the call's note, or write it. It has the result, if a checkpoint can hold it."""
        self._take(None, until=self.note_of(key))
        if not self._dry:
            return
        note: Json = {_NOTE: key}
        for value in result:
            with suppress(Exception):
                self._settings[CONFIG_KEY_CHECKPOINTER].serde.dumps_typed(value)
                # A tuple would come back as a list, which a tool with an artifact must not return.
                note |= {"result": copy.deepcopy(value), "tuple": type(value) is tuple}
        self._resume.append(note)  # in the place that the unanswered interrupt counted
        self._settings[CONFIG_KEY_SEND]([(RESUME, self._resume)])
        self.shared.passed.add(id(note))

    def _take(self, request: str | None, until: Json | None = None) -> None:
        while not self._dry and id(until) not in self.shared.passed:
            try:
                value = interrupt(request)
            except GraphInterrupt as unanswered:
                self._dry = tuple(unanswered.args[0])
            else:
                if _key_of(value):
                    self.shared.passed.add(id(value))
                else:
                    self.shared.answers.append(value)


def result_in(note: Json) -> object:
    result = copy.deepcopy(note["result"])
    return tuple(result) if note["tuple"] else result


def _key_of(value: object) -> str | None:
    key = value.get(_NOTE) if isinstance(value, dict) else None
    return key if isinstance(key, str) else None
