"""Keeping a database's password out of errors, wherever on the command line its URL was put."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from typer.core import TyperGroup

_HAS_PASSWORD = re.compile(r":/.*:.*@|password\s*=", re.IGNORECASE | re.DOTALL)
_HIDDEN = "[an address with a password]"


class DiscreetGroup(TyperGroup):
    """Usage errors quote arguments, and so do errors about files that are not there."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        with _hiding_passwords():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        with _hiding_passwords():
            return super().invoke(ctx)


@contextmanager
def _hiding_passwords() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        error.args = tuple(map(_hide, error.args))
        for name in ("message", "filename"):
            if text := getattr(error, name, None):
                setattr(error, name, _hide(text))
        raise


def _hide(text: object) -> object:
    if not isinstance(text, str):
        return text
    for argument in sorted(filter(_HAS_PASSWORD.search, sys.argv[1:]), key=len, reverse=True):
        value = re.sub(r"^--[\w-]+=", "", argument)
        # An unknown option is quoted up to its first "=".
        for form in filter(_HAS_PASSWORD.search, (value, str(Path(value)), value.split("=")[0])):
            text = text.replace(form, _HIDDEN).replace(repr(form)[1:-1], _HIDDEN)
    return text
