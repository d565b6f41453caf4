"""How a command that reads a target ends."""

from collections.abc import Callable, Iterable
from typing import NoReturn, TypeVar

from typer import Exit

from jepkit.cli.output import EXIT, emit, say
from jepkit.cli.review_text import verdict_lines
from jepkit.review.verdict import Checked

Answer = TypeVar("Answer", bound=Checked)


def answer(found: Answer, lines: Callable[[Answer], Iterable[str]], as_json: bool) -> NoReturn:
    """Print an answer with its verdict, and exit by that."""
    if as_json:
        emit(found)
    else:
        say(*lines(found), *verdict_lines(found))
    raise Exit(EXIT[found["status"]])
