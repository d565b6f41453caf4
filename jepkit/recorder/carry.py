"""A parent and its labels as a short ASCII token, for another process or service."""

from typing import Any

import jac
import jep
from hjs.sealed import check
from jep import base64url
from jep.shape import check_reference
from jepkit.recorder.labels import Digested, checked, one_of
from jepkit.recorder.record import Pinned
from jepkit.recorder.scope import Scope
from jepkit.recorder.scribe import Scribe
from jepkit.recorder.span import Call, Span

PREFIX = "jepkit1."
_LONGEST = 1 << 16


def pack(scribe: Scribe, scope: Scope) -> str:
    """Commits the events that it names. The token holds nothing that an event would not."""
    here = Span(scribe, Call("", {}, {}), scope)
    parents = [[*parent.identity, parent.hash, relation] for parent, relation in here.links()]
    labels = scribe.labels | scope.labels
    if "engagement" in labels:
        labels["engagement"] = scribe.label(labels["engagement"])
    if "subject" in labels:
        labels["subject"] = scribe.subject(labels["subject"])
    body = {"origin": scribe.origin, "parents": parents, "labels": labels}
    return PREFIX + base64url.encode(jep.canonicalize(body)).decode()


def unpack(scribe: Scribe, token: str) -> tuple[tuple[tuple[Pinned, str], ...], dict[str, Any]]:
    """The links and labels in a token. Raises ValueError if it is none."""
    try:
        if not token.startswith(PREFIX) or len(token) > _LONGEST:
            raise ValueError
        body = jep.parse(base64url.decode(token.removeprefix(PREFIX)))
        links = []
        for who, id, digest, relation in body["parents"]:
            check_reference(jep.reference(who, id, str(digest)))
            links.append((Pinned((who, id), digest), one_of("relation", relation, jac.RELATIONS)))
        labels = checked(body["labels"])
        # Another ledger's digest of a subject could never be matched in this one.
        if (subject := labels.pop("subject", None)) and body["origin"] == scribe.origin:
            check({"classification": "public", "subject": subject, "items": []}, {})
            labels["subject"] = Digested(subject)
    except (ValueError, TypeError, KeyError, AttributeError):
        raise ValueError("the parent is not a token from recorder.carry()") from None
    return tuple(links), labels
