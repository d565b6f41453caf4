"""Receipt manifests (HJS-Core-1): an unsigned index of events, records and evidence."""

import time
from collections.abc import Iterable, Mapping
from typing import Any

import jep
from hjs.common import CORE_PROFILE, Material, Result, compare, is_seconds, json_digest
from hjs.evidence import output_digest
from hjs.records import entry_digests, record_digest
from jep.canonical import Json
from jep.errors import Fault


def manifest(
    root: jep.Event,
    events: Iterable[jep.Event] = (),
    *,
    records: Iterable[Json] = (),
    evidence: Iterable[str] = (),
    uris: Mapping[str, str] | None = None,
    created_at: int | None = None,
) -> Json:
    """List `root`, further events, records and digests of evidence. `uris` is keyed by digest."""

    def entries(member: str, digests: Iterable[str], **more: str) -> list[Json]:
        return [
            {member: digest, **more, **({"uri": uris[digest]} if uris and digest in uris else {})}
            for digest in dict.fromkeys(digests)
        ]

    evidence = list(evidence)
    if not all(map(jep.is_digest, evidence)):
        raise Fault("HJS_ERR_MANIFEST_SCHEMA", "a manifest lists evidence by digest, never itself")
    built = {
        "hjs_receipt": "1",
        "profile": CORE_PROFILE,
        "created_at": int(time.time()) if created_at is None else created_at,
        "root_event": root.hash,
        "events": entries("event_hash", (event.hash for event in (root, *events))),
        "records": entries("digest", map(record_digest, records), media_type="application/json"),
        "evidence": entries("digest", evidence),
        "external_refs": [],
    }
    _check(built)
    return built


def validate_manifest(manifest: Any, material: Material) -> Result:
    """Recompute every event, record and evidence entry from `material`, which is keyed by digest.

    What is withheld is indeterminate. No `uri` is followed, no signature is checked, and
    `external_refs` is not examined.
    """
    try:
        _check(manifest)
    except Fault as fault:
        return Result(CORE_PROFILE, [fault])
    documents = [
        *entry_digests("events", manifest["events"], "event_hash"),
        *entry_digests("records", manifest.get("records", [])),
    ]
    faults = [
        *compare(documents, material, json_digest),
        *compare(entry_digests("evidence", manifest.get("evidence", [])), material, output_digest),
    ]
    scopes = ["manifest_structure"] + ([] if faults else ["manifest_binding"])
    return Result(CORE_PROFILE, faults, scopes, manifest["root_event"])


def _check(manifest: Any) -> None:
    if problem := _problem(manifest):
        raise Fault("HJS_ERR_MANIFEST_SCHEMA", f"a manifest {problem}")


def _problem(manifest: Any) -> str | None:
    if not isinstance(manifest, dict):
        return "must be an object"
    if (manifest.get("hjs_receipt"), manifest.get("profile")) != ("1", CORE_PROFILE):
        return f'must have "hjs_receipt": "1" and "profile": "{CORE_PROFILE}"'
    if not is_seconds(manifest.get("created_at", 0)):
        return "needs Unix seconds as created_at"
    for name in "events", "records", "evidence", "external_refs":
        if not isinstance(manifest.get(name, []), list):
            return f"needs an array as {name}"
    events = entry_digests("events", manifest.get("events", []), "event_hash")
    for place, digest in events + entry_digests("records", manifest.get("records", [])):
        if not jep.is_digest(digest):
            return f"needs a digest in {place}"
    if manifest.get("root_event") not in [digest for _, digest in events]:
        return "must list its root_event among its events"
    return None
