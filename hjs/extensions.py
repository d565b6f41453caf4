"""All the HJS extensions at once: their handlers, and the digests that they hold."""

from collections.abc import Iterator
from typing import Any

from hjs.evidence import EVIDENCE_REFS, MEMBERS, check_evidence
from hjs.privacy import PRIVACY, RETENTION, check_privacy, check_retention
from hjs.records import RECEIPT, check_binding
from hjs.sealed import EXTENSION as SEALED
from jep import is_digest
from jep.canonical import Json
from jep.validation import Handler

HANDLERS: dict[str, Handler] = {
    EVIDENCE_REFS: check_evidence,
    RECEIPT: check_binding,
    PRIVACY: check_privacy,
    RETENTION: check_retention,
}


def digests(fields: Json) -> list[tuple[str, str]]:
    """The name and digest of all evidence and records that an event refers to, each digest once.

    The event's Core shape must be good. A malformed part is skipped: its handler reports it.
    """
    names: dict[str, str] = {}
    for name, digest in _mentions(fields):
        if isinstance(name, str) and is_digest(digest):
            names.setdefault(digest, name)
    return [(name, digest) for digest, name in names.items()]


def _mentions(fields: Json) -> Iterator[tuple[Any, Any]]:
    ext, what = fields.get("ext", {}), fields["what"]
    for body in ext.get(EVIDENCE_REFS), what:  # Agent Blackbox repeats the digests in `what`
        if isinstance(body, dict):
            yield from ((name, body.get(member)) for name, member in MEMBERS.items())
    if isinstance(items := ext.get(SEALED, {}).get("items"), list):
        yield from ((it.get("name"), it.get("digest")) for it in items if isinstance(it, dict))
    yield "record", ext.get(RECEIPT, {}).get("record_digest")
    link = ext.get("https://jac.org/chain", {})  # by name, since hjs works without jac
    if link.get("based_on_type") == "hjs-behavior-record":
        yield "parent record", link.get("based_on")
    yield "what", what
