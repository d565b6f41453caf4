"""Timestamping the ledger's head in the background."""

import threading
from collections.abc import Sequence
from pathlib import Path

from hjs.redaction import Redaction
from jep.errors import JepError
from jep.files import StrPath
from jep.ledger import Ledger
from jep.ledger.anchoring import anchor
from jep.ledger.timestamp import load_certificates
from jepkit.duration import Duration, seconds
from jepkit.recorder.journal import log

CLOSE_TIMEOUT = 5.0  # seconds that closing waits for the authority


class Anchorer:
    """Anchors at intervals and at close, whenever the ledger has grown since that last worked."""

    def __init__(
        self, every: Duration, tsa: str | Sequence[str], root: StrPath | None, rules: Redaction
    ) -> None:
        self._every = min(seconds(every), threading.TIMEOUT_MAX)
        if not self._every:
            raise ValueError("anchor_every must be longer than zero")
        try:
            self._roots = load_certificates(Path(root).read_bytes()) if root else []
        except OSError as error:
            raise JepError(f"cannot read tsa_root: {error.strerror}") from None
        self._urls = [tsa] if isinstance(tsa, str) else list(tsa)
        self._rules = rules
        self._anchored = 0
        self._closing = threading.Event()
        self.error: str | None = None

    def start(self, ledger: Ledger) -> None:
        self._thread = threading.Thread(
            target=self._run, args=(ledger,), name="jepkit-anchor", daemon=True
        )
        self._thread.start()

    def close(self) -> None:
        if self._thread.is_alive():  # it is not in a forked child, whose parent anchors for it
            self._closing.set()
            self._thread.join(CLOSE_TIMEOUT)
        if self._thread.is_alive():
            self._report(f"no answer within {CLOSE_TIMEOUT:g} s of closing")

    def _run(self, ledger: Ledger) -> None:
        while not self._closing.wait(self._every):
            self._attempt(ledger)
        self._attempt(ledger)

    def _attempt(self, ledger: Ledger) -> None:
        try:
            with ledger.transaction() as transaction:
                if transaction.size == self._anchored:
                    return
            outcome = anchor(ledger, self._urls, self._roots)
        except Exception as error:
            self._report(str(error))
            return
        if outcome.failures:
            self._report("; ".join(map(str, outcome.failures)))
        else:
            self._anchored, self.error = outcome.size, None

    def _report(self, cause: str) -> None:
        self.error = self._rules.text(cause)
        log.warning("anchoring failed: %s", self.error)
