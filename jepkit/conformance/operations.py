"""What each operation of a vector calls. Files and values arrive as keyword arguments."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Protocol

import hjs
import jac
import jep
from jep.canonical import Json
from jep.errors import Fault, JepError
from jep.files import read_bytes
from jep.ledger import Checkpoint, timestamp
from jep.ledger.rules import Rules
from jep.result import status_of
from jepkit import audit


class _Coded(Protocol):
    @property
    def code(self) -> str: ...


def perform(operation: str, files: dict[str, Path], values: Json) -> Json:
    if operation not in _OPERATIONS:
        raise JepError(f"the operation {operation!r} is unknown; a later jepkit may run it")
    return _OPERATIONS[operation](**files, **values)


def _result(status: str, errors: Iterable[_Coded], warnings: Iterable[_Coded] = ()) -> Json:
    return {
        "status": status,
        "codes": sorted({error.code for error in errors}),
        "warnings": sorted({warning.code for warning in warnings}),
    }


def _validate(event: Path, keys: Path, now: int | None = None, **profile: Any) -> Json:
    data, trusted = read_bytes(event), jep.Keys.load(keys)
    result = jep.validate(data, trusted, profile=jep.Profile(**profile), now=now)
    return _result(result.status, result.errors) | {"event_hash": result.to_dict()["event_hash"]}


def _verify(
    target: Path,
    keys: Path,
    evidence: Path | None = None,
    expect: Path | None = None,
    tsa_root: Path | None = None,
    approvers: Path | None = None,
    event: Path | None = None,
    rules: Json | None = None,
    **options: Any,
) -> Json:
    chosen = audit.Options(
        keys=jep.Keys.load(keys),
        rules=Rules(**rules or {}),
        evidence=[evidence] if evidence else [],
        expect=[Checkpoint.load(expect)] if expect else [],
        tsa_roots=_roots(tsa_root),
        approvers=jep.Keys.load(approvers) if approvers else None,
        **options,
    )
    report = audit.verify(target, options=chosen, event=event)
    return _result(report.status, report.findings, report.notes) | {"first_bad": report.first_bad}


def _timestamp(token: Path, digest: str, tsa_root: Path | None = None) -> Json:
    try:
        timestamp.verify(read_bytes(token), bytes.fromhex(digest), _roots(tsa_root))
    except Fault as fault:
        return _result(status_of([fault.indeterminate]), [fault])
    return _result("valid", [])


def _roots(path: Path | None) -> list[timestamp.Certificate]:
    return timestamp.load_certificates(read_bytes(path)) if path else []


def _of_jac(result: jac.Result) -> Json:
    return _result("valid" if result else "invalid", result.errors, result.warnings)


def _of_hjs(result: hjs.Result) -> Json:
    return _result(result.status, result.errors)


_OPERATIONS: dict[str, Callable[..., Json]] = {
    "validate": _validate,
    "verify": _verify,
    "timestamp": _timestamp,
    "jac.event": lambda text: _of_jac(jac.validate(json.loads(text))),
    "jac.events": lambda events: _of_jac(jac.validate_events(events)),
    "jac.fragment": lambda fragment: _of_jac(jac.check_fragment(fragment)),
    "hjs.receipt": lambda receipt, event: _of_hjs(hjs.validate_receipt(receipt, event)),
    "hjs.bundle": lambda bundle: _of_hjs(hjs.validate_bundle(bundle)),
    "hjs.event": lambda event, keys, signature=None: _of_hjs(
        hjs.validate_event(event, jep.Keys.load(keys), signature=signature)
    ),
    "hjs.record": lambda event, record, evidence=None: _of_hjs(
        hjs.validate_record(jep.Event(jep.canonicalize(event)), record, evidence)
    ),
    "hjs.manifest": lambda manifest, material: _of_hjs(hjs.validate_manifest(manifest, material)),
}
