"""The ambient state of recording, all in one context variable."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

import jac

if TYPE_CHECKING:
    from jepkit.recorder.journal import Batch
    from jepkit.recorder.span import Span

    Source = Span | jac.Parent
    Link = tuple[Source, str]  # a parent and its JAC relation


class Scope:
    """What events recorded here inherit. Only `abandoned` changes once a scope is entered."""

    __slots__ = ("abandoned", "batches", "labels", "links", "outer", "span")

    def __init__(
        self,
        span: "Span | None",
        links: "tuple[Link, ...]",
        labels: dict[str, Any],
        batches: "tuple[Batch, ...]",
    ) -> None:
        self.span = span
        self.links = links  # further parents, or the only ones if there is no span
        self.labels = labels
        self.batches = batches
        self.abandoned = False

    def __enter__(self) -> None:
        self.outer = _current.get()
        _current.set(self)

    def __exit__(self, *_: object) -> None:
        # A `with` block that spans a yield can end out of turn, or in another context.
        if _current.get() is not self:
            self.abandoned = True
            return
        outer = self.outer
        while outer.abandoned:
            outer = outer.outer
        _current.set(outer)


_current = ContextVar("jepkit.scope", default=Scope(None, (), {}, ()))  # noqa: B039


entered = _current.get

# A framework may know of a call that began after the scope was entered. Each gives its scope.
FRAMEWORKS: list[Callable[[Scope], Scope]] = []


def current() -> Scope:
    here = _current.get()
    for within in FRAMEWORKS:
        here = within(here)
    return here


class Suspended:
    """The scope of a generator: in force during each of its steps, and not between them."""

    __slots__ = ("_inner", "_outer")

    def __init__(self, scope: Scope) -> None:
        self._inner = scope

    def __enter__(self) -> None:
        self._outer = _current.get()
        _current.set(self._inner)

    def __exit__(self, *_: object) -> None:
        self._inner = _current.get()
        _current.set(self._outer)
