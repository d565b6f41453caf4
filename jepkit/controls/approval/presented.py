"""The tokens and the idempotency key that `recorder.approval(...)` offers to a block."""

from collections.abc import Iterator, Sequence
from contextvars import ContextVar

from jep.canonical import Json
from jep.errors import Fault
from jepkit.controls.approval.messages import Token
from jepkit.recorder.blocks import block

MAX_TOKENS = 100


class Presented:
    """An unreadable token raises nothing here: the gate refuses it, and records that."""

    def __init__(self, texts: Sequence[str | bytes] = (), key: str | None = None) -> None:
        if not all(isinstance(text, str | bytes) for text in texts):
            raise TypeError("each token is an argument: the text that `jepkit approve` printed")
        if len(texts) > MAX_TOKENS:
            raise ValueError(f"a call can have at most {MAX_TOKENS} tokens")
        if key is not None and not (isinstance(key, str) and key):
            raise TypeError("an idempotency key is a non-empty string")
        self.key = key
        self.tokens: list[Token] = []
        self.unreadable: Fault | None = None
        try:
            decoded = (t if isinstance(t, str) else t.decode(errors="replace") for t in texts)
            self.tokens = list({token.event: token for token in map(Token.read, decoded)}.values())
        except Fault as fault:
            self.unreadable = fault
        self.edits: Json = {name: v for token in self.tokens for name, v in token.edits.items()}
        """The arguments that the approver changed, by name. Call the tool with these."""


_current: ContextVar[dict[str, Presented]] = ContextVar("jepkit.approval")


def presented_to(origin: str) -> Presented:
    return _current.get({}).get(origin) or Presented()


@block
def presenting(origin: str, texts: Sequence[str | bytes], key: str | None) -> Iterator[Presented]:
    presented = Presented(texts, presented_to(origin).key if key is None else key)
    outer = _current.get({})
    _current.set(outer | {origin: presented})
    try:
        yield presented
    finally:
        _current.set(outer)  # not a reset: a block around a yield may end in another context
