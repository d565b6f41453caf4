"""The unsigned wrappers that producers put around events. Only the event inside is believed."""

import json
from typing import Any

import hjs
import jac
from jep.canonical import Json
from jep.errors import Fault
from jep.event import Event

_DIGESTS = ("input_digest", "output_digest", "error_digest")
_BUNDLE_CHECKED = {"hjs", "type", "jep_event"}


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
        return list(hjs.validate_bundle(wrapper).errors), wrapper.keys() - _BUNDLE_CHECKED
    claims = list(wrapper.items())
    if isinstance(report := wrapper.get("validation"), dict) and "event_hash" in report:
        claims.append(("validation.event_hash", report["event_hash"]))
    counterparts, faults, unconfirmed = _signed_counterparts(event), [], set()
    for name, stated in claims:
        signed = counterparts.get(name, ())
        if others := [value for value in signed if not _same(value, stated)]:
            said = f"the unsigned wrapper gives {name} as {_shown(stated)}"
            faults.append(
                Fault("ERR_WRAPPER_MISMATCH", f"{said}, the event as {_shown(others[0])}")
            )
        elif not signed and name != "event":
            unconfirmed.add(name)
    return faults, unconfirmed


def _signed_counterparts(event: Event) -> dict[str, list[Any]]:
    """For each member of a wrapper, every signed value that it must equal."""
    fields = event.fields
    what = fields["what"] if isinstance(fields["what"], dict) else {}
    ext = fields.get("ext", {})
    places = what, ext.get(hjs.EVIDENCE_REFS, {})
    return {
        "event_hash": [event.hash],
        "validation.event_hash": [event.hash],
        "agent_name": [fields["who"]],
        "finished_at": [fields["when"]],
        "status": [what["status"]] if "status" in what else [],
        "parent_event_hash": _parent_hashes(fields.get("ref"), ext.get(jac.CHAIN)),
        **{name: [each[name] for each in places if name in each] or [None] for name in _DIGESTS},
    }


def _parent_hashes(ref: Json | str | None, chain: Json | None) -> list[Any]:
    declared = [] if chain is None else [chain.get("based_on")]
    if ref is None:
        return declared or [None]
    pin = ref.get("hash") if isinstance(ref, dict) else ref
    return declared if pin is None else [*declared, pin]


def _same(signed: Any, stated: Any) -> bool:
    return bool(signed == stated) and isinstance(signed, bool) == isinstance(stated, bool)


def _shown(value: Any) -> str:
    return f"{json.dumps(value, ensure_ascii=False):.100}"
