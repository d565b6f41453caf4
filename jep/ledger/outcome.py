"""Finding out what became of a commit that failed or was interrupted, from what the store holds.

A lost reply does not mean a lost commit. Nor can the server's word on a transaction be taken:
a crash forgets the ids that never reached the disk, and hands them out again.
"""

from collections.abc import Callable

from jep.database import InDoubtError, StoreError
from jep.errors import JepError
from jep.ledger.checkpoint import Checkpoint
from jep.ledger.state import State
from jep.ledger.store import ConnectionLost, Store, attempts
from jep.ledger.view import View

Effect = Callable[[View], bool]
"""Whether a ledger shows what a commit was to write."""


def extends(note: bytes) -> Effect:
    """The effect of a commit that signed the head `note`, whatever others wrote since."""
    return lambda view: State.read(view).extends(Checkpoint.parse(note), view)


def recover(store: Store, failure: StoreError, effect: Effect) -> None:
    """Return if the commit that raised `failure` happened all the same. Raise if not."""
    try:
        if was_committed(store, effect, store.patience):
            return
    except InDoubtError as doubt:
        raise InDoubtError(f"{failure}; {doubt}") from None
    if isinstance(failure, ConnectionLost):
        raise StoreError(f"{failure}; nothing was committed") from None
    raise failure


def was_committed(store: Store, effect: Effect, patience: float = 0) -> bool:
    """Raises `InDoubtError` if it cannot look, having waited `patience` seconds for a server."""
    for _ in attempts(patience):
        try:
            return _look(store, effect)
        except (JepError, OSError) as error:
            cause = error
            if not isinstance(error, ConnectionLost):
                break
    raise InDoubtError(
        f"whether the commit took effect is not known ({cause}). "
        "Look for its events in the ledger before writing them again"
    )


def _look(store: Store, effect: Effect) -> bool:
    store.rollback()
    try:
        store.begin()  # as a writer, whose turn comes only when the commit in question is over
        found = not store.is_blank() and effect(View(store))
    finally:
        store.rollback()
    if found:
        store.flush()  # it may have been cut off before it reached the disk or a standby
    return found
