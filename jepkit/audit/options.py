"""What an auditor brings to a verification."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from jep.files import StrPath
from jep.keys import Keys
from jep.ledger.checkpoint import Checkpoint
from jep.ledger.rules import STRICT, Rules
from jep.profile import Profile

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from jep.ledger.timestamp import Certificate


@dataclass(frozen=True, kw_only=True)
class Options:
    keys: Keys = field(default_factory=Keys)
    """The trusted keys. If none is a ledger's, a ledger is judged by those in `$JEPKIT_HOME`."""
    rules: Rules = STRICT
    did_key: bool = False
    """Accept actors that are a `did:key` beside those in `keys`. Where none are given, they are."""
    evidence: Sequence[StrPath] = ()
    """Files or folders of evidence, to compare with the digests in events."""

    expect: Sequence[Checkpoint] = ()
    """Heads that were kept earlier. The ledger must still begin with each."""
    exact: bool = False
    """Refuse growth since the expected heads."""
    since: Checkpoint | None = None
    """A head that was verified before: the entries under it are only hashed."""
    tsa_roots: Sequence["Certificate"] = ()
    max_anchor_delay: float | None = None
    """The most seconds that may lie between an event's claimed time and its first anchor."""
    witnesses: Sequence[str] = ()
    """The verifier keys (vkeys) of witnesses, of which `quorum` must have cosigned: all if None."""
    quorum: int | None = None
    approvers: Keys | None = None
    """The only people whose approvals count."""

    jobs: int = 1
    """Processes for large input. More than one needs an importable `__main__` on some systems."""
    executor: "Executor | None" = None
    """Runs the checks of events in place of local processes."""
    progress: Callable[[int, int | None], None] | None = None
    """Told how many events are done, and of how many if that is known."""

    @property
    def trace_profile(self) -> Profile:
        """How events outside a ledger are judged."""
        return replace(self.rules.profile, did_key=self.did_key or not self.keys.given)
