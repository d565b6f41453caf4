"""Fragments: an unsigned wrapper around exported events.

Anyone can recompute `fragment_hash`, so it shows damage but not deliberate omission.
"""

from collections.abc import Iterable
from typing import Any

import jep
from jac.validation import Result, fields_of, validate_events
from jep.canonical import Json
from jep.errors import Fault
from jep.legacy import sorted_json
from jep.profile import Canonical

_CODE = "ERR_JAC_FRAGMENT_HASH"
_LABELS = {"rfc8785": "rfc8785", "sorted-json": "json-sorted-v1"}  # our names, and JAC's


def export_fragment(events: Iterable[jep.Event | Json]) -> Json:
    """Wrap events in the order given. Raises Fault if there is none, or one has no valid link."""
    listed = [fields_of(event) for event in events]
    if not (result := validate_events(listed)):
        raise result.errors[0]
    return {
        "jac": "0.5",
        "type": "chain-fragment",
        "canonicalization": "rfc8785",
        "event_count": len(listed),
        "events": listed,
        "fragment_hash": jep.digest(jep.canonicalize(listed)),
    }


def check_fragment(
    fragment: Any, canonical: Canonical = "rfc8785", *, need_hash: bool = True
) -> Result:
    """Check the wrapper and its hash, under the mode asked for and no other.

    The events' links are left to `validate_events`, and their signatures to Core.
    """
    if canonical not in _LABELS:
        raise ValueError(f"canonical must be one of {', '.join(_LABELS)}, not {canonical!r}")
    try:
        problem = _problem(fragment, canonical, need_hash)
    except Fault as fault:
        problem = f"has events with no canonical form: {fault}"
    errors = [Fault(_CODE, f"the fragment {problem}")] if problem else []
    hashed = errors or "fragment_hash" in fragment
    return Result(errors, scope="fragment_hash_binding" if hashed else "fragment_structure")


def _problem(fragment: Any, canonical: Canonical, need_hash: bool) -> str | None:
    if not isinstance(fragment, dict):
        return "must be an object"
    if (fragment.get("jac"), fragment.get("type")) != ("0.5", "chain-fragment"):
        return 'must have "jac": "0.5" and "type": "chain-fragment"'
    events, count = fragment.get("events"), fragment.get("event_count")
    if not isinstance(events, list) or not all(isinstance(event, dict) for event in events):
        return "needs an array of objects as events"
    if isinstance(count, bool) or count != len(events):
        return f"holds {len(events)} events, but its event_count is {count!r:.100}"
    label = _LABELS[canonical]
    if (stated := fragment.get("canonicalization", label)) != label:
        return f"is canonicalized as {stated!r:.100}, but {label} was asked for"
    if "fragment_hash" not in fragment:
        return "has no fragment_hash to check" if need_hash else None
    encoded = jep.canonicalize(events)  # in either mode, the events must be I-JSON
    actual = jep.digest(encoded if canonical == "rfc8785" else sorted_json(events))
    if fragment["fragment_hash"] != actual:
        return f"states the hash {fragment['fragment_hash']!r:.100}, but its events give {actual}"
    return None
