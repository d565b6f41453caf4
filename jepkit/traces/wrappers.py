"""The unsigned wrappers that producers put around events. Only the event inside is believed."""

from collections.abc import Iterator
from typing import Any

import hjs
import jac
from jep.canonical import Json
from jep.errors import Fault
from jep.event import Event

_DIGESTS = ("input_digest", "output_digest", "error_digest")


def unwrap(record: Any) -> tuple[Any, Json | None]:
    """The event and its wrapper, if it has one. Raises `Fault` for a format that signs nothing."""
    if not isinstance(record, dict) or "jep" in record:
        return record, None
    if "event" in record:  # Agent Blackbox's journal, or a response of jep-api
        return record["event"], record
    if "jep_event" in record:  # an HJS bundle
        return record["jep_event"], record
    if "event_type" in record and "event_hash" in record:
        raise Fault(
            "ERR_SIGNATURE_MISSING",
            "not JEP Core: this is jep-runtime's own unsigned format, which anyone can rewrite",
        )
    return record, None


def check_wrapper(wrapper: Json, event: Event) -> tuple[list[Fault], set[str]]:
    """Where a wrapper contradicts its event, and its members that nothing signed can confirm."""
    if "event" not in wrapper:
        return list(hjs.validate_bundle(wrapper).errors), {"archive_receipt"}
    stated = dict(wrapper)
    if isinstance(report := wrapper.get("validation"), dict) and "event_hash" in report:
        stated["validation.event_hash"] = report["event_hash"]
    faults, compared = {}, {"event"}
    for name, signed in _signed_counterparts(event):
        if name in stated:
            compared.add(name)
            if stated[name] != signed:
                said = f"the unsigned wrapper gives {name} as {stated[name]!r:.100}"
                faults[name] = Fault(
                    "ERR_WRAPPER_MISMATCH", f"{said}, the event as {signed!r:.100}"
                )
    return list(faults.values()), stated.keys() - compared


def _signed_counterparts(event: Event) -> Iterator[tuple[str, Any]]:
    fields = event.fields
    what = fields["what"] if isinstance(fields["what"], dict) else {}
    ext = fields.get("ext", {})
    yield "event_hash", event.hash
    yield "validation.event_hash", event.hash
    yield "agent_name", fields["who"]
    yield "finished_at", fields["when"]
    yield "status", what.get("status")
    ref = fields.get("ref")
    pinned = ref.get("hash") if isinstance(ref, dict) else ref
    yield "parent_event_hash", ext.get(jac.CHAIN, {}).get("based_on", pinned)
    for name in _DIGESTS:
        yield name, ext.get(hjs.EVIDENCE_REFS, {}).get(name, what.get(name))
