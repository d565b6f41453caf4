"""What travels to a person and back: the request, and the token that answers it."""

import json
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import jac
import jep
from jep import base64url
from jep.canonical import Json, canonicalize, decode, digest, parse
from jep.errors import Fault, JepError
from jep.event import Event
from jep.shape import check_shape
from jepkit.controls.approval import exact, rule
from jepkit.text import moment

FORMAT = "jepkit.approval-request.v1"
MAX_TOKEN = 4 << 20  # characters

_PREFIX = "jepkit-approval1."
_UNREADABLE = (ValueError, LookupError, TypeError, AttributeError)


def terms_of(request: Json) -> Json:
    """The members of a view that repeat its request event."""
    what = request["what"]
    return {
        "ledger": request["aud"],
        "agent": request["who"],
        "tool": what["action"],
        "required": what["required"],
        "expires_at": what["expires_at"],
    }


def hash_of(value: Json) -> str:
    return digest(canonicalize(value))


@dataclass(frozen=True)
class Request:
    event: Event
    view: Json

    @classmethod
    def read(cls, text: str) -> Self:
        """Raises `JepError` if `text` is no request, and `Fault` if it was altered.

        The event's signature is left to the gate, which takes only answers to its own events.
        """
        try:
            body = parse(text.removeprefix("\ufeff"))
            stated, fields, view = body["format"], body["event"], body["view"]
        except _UNREADABLE:
            raise JepError("this is not the text of ApprovalRequired.request") from None
        if stated != FORMAT:
            raise JepError(f"the request's format is not {FORMAT}; a later jepkit may read it")
        try:
            check_shape(fields)
            intact = (
                rule.is_request(fields)
                and hash_of(view) == fields["what"]["view"]
                and view | terms_of(fields) == view
                and exact.digest_of(view["bindings"].values()) == fields["what"]["arguments"]
                and view["arguments"].keys() == view["types"].keys() == view["bindings"].keys()
                and len(bytes.fromhex(view["salt"])) == 32
                and type(view["redacted"]) is bool
            )
        except _UNREADABLE:
            intact = False
        if not intact:
            raise Fault(rule.MISMATCH, "the request was altered: its view does not match its event")
        return cls(Event(canonicalize(fields)), view)

    @property
    def text(self) -> str:
        return json.dumps({"format": FORMAT, "event": self.event.fields, "view": self.view})

    def _check_answerable(self, edits: Mapping[str, object]) -> None:
        """Raises now what would make the gate refuse the token."""
        fields = self.event.fields
        if time.time() >= (expiry := fields["what"]["expires_at"]):
            raise Fault(rule.EXPIRED, f"the request expired at {moment(expiry)}")
        if unknown := edits.keys() - self.view["arguments"].keys():
            raise JepError(f"the call has no argument {min(unknown)!r} to edit")

    def answer(
        self,
        key: jep.Signer,
        *,
        who: str | None = None,
        reject: bool = False,
        edits: Mapping[str, Any] | None = None,
        reason: str | None = None,
    ) -> str:
        """Sign a token. `edits` holds JSON values by name. `who` defaults to the kid's owner."""
        fields, asked = self.event.fields, self.event.fields["what"]
        texts = {name: json.dumps(value) for name, value in (edits or {}).items()}
        who = who or key.kid.rpartition("#")[0] or key.kid
        if reject and texts:
            raise JepError("a rejection cannot edit")
        self._check_answerable(texts)
        salt = bytes.fromhex(self.view["salt"])
        bindings = self.view["bindings"] | {
            name: exact.binding(salt, asked["nonce"], name, decode(text))
            for name, text in texts.items()
        }
        note = {"salt": os.urandom(16).hex(), "reason": reason, "edits": texts}
        what = {name: asked[name] for name in ("action", "topic", "view", "expires_at")} | {
            "type": rule.ANSWER,
            "verification_scope": "human_review",
            "result": "rejected" if reject else "edited" if texts else "approved",
            "agent": fields["who"],
            "arguments": exact.digest_of(bindings.values()),
            "note": hash_of(note),
        }
        unsigned = jep.verification(who, what, aud=fields["aud"])
        event = jep.sign(jac.attach(unsigned, self.event, relation="depends-on"), key)
        body = canonicalize({"event": event.fields, "note": note})
        return _PREFIX + base64url.encode(body).decode()


@dataclass(frozen=True)
class Token:
    """An answer as it was presented. Its signature has not been checked."""

    event: Event
    note: Json
    edits: Json

    @classmethod
    def read(cls, text: str) -> Self:
        """White space is ignored, also within: mail and chat wrap long lines. Raises `Fault`."""
        try:
            if len(text) > MAX_TOKEN:
                raise ValueError
            bare = "".join(text.split()).removeprefix("\ufeff")
            if not bare.startswith(_PREFIX):
                raise ValueError
            body = parse(base64url.decode(bare.removeprefix(_PREFIX)))
            fields, note = body["event"], body["note"]
            check_shape(fields)
            if fields["verb"] != "V" or not rule.is_a(rule.ANSWER, fields):
                raise ValueError
            if hash_of(note) != fields["what"]["note"]:
                raise ValueError
            edits = {name: decode(value) for name, value in note["edits"].items()}
        except _UNREADABLE:
            cause = "the token is damaged, or is not one that `jepkit approve` printed"
            raise Fault(rule.MALFORMED, cause) from None
        return cls(Event(canonicalize(fields)), note, edits)

    @property
    def rejects(self) -> bool:
        return bool(self.event.fields["what"]["result"] == "rejected")

    def evidence(self) -> Json:
        fields = self.event.fields
        said = {"reason": self.note.get("reason"), "edits": self.edits}
        return {"approver": fields["who"], "result": fields["what"]["result"], **said}
