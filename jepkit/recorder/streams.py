"""What surrounds the steps of a generator: a scope, and a record of what it yields."""

from typing import Any, Self

from hjs.capture import MAX_SIZE, Captured
from jepkit.recorder.scope import Scope, Suspended
from jepkit.recorder.span import NOTHING, Span


class Stream:
    """Keeps a scope in force during each step, and records nothing."""

    result: object = NOTHING

    def __init__(self, scope: Scope) -> None:
        self.scope = Suspended(scope)

    def note(self, item: object) -> None:
        """See an item before it is yielded."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """See how the generator ended."""


class Recording(Stream):
    """Collects what a generator yields, up to the size of one value, and finishes its span."""

    def __init__(self, span: Span, scope: Scope) -> None:
        super().__init__(scope)
        self._span = span
        self._items: list[Any] = []
        self._caveats: set[str] = set()
        self._room = MAX_SIZE

    def note(self, item: object) -> None:
        if self._room <= 0:
            self._caveats.add("truncated")
        elif type(item) is str or type(item) is bytes:
            self._items.append(item)  # redacted at the end, when its neighbours are known
            self._room -= len(item) + 1
        else:
            captured = self._span.capture(item, room=self._room)
            self._items.append(captured.value)
            self._caveats.update(captured.caveats)
            self._room -= captured.size

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        for empty in "", b"":
            self._join_split_secrets(empty)
        output: dict[str, object] = {"yielded": self._items}
        if self.result is not NOTHING:
            output["returned"] = self.result
        value, caveats, size = self._span.capture(output)
        self._span.keep("output", Captured(value, tuple(sorted({*caveats, *self._caveats})), size))
        self._span.finish(error=error)

    def _join_split_secrets(self, empty: Any) -> None:
        """Text is streamed in small pieces. If together they hold a secret, they are joined."""
        pieces = [item for item in self._items if type(item) is type(empty)]
        if len(pieces) > 1 and "redacted" in self._span.capture(text := empty.join(pieces)).caveats:
            self._caveats.add("inexact")
            self._items = [text, *(item for item in self._items if type(item) is not type(empty))]
