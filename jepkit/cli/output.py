"""Everything that the command prints goes through here, so that others' text stays text."""

import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from jepkit.text import printable

EXIT = {"valid": 0, "invalid": 1, "indeterminate": 3}
COULD_NOT_RUN = 2


def say(*lines: object) -> None:
    with _while_someone_reads():
        sys.stdout.write("".join(f"{printable(line)}\n" for line in lines))


def emit(value: object) -> None:
    """JSON in ASCII, which is as safe on a terminal as in a pipe."""
    with _while_someone_reads():
        print(json.dumps(value, indent=2))


def write(data: bytes) -> None:
    """Bytes that must arrive unchanged, such as a checkpoint."""
    with _while_someone_reads():
        sys.stdout.flush()
        sys.stdout.buffer.write(data)


@contextmanager
def _while_someone_reads() -> Iterator[None]:
    """Left to typer, a closed pipe would be exit status 1, which here means "invalid"."""
    try:
        yield
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(COULD_NOT_RUN)


def complain(message: object) -> None:
    print(f"jepkit: {printable(message)}", file=sys.stderr)


@contextmanager
def progress(label: str) -> Iterator[Callable[[int, int | None], None] | None]:
    """On a terminal, a bar that goes away when the work is done."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    # No refreshing thread: workers are forked while the bar is up.
    columns = label, BarColumn(), "{task.completed:,} events", TimeElapsedColumn()
    with Progress(
        *columns, console=Console(stderr=True), transient=True, auto_refresh=False
    ) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total, refresh=True)
