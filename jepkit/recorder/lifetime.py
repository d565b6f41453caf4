"""Open recorders across the end of a process, a fork, and pickling."""

import atexit
import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from jep.canonical import Json
from jep.errors import JepError
from jepkit.recorder import scope
from jepkit.recorder.journal import log

if TYPE_CHECKING:
    from jepkit.recorder.recorder import Recorder

OPEN: "dict[str, Recorder]" = {}


def unpickle(
    handle: str, reopen: "Callable[[], Recorder]", process: int, stamps: dict[str, Json]
) -> "Recorder":
    """The recorder itself or, in another process, one that stands in for it from now on."""
    if new := handle not in OPEN:
        recorder = reopen()
        OPEN[handle], recorder.handle = OPEN.pop(recorder.handle), handle
    if new or process != os.getpid():  # so that events there name the configuration too
        OPEN[handle].scribe.stamps |= stamps
    return OPEN[handle]


def _close_all() -> None:
    for recorder in list(OPEN.values()):
        try:
            recorder.close()
        except JepError as failure:
            log.error("%s", failure)


def _before_fork() -> None:
    """The child's events will link to the calls that are running, so those must be committed."""
    span = scope.current().span
    while span:
        if not span.scribe.journal.closed:
            span.opened()
        span = span.outer
    for recorder in list(OPEN.values()):
        recorder.scribe.journal.settle()


def _in_child() -> None:
    for recorder in OPEN.values():
        recorder.scribe.journal.reset()


atexit.register(_close_all)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
