"""Behavior records (HJS-Core-1), and binding one to an event by its digest."""

import time
from collections.abc import Iterator
from typing import Any

import jep
from hjs.common import CORE_PROFILE, Material, Result, compare, extend, json_digest, schema_fault
from hjs.evidence import output_digest
from jep.canonical import Json
from jep.errors import Fault
from jep.shape import is_text

RECEIPT = "https://hjs.org/receipt"


def behavior_record(
    agent: str | Json,
    action: str | Json,
    *,
    evidence: Json | None = None,
    created_at: int | None = None,
    **members: Any,
) -> Json:
    """A record of `agent` (its id, or the whole object) and `action` (its type, or likewise)."""
    record = {
        "hjs_record": "1",
        "record_type": "behavior",
        "agent": {"id": agent} if isinstance(agent, str) else agent,
        "action": {"type": action} if isinstance(action, str) else action,
        "created_at": int(time.time()) if created_at is None else created_at,
        "evidence": evidence or {},
        **members,
    }
    check_record(record)
    return record


def check_record(record: Any) -> None:
    """Raise Fault unless `record` has the required members. Others are allowed and unchecked."""
    if problem := _problem(record):
        raise Fault("HJS_ERR_RECORD_SCHEMA", f"a behavior record {problem}")


def _problem(record: Any) -> str | None:
    if not isinstance(record, dict):
        return "must be an object"
    if (record.get("hjs_record"), record.get("record_type")) != ("1", "behavior"):
        return 'must have "hjs_record": "1" and "record_type": "behavior"'
    for name, member in ("agent", "id"), ("action", "type"):
        if not (isinstance(record.get(name), dict) and is_text(record[name].get(member))):
            return f"needs a non-empty string as {name}.{member}"
    if "created_at" not in record:
        return "needs created_at"
    if not isinstance(record.get("evidence"), dict):
        return "needs an object as evidence"
    if "event_hash" in record or "jep_event_hash" in record:
        return "cannot hold the hash of the event that signs its digest"
    return None


def record_digest(record: Json) -> str:
    """The digest of the whole record, unknown members included. Raises Fault if it is malformed."""
    check_record(record)
    return json_digest(record)


def bind_record(unsigned: Json, record: Json, *, critical: bool = False) -> Json:
    """Make `unsigned` refer to `record`, in place, and return it."""
    body = {
        "profile": CORE_PROFILE,
        "record_type": "hjs-behavior-record",
        "record_digest": record_digest(record),
        "media_type": "application/json",
    }
    check_binding(body, unsigned)
    extend(unsigned, RECEIPT, body)
    if critical and RECEIPT not in unsigned.get("ext_crit", ()):
        unsigned["ext_crit"] = [*unsigned.get("ext_crit", ()), RECEIPT]
    return unsigned


def check_binding(body: Any, event: Json) -> None:
    """The handler of the receipt extension. It cannot see the record: `validate_record` does."""
    if not isinstance(body, dict) or body.get("profile") != CORE_PROFILE:
        raise schema_fault(RECEIPT, f"needs the profile {CORE_PROFILE}")
    if not jep.is_digest(body.get("record_digest")):
        raise schema_fault(RECEIPT, "needs a digest as record_digest")
    if not is_text(body.get("record_type")) or not isinstance(body.get("media_type", ""), str):
        raise schema_fault(RECEIPT, "needs strings as record_type and media_type")
    what, algorithm = event.get("what"), body["record_digest"].partition(":")[0]
    if isinstance(what, str) and what.startswith(f"{algorithm}:") and what != body["record_digest"]:
        raise Fault("ERR_DIGEST_MISMATCH", f"what is not the record_digest in {RECEIPT}")


def validate_record(
    event: jep.Event, record: Json | None, evidence: Material | None = None
) -> Result:
    """Check that `event`, which the caller has validated under Core, signs `record`.

    A withheld record is indeterminate. The record's own evidence is compared only if `evidence`
    is given, and whatever is then lacking is indeterminate too.
    """
    scopes = []
    try:
        body = event.fields.get("ext", {}).get(RECEIPT)
        if body is None:
            raise schema_fault(RECEIPT, "is absent, so the event is bound to no record")
        check_binding(body, event.fields)
        digest = body["record_digest"]
        if record is not None:
            check_record(record)
            scopes.append("record_structure")
    except Fault as fault:
        return Result(CORE_PROFILE, [fault], jep_event_hash=event.hash)
    supplied = {} if record is None else {digest: record}
    faults = compare([("the record", digest)], supplied, json_digest)
    if record is not None and not faults:
        scopes.append("record_binding")
        listed = list(_evidence_entries(record))
        if evidence is not None and listed:
            faults = compare(listed, evidence, output_digest)
            scopes += [] if faults else ["evidence_binding"]
    return Result(CORE_PROFILE, faults, scopes, event.hash)


def _evidence_entries(record: Json) -> Iterator[tuple[str, Any]]:
    for group, entries in record["evidence"].items():
        if isinstance(entries, list):
            yield from entry_digests(f"evidence {group!r:.100}", entries)


def entry_digests(name: str, entries: list[Any], member: str = "digest") -> list[tuple[str, Any]]:
    """Each entry's place, and what it gives as its digest."""
    return [
        (f"entry {number} of {name}", entry.get(member) if isinstance(entry, dict) else None)
        for number, entry in enumerate(entries, 1)
    ]
