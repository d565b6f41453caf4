"""The JAC v0.5 link and our extension for several parents: names, writing and checking."""

import re
from collections.abc import Sequence
from typing import Any, Protocol

import jep
from jep.canonical import Json
from jep.errors import Fault

CHAIN = "https://jac.org/chain"
PARENTS = "x-jepkit.parents.v1"

EVENT = "jep-event"
ROOT = "chain-root"
BREAK = "declared-break"

# Tuples, not sets: the values looked up in them come from outside and may be unhashable.
RECORD_KINDS = (
    "external-digest",
    "hjs-behavior-record",
    "hjs-receipt-manifest",
    "hjs-receipt-bundle",
)
RELATIONS = (
    "derived-from",
    "delegated-from",
    "verified-by",
    "terminated-by",
    "supersedes",
    "depends-on",
    "caused-by",
    "context-for",
)
_CHOICES = {
    "based_on_type": (EVENT, ROOT, BREAK, *RECORD_KINDS),
    "relation": (ROOT, *RELATIONS, BREAK),
    "observed_log_assumption": ("partial", "complete", "unspecified"),
}
_is_parent_digest = re.compile(
    r"sha256:[0-9a-f]{64}|(?!sha256:)[a-z0-9-]+:(?:[0-9a-f]{2})++"
).fullmatch


class Parent(Protocol):
    """What an event can depend on, such as a `jep.Event`."""

    @property
    def identity(self) -> tuple[str, str]: ...

    @property
    def hash(self) -> str: ...


def attach(
    unsigned: Json,
    *parents: Parent,
    relation: str | Sequence[str] = "derived-from",
    critical: bool = False,
) -> Json:
    """Declare what `unsigned` depends on, in place, and return it. No parent makes it a root.

    `relation` is one for all parents, or a sequence with one for each. The first parent goes in
    the v0.5 link and, unless the event has one, in `ref`.
    """
    if not parents:
        return _set_link(unsigned, None, ROOT, ROOT, critical)
    relations = (relation,) * len(parents) if isinstance(relation, str) else relation
    if len(relations) != len(parents):
        raise ValueError(f"{len(parents)} parents were given with {len(relations)} relations")
    for name in relations:
        if name not in RELATIONS:
            raise _not_one_of("relation", name, RELATIONS)
    first = parents[0]
    _set_link(unsigned, first.hash, EVENT, relations[0], critical)
    if "ref" not in unsigned:
        unsigned["ref"] = jep.reference(*first.identity, first.hash)
    if len(parents) > 1:
        unsigned["ext"][PARENTS] = {
            "parents": [
                {"who": p.identity[0], "id": p.identity[1], "hash": p.hash, "relation": name}
                for p, name in zip(parents, relations, strict=True)
            ]
        }
    return unsigned


def attach_digest(
    unsigned: Json,
    digest: str,
    *,
    kind: str = "external-digest",
    relation: str = "derived-from",
    critical: bool = False,
) -> Json:
    """Declare a parent known only by its digest: a record, an outside object or an event."""
    check_link({"based_on": digest, "based_on_type": kind, "relation": relation}, unsigned)
    return _set_link(unsigned, digest, kind, relation, critical)


def attach_break(
    unsigned: Json, lost: str | None = None, *, note: str | None = None, critical: bool = False
) -> Json:
    """Admit that the parent is unavailable. `lost` is its digest, if that is known."""
    check_link({"based_on": lost, "based_on_type": BREAK, "relation": BREAK}, unsigned)
    _set_link(unsigned, lost, BREAK, BREAK, critical)
    if note is not None:
        unsigned["ext"][CHAIN]["note"] = note
    return unsigned


def _set_link(unsigned: Json, digest: str | None, kind: str, relation: str, critical: bool) -> Json:
    ext = unsigned.get("ext", {})
    if CHAIN in ext:
        raise ValueError("the event already has a JAC link: give all its parents in one call")
    link = {"based_on_type": kind, "relation": relation, "observed_log_assumption": "partial"}
    if digest is not None:
        link["based_on"] = digest
    unsigned["ext"] = {**ext, CHAIN: link}  # a copy, since callers share one `ext` among events
    if critical and CHAIN not in unsigned.get("ext_crit", ()):
        unsigned["ext_crit"] = [*unsigned.get("ext_crit", ()), CHAIN]
    return unsigned


def read(fields: Json) -> Json | None:
    """The event's v0.5 link, or None if it has none. Raises Fault if the link is malformed."""
    link: Json | None = fields.get("ext", {}).get(CHAIN)
    if link is not None:
        check_link(link, fields)
    return link


def check_link(body: Json, event: Json) -> None:
    """The handler of the v0.5 link: raises the first of its faults."""
    if faults := link_faults(body):
        raise faults[0]


def link_faults(link: Any) -> list[Fault]:
    """Every fault of a v0.5 link. Schema faults hide the others, which accumulate."""
    if faults := _schema_faults(link):
        return faults
    kind, relation, parent = link["based_on_type"], link["relation"], link.get("based_on")
    if kind != relation and (kind in (ROOT, BREAK) or relation in (ROOT, BREAK)):
        message = f"a root or break must be both type and relation, not {kind} with {relation}"
        faults.append(Fault("ERR_JAC_DECLARATION_MISMATCH", message))
    if parent is None:
        if kind not in (ROOT, BREAK):
            faults.append(Fault("ERR_JAC_PARENT_MISSING", f"a {kind} link needs based_on"))
        return faults
    if kind == ROOT:
        faults.append(Fault("ERR_JAC_ROOT_HAS_PARENT", "a chain root cannot have based_on"))
    if not _is_parent_digest(parent):
        message = f"based_on must be algorithm:hex in lower case, not {parent!r:.100}"
        faults.append(Fault("ERR_JAC_PARENT_DIGEST_INVALID", message))
    return faults


def _schema_faults(link: Any) -> list[Fault]:
    if not isinstance(link, dict):
        return [_schema_fault("must be an object")]
    faults = []
    for name, value in link.items():
        if name in _CHOICES:
            if value not in _CHOICES[name]:
                faults.append(_not_one_of(name, value, _CHOICES[name]))
        elif name not in ("based_on", "chain_id", "note"):
            faults.append(_schema_fault(f"has the unknown member {name!r:.100}"))
        elif not isinstance(value, str) and (name, value) != ("based_on", None):
            faults.append(_schema_fault(f"needs a string as {name}"))
    for name in ("based_on_type", "relation"):
        if name not in link:
            faults.append(_schema_fault(f"lacks {name}"))
    return faults


def _schema_fault(problem: str) -> Fault:
    return Fault("ERR_JAC_EXTENSION_SCHEMA", f"the JAC link {problem}")


def _not_one_of(name: str, value: Any, choices: Sequence[str]) -> Fault:
    return _schema_fault(f"has the {name} {value!r:.100}, not one of {', '.join(choices)}")


def identity_in(value: Any) -> tuple[str, str] | None:
    """The `who` and `id` of an object, if both are non-empty strings."""
    if isinstance(value, dict):
        who, id = value.get("who"), value.get("id")
        if who and id and isinstance(who, str) and isinstance(id, str):
            return who, id
    return None


def is_parent_entry(entry: Any) -> bool:
    return (
        identity_in(entry) is not None
        and len(entry) == 4
        and entry.get("relation") in RELATIONS
        and jep.is_digest(entry.get("hash"))
    )


def check_parents(body: Json, event: Json) -> None:
    """The handler of our parents list, which must begin with what the v0.5 link says."""
    parents = body.get("parents")
    if len(body) != 1 or not isinstance(parents, list) or not parents:
        message = f"{PARENTS} must hold a non-empty array 'parents' and nothing else"
        raise Fault("ERR_EXTENSION_SCHEMA_INVALID", message)
    for number, entry in enumerate(parents, 1):
        if not is_parent_entry(entry):
            message = f"parent {number} of {PARENTS} needs just who, id, hash and a JAC relation"
            raise Fault("ERR_EXTENSION_SCHEMA_INVALID", message)
    link = event["ext"].get(CHAIN, {})
    declared = link.get("based_on_type"), link.get("based_on"), link.get("relation")
    if declared != (EVENT, parents[0]["hash"], parents[0]["relation"]):
        message = f"the first parent in {PARENTS} is not the one in the JAC link"
        raise Fault("ERR_EXTENSION_VALIDATION_FAILED", message)
