"""`config`: the configuration behind an event, the history, and the difference between two."""

import difflib
import json
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypedDict

from hjs.sealed import Classification
from jep.errors import Fault, JepError
from jep.ledger import index
from jep.ledger.view import END
from jepkit.event_types import ACTIVATION, CONFIGURATION, POLICY
from jepkit.review.decisions import Dossier, parents_of, require_verified, verified
from jepkit.review.evidence import Evidence, evidence_of
from jepkit.review.item import Item, members, text
from jepkit.review.source import Source
from jepkit.review.summary import when_of
from jepkit.review.verdict import Checked, Shown

_HASH = re.compile(r"(?:hmac-sha256:)?([0-9a-f]{8,64})")

Held = dict[int, dict[str, Evidence]]
"""Evidence by position and name."""


class PolicyVersion(TypedDict):
    position: int
    hash: str | None
    name: str | None
    version: str | None
    owner: str | None
    effective: str | None
    content: Evidence | None


class Configuration(TypedDict):
    position: int
    hash: str
    model: str | None
    rule: str | None
    policies: list[PolicyVersion]
    parts: dict[str, Evidence]
    """Those of prompt, tools and settings that it has."""


class Activation(TypedDict):
    position: int
    actor: str | None
    when: int | None
    configuration: Configuration
    changed: list[str] | None
    """Since the actor's previous one. None for its first."""


class Change(TypedDict):
    part: str
    before: str | None
    after: str | None
    lines: list[str] | None
    """A unified diff if the contents are open. Empty if they differ only in what was left out."""


class History(Checked):
    activations: list[Activation]


class InForce(Checked):
    event: int | None
    configuration: Configuration


class Difference(Checked):
    before: Configuration
    after: Configuration
    changes: list[Change]


class Stored(NamedTuple):
    """The verified events of one configuration."""

    item: Item
    policies: list[Item]

    @property
    def items(self) -> list[Item]:
        return [self.item, *self.policies]

    def describe(self, held: Held) -> Configuration:
        return {
            "position": self.item.position,
            "hash": str(self.item.what.get("topic")),
            "model": text(self.item.what.get("model")),
            "rule": text(self.item.what.get("rule")),
            "policies": [policy_of(policy, held) for policy in self.policies],
            "parts": held.get(self.item.position, {}),
        }


def history(source: Source, agent: str | None = None) -> History:
    """Each time that an agent took up another configuration than its last, oldest first."""
    shown, listed = Shown(source), list[Activation]()
    found = list(_activations(shown, agent))
    held = held_by(shown, [item for _, stored in found for item in stored.items], None, "config")
    last: dict[str | None, Stored] = {}
    for item, stored in found:
        before, last[actor] = last.get(actor := item.identity[0]), stored
        changed = [change["part"] for change in _changes(before, stored, held)] if before else None
        listed.append(
            Activation(
                position=item.position,
                actor=actor,
                when=when_of(item),
                configuration=stored.describe(held),
                changed=changed,
            )
        )
    return {**shown.checked(), "activations": listed}


def configuration(
    source: Source, name: str | int, *, evidence: Classification | None = None
) -> InForce:
    """The one behind an event, or with a hash. With `evidence`, a ledger records the reading."""
    event, stored = named(shown := Shown(source), name)
    held = held_by(shown, stored.items, evidence, "config")
    return {**shown.checked(), "event": event, "configuration": stored.describe(held)}


def difference(
    source: Source, first: str | int, second: str | int, *, evidence: Classification | None = None
) -> Difference:
    shown = Shown(source)
    before, after = named(shown, first)[1], named(shown, second)[1]
    held = held_by(shown, [*before.items, *after.items], evidence, "config")
    return {
        **shown.checked(),
        "before": before.describe(held),
        "after": after.describe(held),
        "changes": list(_changes(before, after, held)),
    }


def in_force(shown: Shown, item: Item) -> Stored | None:
    """The configuration that a verified event names, as its own actor activated it."""
    if (hash := item.what.get("config")) is None:
        return None
    found = _activations(shown, item.identity[0], item.position, reverse=True, hash=hash)
    return next((stored for _, stored in found), None)


def latest(shown: Shown, agent: str | None) -> Stored | None:
    return next((stored for _, stored in _activations(shown, agent, reverse=True)), None)


def named(shown: Shown, name: str | int) -> tuple[int | None, Stored]:
    """By the start of its hash, or by an event, whose position is returned too."""
    if prefix := _HASH.fullmatch(str(name).strip().lower()):
        found = {
            hash: stored
            for _, stored in _activations(shown, None)
            if (hash := str(stored.item.what["topic"])).startswith(f"hmac-sha256:{prefix[1]}")
        }
        if len(found) > 1:
            raise JepError(f"{name} begins the hashes of several configurations")
        if found:
            return None, found.popitem()[1]
    item = require_verified(shown, shown.source.named(name))
    if item.what.get("type") == CONFIGURATION:
        return None, _stored(shown, item)
    if "config" not in item.what:
        raise JepError(f"event {item.position} names no configuration")
    if not (stored := in_force(shown, item)):
        cause = f"event {item.position} names a configuration that is not here, or does not verify"
        raise Fault("ERR_CONFIGURATION_MISSING", cause)
    return item.position, stored


def held_by(
    shown: Shown, items: Sequence[Item], up_to: Classification | None, purpose: str
) -> Held:
    held: Held = {}
    distinct = list({item.position: item for item in items}.values())
    for each in evidence_of(shown, distinct, up_to, purpose):
        held.setdefault(each["position"], {})[each["name"]] = each
    return held


def policies_of(shown: Shown, item: Item) -> list[Item]:
    return [parent for parent in parents_of(shown, item) if parent.what.get("type") == POLICY]


def own_policies(dossier: Dossier) -> list[Item]:
    """Those that a decision's blocks name, which apply in place of its configuration's."""
    named = (each for block in dossier.blocks for each in policies_of(dossier.shown, block.first))
    return list({each.position: each for each in named}.values())


def policy_of(item: Item, held: Held) -> PolicyVersion:
    return {
        "position": item.position,
        "hash": text(item.what.get("topic")),
        "name": text(item.what.get("name")),
        "version": text(item.what.get("version")),
        "owner": text(item.what.get("owner")),
        "effective": text(item.what.get("effective")),
        "content": held.get(item.position, {}).get("content"),
    }


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)


def _activations(
    shown: Shown, agent: str | None, last: int = END, reverse: bool = False, hash: object = None
) -> Iterator[tuple[Item, Stored]]:
    terms = [index.label("type", ACTIVATION), *([index.actor(agent)] if agent else [])]
    for item in shown.source.find(*terms, last=last, reverse=reverse):
        wanted = item.what.get("type") == ACTIVATION and agent in (None, item.identity[0])
        wanted &= hash in (None, item.what.get("config"))
        if (wanted or item.suspect) and verified(shown, item):
            stored = CONFIGURATION, item.what.get("config", ())
            for parent in parents_of(shown, item):
                if (parent.what.get("type"), parent.what.get("topic")) == stored:
                    yield item, _stored(shown, parent)


def _stored(shown: Shown, item: Item) -> Stored:
    return Stored(item, policies_of(shown, item))


class _Part(NamedTuple):
    title: str | None = None  # what may be said of it in clear
    mark: object = None  # what tells it from others
    content: Evidence | None = None


def _changes(before: Stored, after: Stored, held: Held) -> Iterator[Change]:
    old, new = _parts(before, held), _parts(after, held)
    for name in old | new:
        was, now = old.get(name, _Part()), new.get(name, _Part())
        if was.mark != now.mark:
            lines = _lines(was.content, now.content)
            yield Change(part=name, before=was.title, after=now.title, lines=lines)


def _parts(stored: Stored, held: Held) -> dict[str, _Part]:
    what, contents = stored.item.what, held.get(stored.item.position, {})
    parts = {name: _Part(text(what.get(name)), what.get(name)) for name in ("model", "rule")}
    for name, digest in members(what.get("parts")).items():
        parts[name] = _Part("(set)", digest, contents.get(name))
    for policy in (policy_of(item, held) for item in stored.policies):
        title = f"version {policy['version']} ({policy['owner']}, from {policy['effective']})"
        parts[f"policy {policy['name']}"] = _Part(title, policy["hash"], policy["content"])
    return parts


def _lines(before: Evidence | None, after: Evidence | None) -> list[str] | None:
    sides = [side for side in (before, after) if side]
    if not sides or not all(side["opened"] for side in sides):
        return None
    old, new = (as_text(side["value"]).split("\n") if side else [] for side in (before, after))
    return list(difflib.unified_diff(old, new, lineterm=""))[2:]
