"""`contextlib.contextmanager`, for blocks that must leave an exception alone."""

import functools
from collections.abc import Callable, Iterator
from contextlib import ContextDecorator
from typing import Generic, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


class Block(ContextDecorator, Generic[T]):
    """Resumes its generator however the block ends.

    `contextmanager` throws the exception in and assigns to it, which a frozen dataclass refuses.
    """

    def __init__(self, steps: Callable[[], Iterator[T]]) -> None:
        self._steps = steps

    def _recreate_cm(self) -> "Block[T]":  # as a decorator, it is entered once for each call
        return Block(self._steps)

    def __enter__(self) -> T:
        self._running = self._steps()
        return next(self._running)

    def __exit__(self, *_: object) -> None:
        next(self._running, None)


def block(steps: Callable[P, Iterator[T]]) -> Callable[P, Block[T]]:
    @functools.wraps(steps)
    def made(*args: P.args, **kwargs: P.kwargs) -> Block[T]:
        return Block(functools.partial(steps, *args, **kwargs))

    return made
