"""JAC v0.5's own validation, with its codes and result. It covers structure and nothing else."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jep
from jac.chain import CHAIN, link_faults
from jep.canonical import Json
from jep.errors import Fault
from jep.shape import is_distinct_texts


class Result(NamedTuple):
    """Falsy unless valid. No signature was checked and no parent was resolved."""

    errors: Sequence[Fault] = ()
    warnings: Sequence[Fault] = ()
    scope: str = "jac_extension_structure"
    results: "Sequence[Result] | None" = None  # for a list: one for each event
    observed_log_assumption: str = "unspecified"  # what the signers claim

    @property
    def valid(self) -> bool:
        return not self.errors

    def __bool__(self) -> bool:
        return self.valid

    def to_dict(self) -> Json:
        report = {
            "valid": self.valid,
            "profile": "jac-v0.5",
            "extension": CHAIN,
            "scopes": [self.scope] if self.valid else [],
            "core_verified": False,
            "references_verified": False,
            "log_completeness_verified": False,
            "errors": _diagnostics(self.errors),
            "warnings": _diagnostics(self.warnings),
        }
        if self.results is not None:
            report["event_count"] = len(self.results)
            report["results"] = [result.to_dict() for result in self.results]
            report["observed_log_assumption"] = self.observed_log_assumption
        return report


def _diagnostics(faults: Sequence[Fault]) -> list[Json]:
    return [{"code": fault.code, "message": fault.message} for fault in faults]


def validate(event: Any) -> Result:
    """Check the v0.5 link of one event, given as a `jep.Event` or as parsed JSON."""
    try:
        ext, critical = _extensions(fields_of(event))
    except Fault as fault:
        return Result([fault])
    warnings = []
    if CHAIN not in critical:
        message = "the JAC link is not critical, so a reader may ignore it"
        warnings.append(Fault("WARN_JAC_CHAIN_NOT_CRITICAL", message))
    if CHAIN not in ext:
        missing = Fault("ERR_JAC_CHAIN_EXTENSION_MISSING", "the event has no JAC link")
        return Result([missing], warnings)
    if faults := link_faults(ext[CHAIN]):
        return Result(faults, warnings)
    assumption = ext[CHAIN].get("observed_log_assumption", "unspecified")
    return Result([], warnings, observed_log_assumption=assumption)


def validate_events(events: Any) -> Result:
    """Check the link of every event in a list, in any order and with any parents."""
    if not isinstance(events, list | tuple) or not events:
        empty = Fault("ERR_JAC_FRAGMENT_INPUT", "a fragment needs a non-empty array of events")
        return Result([empty], results=[])
    results = [validate(event) for event in events]
    for number, result in enumerate(results, 1):
        if not result:
            failed = Fault("ERR_JAC_FRAGMENT_INVALID", f"event {number}: {result.errors[0]}")
            return Result([failed], results=results)
    claims = {result.observed_log_assumption for result in results}
    weakest = min(claims, key=("partial", "unspecified", "complete").index)
    return Result(results=results, observed_log_assumption=weakest)


def fields_of(event: Any) -> Any:
    return event.fields if isinstance(event, jep.Event) else event


def _extensions(event: Any) -> tuple[Json, list[str]]:
    """`ext` and `ext_crit`, after the steps that come before the link's own."""
    try:
        jep.canonicalize(event)
    except Fault as fault:
        raise Fault("ERR_JAC_JSON", f"the event has no canonical form: {fault}") from None
    if not isinstance(event, dict):
        raise Fault("ERR_JAC_EVENT_TYPE", "an event must be an object")
    ext, critical = event.get("ext", {}), event.get("ext_crit", [])
    if not isinstance(ext, dict):
        raise Fault("ERR_JAC_EXT_TYPE", "ext must be an object")
    if not is_distinct_texts(critical):
        message = "ext_crit must be an array of distinct non-empty strings"
        raise Fault("ERR_JAC_EXT_CRIT_TYPE", message)
    for name in critical:
        if name not in ext:
            message = f"{name!r:.100} is in ext_crit but not in ext"
            raise Fault("ERR_JAC_CRITICAL_EXTENSION_MISSING", message)
    return ext, critical
