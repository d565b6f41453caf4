"""Making the request for a call, or finding the one that was made before."""

import os
import time
from contextlib import suppress

from hjs import sealed
from hjs.capture import Captured
from jep.canonical import Json, parse
from jep.event import Event
from jep.keys import Keys
from jep.ledger import Transaction
from jep.ledger.view import View
from jepkit.controls.approval import history, rule
from jepkit.controls.approval.arguments import Arguments
from jepkit.controls.approval.messages import Request, hash_of, terms_of
from jepkit.controls.refusal import in_place_of
from jepkit.recorder.span import Span


class _Found(Exception):
    """Ends the transaction in which a new request would have been made."""

    def __init__(self, request: Request) -> None:
        self.request = request


class Asking:
    """`topic` is that of the call's idempotency key, if it has one."""

    def __init__(self, call: Span, arguments: Arguments, topic: str | None, required: int) -> None:
        self._call, self._arguments = call, arguments
        self._topic, self._required = topic, required
        self._ledger = call.scribe.journal.ledger

    def requesters(self) -> tuple[str, ...]:
        """The agent, the agents of the calls around it, and whoever handed the work to it."""
        names: set[str] = set()
        span: Span | None = self._call
        while span:
            names.add(span.who)
            names.update(p.identity[0] for p, how in span.links() if how in rule.ON_BEHALF)
            span = span.outer
        return tuple(sorted(names))

    def ask(self, lifetime: float, approvers: Keys) -> Request:
        """The request that stands under the call's key, or else a new one."""
        call, nonce = self._call, os.urandom(16).hex()
        what = {
            "type": rule.REQUEST,
            "action": call.what["action"],
            "nonce": nonce,
            "topic": self._topic or f"approval:{nonce}",
            "arguments": self._arguments.digest(nonce),
            "required": self._required,
            "requesters": list(self.requesters()),
            "expires_at": round(time.time() + lifetime),
        }
        view = self._view({"aud": self._ledger.origin, "who": call.who, "what": what})
        span = in_place_of(call, what | {"view": hash_of(view)})
        span.keep("view", Captured(view, ("redacted",) * view["redacted"], 0))
        checks = [self._look_for_earlier, lambda transaction: _register(approvers, transaction)]
        try:
            call.scribe.journal.admit(call.who, checks, lambda: span.emit({}), sync=True)
        except _Found as earlier:
            return earlier.request
        assert span.end
        return Request(span.end.event, view)

    def is_open(self, request: Event) -> bool:
        """Whether approving `request` as it stands could admit this call."""
        what = request.fields["what"]
        return (
            self._is_for_this_call(request)
            and time.time() < what["expires_at"]
            and what["required"] == self._required
        )

    def recall(self, view: View, position: int, event: Event) -> Request | None:
        """An earlier request, with its view from evidence or, where none is kept, made again."""
        stated = event.fields["what"]["view"]
        views = [self._view(event.fields)]
        for *_, ciphertext in view.evidence(position, position):
            vault = sealed.Vault(self._ledger.secret("evidence"))
            with suppress(LookupError):
                item = event.fields["ext"][sealed.EXTENSION]["items"][0]
                views.insert(0, parse(vault.open(item, ciphertext))["value"])
        return next((Request(event, each) for each in views if hash_of(each) == stated), None)

    def _look_for_earlier(self, transaction: Transaction) -> None:
        view = transaction.view
        for position, event in history.requests(view, self._topic) if self._topic else ():
            stands = self.is_open(event) or (
                self._is_for_this_call(event) and history.is_rejected(view, event)
            )
            if stands and (request := self.recall(view, position, event)):
                raise _Found(request)

    def _is_for_this_call(self, request: Event) -> bool:
        what = request.fields["what"]
        return bool(what["arguments"] == self._arguments.digest(what["nonce"]))

    def _view(self, request: Json) -> Json:
        return terms_of(request) | self._arguments.shown(request["what"]["nonce"])


def _register(approvers: Keys, transaction: Transaction) -> None:
    """`jepkit revoke` reaches only registered keys, and one may be lost before its first use."""
    registry = transaction.registry
    transaction.admit(
        key
        for key in approvers
        if not (
            registry.current(key) or registry.is_retired(key) or key.belongs_to(registry.origin)
        )
    )
