"""LangChain's runs, as places in the recorder's tree of calls."""

from collections import deque
from collections.abc import Iterable
from weakref import WeakValueDictionary

from langchain_core.runnables.config import var_child_runnable_config

from jepkit.recorder import Record, Span, scope
from jepkit.recorder.scope import Scope

MAX_PREDECESSORS = 100


class Steps:
    """The nodes that have finished in one run of a graph."""

    def __init__(self) -> None:
        self._latest: dict[str, Record] = {}
        self._by_step: dict[int, deque[tuple[str, Record]]] = {}

    def finished(self, node: str, step: int, end: Record) -> None:
        self._latest[node] = end
        self._by_step.setdefault(step, deque(maxlen=MAX_PREDECESSORS)).append((node, end))
        self._by_step.pop(step - 2, None)

    def leading_to(self, node: str, step: int, triggers: Iterable[str]) -> list[tuple[Record, str]]:
        """The links of a node. LangGraph names the sources of a join, but not of other edges."""
        before = self._by_step.get(step - 1, ())
        names = {name for name, _ in before}
        for channel in triggers:  # all that can trigger the node, whether or not they did
            sources = channel.removeprefix("join:").removesuffix(f":{node}").split("+")
            if channel.startswith("join:") and not names.isdisjoint(sources):
                return [(self._latest[n], "depends-on") for n in sources if n in self._latest]
        # Whichever of several led here, the node sees the state that they all wrote.
        return [(end, "depends-on" if len(names) == 1 else "context-for") for _, end in before]


class Run:
    """A run, whose `span` is None if it is plumbing. `inside` is the scope of what it calls."""

    span: Span | None = None
    node: tuple[Steps, str, int] | None = None
    interrupted = False

    def __init__(self, id: object, parent: "Run | None", task: object) -> None:
        self.task = task  # of LangGraph, which has one for each run of a node
        self.steps = Steps()
        self.entered = scope.entered()
        # Code in the parent may have entered a block of the recorder. Elsewhere the scope is
        # that of some other thread, or of whoever consumes a stream.
        self.inside: Scope = scope.current()
        if parent and parent is not running():
            self.inside = parent.inside
        _RUNS[str(id)] = self


_RUNS: WeakValueDictionary[str, Run] = WeakValueDictionary()


def running() -> Run | None:
    """The run whose code is executing here."""
    config = var_child_runnable_config.get()
    id = config and getattr(config.get("callbacks"), "parent_run_id", None)
    return _RUNS.get(str(id)) if id else None


def _within(here: Scope) -> Scope:
    # A callback cannot set the scope itself: its end may come in another context than its start.
    run = running()
    return run.inside if run and run.entered is here else here


scope.FRAMEWORKS.append(_within)
