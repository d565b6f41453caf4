"""A database connection that threads may share and that survives a fork."""

import os
import threading
import weakref
from abc import ABC, abstractmethod

from jep.errors import JepError

PATIENCE = 120.0
"""Seconds to wait for another writer, which may be appending a million events at once."""


class StoreError(JepError):
    """The database cannot be reached, read or written."""


class DamagedError(StoreError):
    """The database holds something that no honest writer left there."""


class InDoubtError(StoreError):
    """A commit was sent and not confirmed, and the database cannot be asked what became of it."""


class Database(ABC):
    """Hold `lock` from the start of a transaction to its end.

    A connection must not cross a fork: the child would share its socket, or believe that it holds
    the parent's file locks. So writers disconnect before each fork, and reconnect when next used.
    """

    def __init__(self, writable: bool) -> None:
        self.lock = threading.RLock()
        if writable:
            with _fork_lock:
                _writers.add(self)

    @abstractmethod
    def disconnect(self) -> None:
        """Close the connection, unless it is inside a transaction."""


_fork_lock = threading.RLock()
_writers: weakref.WeakSet[Database] = weakref.WeakSet()
_held: list[Database] = []


def _before_fork() -> None:
    _fork_lock.acquire()
    for database in list(_writers):
        database.lock.acquire()
        _held.append(database)
        database.disconnect()


def _after_fork() -> None:
    while _held:
        _held.pop().lock.release()
    _fork_lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )
