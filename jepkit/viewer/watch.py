"""Keeping a verdict up to date with its target, and saying so when it is not."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Lock, Thread
from typing import NamedTuple

from jep.errors import JepError
from jep.ledger.view import read
from jepkit import audit, review
from jepkit.audit.targets import kind_of
from jepkit.review.totals import Stats
from jepkit.viewer import changes
from jepkit.viewer.changes import Stamp
from jepkit.viewer.findings import Findings, Informed

SMALL = 5000
"""With up to so many events, a page waits for the new verdict."""

_PATIENCE = 15


@dataclass
class Verdict:
    stamp: Stamp
    """Taken before the verification began."""
    at: float
    expires: float
    """When time alone may turn it."""
    report: audit.Report
    findings: Findings
    stats: Stats | None = None
    source: review.Source | None = None
    """Files are indexed once and kept. A ledger is opened anew for each page."""
    kept: ExitStack = field(default_factory=ExitStack)


class Reading(NamedTuple):
    """All that one page is made from."""

    verdict: Verdict
    source: review.Source | None
    """None if the target is too damaged to be read."""
    changed: bool
    """Whether `source`, or the target as it is now, may not be what the verdict is about."""
    expired: bool

    @property
    def current(self) -> bool:
        return not (self.changed or self.expired)


class Watch:
    """Making one verifies the target. Raises `JepError` if there is nothing to judge."""

    def __init__(self, targets: Sequence[str], options: audit.Options) -> None:
        for target in targets:
            if target == "-" or Path(target).is_fifo():
                raise JepError("a stream can be read only once: save it to a file first")
        self._targets, self._options = targets, options
        self._lock = Lock()
        self._worker: Thread | None = None
        self._failure: str | None = None
        self._totals = review.Totals()
        first = self._stamp()
        if not first.settled and sum(size for _, _, size, *_ in first.files) > SMALL * 1000:
            time.sleep(changes.SETTLING)  # quicker than verifying twice
        self._verdict = self._verify()
        # A process that serves with threads must not fork.
        self._options = replace(options, jobs=1, progress=None)

    @contextmanager
    def reading(self) -> Iterator[Reading]:
        """Raises `JepError` if the target can no longer be verified."""
        for _ in range(2):  # a verification under way may have begun before the change
            if not self._renew():
                break
        with self._lock, ExitStack() as stack:
            if self._failure:
                raise JepError(self._failure)
            verdict = self._verdict
            source = verdict.source or self._open(stack, verdict.findings)
            now = self._stamp(source if verdict.report.kind == "ledger" else None)
            same = (now.files, now.database) == (verdict.stamp.files, verdict.stamp.database)
            yield Reading(verdict, source, not same, time.time() > verdict.expires)

    def _renew(self) -> bool:
        """Verify again if that is due. Returns whether it was, and was waited for."""
        with self._lock:
            verdict = self._verdict
            small = verdict.report.events <= SMALL
            expired = time.time() > verdict.expires
            if not (self._failure or expired or self._stamp() != verdict.stamp):
                return False
            if not (self._worker and self._worker.is_alive()):
                self._worker = Thread(target=self._verify_again, args=[small], daemon=True)
                self._worker.start()
            worker = self._worker
        if small:
            worker.join(_PATIENCE)
        return small and not worker.is_alive()

    def _verify_again(self, at_once: bool) -> None:
        if not at_once:
            time.sleep(changes.SETTLING)
        try:
            verdict = self._verify()
        except Exception as error:  # whatever it was, the old verdict must not stand
            self._failure = str(error) if isinstance(error, JepError) else type(error).__name__
            return
        with self._lock:
            self._verdict.kept.close()
            self._verdict, self._failure = verdict, None

    def _verify(self) -> Verdict:
        stamp, at = self._stamp(), time.time()
        report = audit.verify(*self._targets, options=self._options)
        verdict = Verdict(
            stamp, at, at + _lifetime(report, self._options), report, Findings(report)
        )
        # Totals go on from the last head only from one sound ledger to the next.
        totals = self._totals if report else review.Totals()
        self._totals = review.Totals()
        with ExitStack() as stack:
            if source := self._open(stack, verdict.findings, strict=bool(report)):
                with suppress(*() if report else (JepError,)):
                    verdict.stats = totals.update(source)
                if source.kind != "ledger":
                    verdict.source, verdict.kept = source, stack.pop_all()
        if verdict.stats and report and verdict.stats["status"] == "valid":
            self._totals = totals
        return verdict

    def _open(
        self, stack: ExitStack, findings: Findings, strict: bool = False
    ) -> review.Source | None:
        try:
            source = stack.enter_context(review.open(self._targets, self._options))
        except JepError:
            if strict:
                raise
            return None
        source.judge = Informed(source.judge, findings)
        return source

    def _stamp(self, source: review.Source | None = None) -> Stamp:
        places = [*self._targets, *self._options.evidence]
        with suppress(JepError):  # what is wrong is for `verify` to say
            if source:
                return changes.stamp(places, source.view)
            if kind_of(self._targets[0]) == "ledger":
                with read(self._targets[0]) as view:
                    return changes.stamp(places, view)
        return changes.stamp(places, None)


def _lifetime(report: audit.Report, options: audit.Options) -> float:
    """The seconds before an event that has no anchor yet may break --max-anchor-delay."""
    limit, longest = options.max_anchor_delay, report.details.get("longest_anchor_delay")
    if limit is None or not (longest and report.details["unanchored"]):
        return math.inf
    if report.status == "invalid":  # time mends nothing
        return math.inf
    return max(limit - int(longest["seconds"]) - 1, 1)  # the delay is rounded
