"""A ledger as W3C PROV-O, in Turtle. spec_notes/controls.md has the mapping."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import TextIO
from urllib.parse import quote

from hjs.sealed import Classification
from jep import base64url
from jep.canonical import Json
from jepkit.event_types import CLAIM, CONFIGURATION, DECISION, POLICY
from jepkit.review import calls
from jepkit.review.admissions import Admissions
from jepkit.review.configurations import as_text, held_by
from jepkit.review.decisions import earlier_of, inside, raise_first_finding, require_verified
from jepkit.review.evidence import Evidence
from jepkit.review.explain import class_of
from jepkit.review.item import Item
from jepkit.review.source import Source
from jepkit.review.summary import document_of, when_of
from jepkit.review.verdict import Shown

PREFIXES = """\
@prefix prov: <http://www.w3.org/ns/prov#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
@prefix jk: <urn:x-jepkit:v1:> .

"""

Triple = tuple[str, str, str]

_AT_ONCE = 5000  # events whose evidence is opened together, in one recorded reading
_USED = ("input", "about", "source", "content", "approvals")
_RELATIONS = ("continues", "supersedes", "corrects", "appeals")
_STATED = {  # members of `what`, and their properties
    "type": "jk:type",
    "action": "rdfs:label",
    "risk": "jk:risk",
    "rule": "jk:rule",
    "model": "jk:model",
    "reasons": "jk:reason",
    "reviewer": "jk:reviewer",
    "verdict": "jk:verdict",
    "from": "jk:from",
    "to": "jk:to",
    "side_effect": "jk:sideEffect",
    "engagement": "jk:engagement",
}


def write_prov(source: Source, file: TextIO, evidence: Classification | None = None) -> int:
    """Write every actor's events, and return their number. Raises `Fault` if one fails."""
    file.write(PREFIXES)
    count, agents, entries = 0, set[str](), source.everything()
    while batch := list(islice(entries, _AT_ONCE)):
        shown = Shown(source)
        items = [item for item in batch if not source.is_own(require_verified(shown, item))]
        held, admissions = held_by(shown, items, evidence, "export"), Admissions(shown)
        for item in items:
            triples = list(_event(shown, item, held.get(item.position, {}), admissions))
            if (who := str(item.identity[0])) not in agents:
                agents.add(who)
                triples += [
                    (_agent(who), "a", "prov:Agent"),
                    (_agent(who), "rdfs:label", _text(who)),
                ]
            file.writelines(f"{' '.join(triple)} .\n" for triple in dict.fromkeys(triples))
        raise_first_finding(shown)
        count += len(items)
    return count


def _event(
    shown: Shown, item: Item, evidence: dict[str, Evidence], admissions: Admissions
) -> Iterator[Triple]:
    """The two events of a call describe one activity, which is named after the first."""
    start, what = calls.start_of(shown.source, item), item.what
    this, agent = _activity(start or item), _agent(str(item.identity[0]))
    status = calls.status_of(item)
    if not start:
        yield this, "a", "prov:Activity"
        yield this, "prov:wasAssociatedWith", agent
        yield this, "jk:position", str(item.position)
        yield from _stated(this, what, _STATED)
        yield from _particular(shown, item, evidence)
    if status and status != "started":
        yield this, "jk:status", _text(status)
    if time := _time(when_of(item)):
        yield this, "prov:startedAtTime" if status == "started" else "prov:endedAtTime", time
    if isinstance(config := what.get("config"), str):
        plan = f"[ a prov:Association ; prov:agent {agent} ; prov:hadPlan {_plan(config)} ]"
        yield from [] if start else [(this, "prov:qualifiedAssociation", plan)]
    for link, parent, exact in shown.source.parents(item):
        if parent and exact and parent is not start:
            other = _activity(calls.start_of(shown.source, parent) or parent)
            yield this, "prov:wasInformedBy", other
            if link.is_ref and inside(item) and not earlier_of(shown, item):
                yield this, "jk:partOf", other
    for approval in [] if start else admissions.of(item):
        approver = _agent(approval["approver"])
        role = f"[ a prov:Association ; prov:agent {approver} ; prov:hadRole jk:approver ]"
        yield this, "prov:qualifiedAssociation", role
        yield this, "prov:wasAssociatedWith", approver
        yield this, "jk:admittedBy", (answer := _activity(shown.source.at(approval["position"])))
        yield answer, "jk:approverPinned", json.dumps(approval["pinned"])
    for name, each in evidence.items():
        entity = _named(each["digest"])
        yield entity, "a", "prov:Entity"
        yield entity, "rdfs:label", _text(name)
        yield entity, "jk:evidenceClass", _text(class_of(item, name))
        yield (
            (this, "prov:used", entity) if name in _USED else (entity, "prov:wasGeneratedBy", this)
        )
        if each["state"] == "erased":
            yield entity, "jk:erasedAt", str(each["erased_at"])
        if each["opened"]:
            yield entity, "prov:value", _text(as_text(each["value"]))
            yield from ((entity, "jk:caveat", _text(caveat)) for caveat in each["caveats"])


def _particular(shown: Shown, item: Item, evidence: dict[str, Evidence]) -> Iterator[Triple]:
    this, what = _activity(item), item.what
    type = what.get("type")
    if type == DECISION:
        yield this, "a", "jk:Decision"
        if (earlier := earlier_of(shown, item)) and what["relation"] in _RELATIONS:
            yield this, f"jk:{what['relation']}", _activity(earlier)
    if digest := document_of(item):
        yield this, "prov:used", (document := _named(digest))
        yield document, "a", "prov:Entity, jk:Document"
        yield document, "jk:digest", _text(digest)
        yield from _stated(this, what, {"version": "jk:version"})
        for member, property in ("fetched_at", "jk:observedAt"), ("effective_at", "jk:effectiveAt"):
            yield from [(this, property, time)] if (time := _time(what.get(member))) else []
    parents = [parent for _, parent, exact in shown.source.parents(item) if parent and exact]
    if type == CLAIM and "claim" in evidence:
        for digest in filter(None, map(document_of, parents)):
            yield _named(evidence["claim"]["digest"]), "prov:wasDerivedFrom", _named(digest)
    if type in (POLICY, CONFIGURATION):
        yield (plan := _plan(what.get("topic"))), "a", "prov:Plan"
        yield plan, "prov:wasAttributedTo", _agent(str(item.identity[0]))
        names = ("name", "version", "owner", "effective", "model", "rule")
        yield from _stated(plan, what, {name: f"jk:{name}" for name in names})
    holder = _plan(what.get("topic")) if type == CONFIGURATION else this
    for parent in parents:
        if parent.what.get("type") == POLICY:
            yield holder, "jk:policy", _plan(parent.what.get("topic"))


def _stated(subject: str, what: Json, properties: dict[str, str]) -> Iterator[Triple]:
    for member, property in properties.items():
        values = value if isinstance(value := what.get(member), list) else [value]
        yield from ((subject, property, _text(each)) for each in values if isinstance(each, str))


def _activity(item: Item) -> str:
    return _own("event", item.hash)


def _agent(name: str) -> str:
    return _own("agent", name)


def _plan(hash: object) -> str:
    return _own("plan", str(hash))


def _own(kind: str, name: str) -> str:
    return f"<urn:x-jepkit:{kind}:{quote(name, safe=':')}>"


def _named(digest: str) -> str:
    """RFC 6920 names a thing by its hash."""
    algorithm, _, digits = digest.partition(":")
    if algorithm != "sha256" or len(digits) != 64:
        return _own("digest", digest)
    return f"<ni:///sha-256;{base64url.encode(bytes.fromhex(digits)).decode()}>"


def _text(text: str) -> str:
    """JSON's escapes are Turtle's too, as long as no character becomes a surrogate pair."""
    return json.dumps(text, ensure_ascii=False)


def _time(seconds: object) -> str | None:
    if type(seconds) is not int or not 0 <= seconds < 2**37:
        return None
    return f'"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"^^xsd:dateTime'
