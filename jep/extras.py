"""Optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager

from jep.errors import JepError


class MissingExtra(JepError, ImportError):
    pass


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Put this around the imports of an extra, to say how to install it if they fail."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtra(
            f"this needs the extra {extra!r} ({error.name} is not installed). "
            f'In a clone of jepkit, run: pip install ".[{extra}]"'
        ) from None
