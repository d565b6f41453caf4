"""Running batches on every core, in order, with only a few in memory."""

import signal
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from itertools import chain, islice
from typing import TypeVar

from jep.errors import JepError
from jepkit.audit.options import Options

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

_WORTH_A_POOL = 3
"""With fewer batches than this, starting processes takes longer than the work."""
_MOST_PROCESSES = 61 if sys.platform == "win32" else 256  # `ProcessPoolExecutor` refuses more there


def ordered_map(
    work: Callable[[Task], Outcome], tasks: Iterable[Task], options: Options
) -> Iterator[Outcome]:
    tasks = iter(tasks)
    first = list(islice(tasks, _WORTH_A_POOL))
    if options.executor is None and (options.jobs == 1 or len(first) < _WORTH_A_POOL):
        yield from map(work, chain(first, tasks))
        return
    from concurrent.futures import BrokenExecutor, CancelledError, Future, ProcessPoolExecutor

    with ExitStack() as stack:
        executor = options.executor or stack.enter_context(
            ProcessPoolExecutor(
                min(options.jobs, _MOST_PROCESSES), initializer=_leave_interrupts_to_the_parent
            )
        )
        # `Executor` has no public word for its size. The standard ones, and ours, have this.
        in_flight = max(2 * options.jobs, getattr(executor, "_max_workers", 0)) + 1
        running: deque[Future[Outcome]] = deque()
        try:
            for task in chain(first, tasks):
                running.append(executor.submit(work, task))
                if len(running) > in_flight:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        except (BrokenExecutor, CancelledError) as error:
            raise JepError(f"a worker was lost, so there is no verdict: {error}") from None
        finally:
            for future in running:
                future.cancel()


def _leave_interrupts_to_the_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
