"""Pinned configurations and policies: stored once by hash, and named by every later event."""

import hmac
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any, Protocol, TypedDict, runtime_checkable

import jep
from hjs import sealed
from jep.canonical import Json, decode
from jep.errors import Fault
from jep.ledger import Transaction, View, index
from jepkit.event_types import ACTIVATION, CONFIGURATION, POLICY
from jepkit.recorder import rehearsal
from jepkit.recorder.labels import checked
from jepkit.recorder.lower import LowerLevel
from jepkit.recorder.record import Record
from jepkit.recorder.scope import Scope
from jepkit.recorder.span import Call, Span, links_to


@runtime_checkable
class _FrameworkTool(Protocol):
    """As LangChain's `@tool` makes them."""

    name: str
    description: str

    @property
    def args(self) -> object: ...


Tool = str | Mapping[str, object] | Callable[..., object] | _FrameworkTool


@dataclass(frozen=True)
class Policy:
    """`content` is text or JSON, and is evidence. The other members stand in clear."""

    name: str
    version: str
    owner: str
    effective: date | str
    content: object = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not all(type(text) is str and text for text in (self.name, self.version, self.owner)):
            raise ValueError("a policy's name, version and owner are text, and not empty")
        if isinstance(self.effective, datetime):
            raise TypeError("a policy's effective date has no time of day")
        date.fromisoformat(str(self.effective))

    @property
    def title(self) -> Json:
        day = date.fromisoformat(str(self.effective)).isoformat()
        return {"name": self.name, "version": self.version, "owner": self.owner, "effective": day}


class Parts(TypedDict, total=False):
    """`model` and `rule` are names with versions, in clear. The rest is sealed text or JSON."""

    prompt: object
    model: str | None
    rule: str | None
    tools: Iterable[Tool]
    policies: Iterable[Policy]
    settings: object
    classification: str | None


class _Stored(Exception):
    """Ends the transaction of an event that the ledger holds already."""

    def __init__(self, event: jep.Event) -> None:
        self.event = event


def configure(
    recorder: LowerLevel,
    agent: str,
    *,
    prompt: object = None,
    model: str | None = None,
    rule: str | None = None,
    tools: Iterable[Tool] = (),
    policies: Iterable[Policy] = (),
    settings: object = None,
    classification: str | None = None,
) -> str:
    """See `Recorder.configure`."""
    if isinstance(tools, str):
        raise TypeError("tools is a list of names, functions or descriptions")
    policies = sorted(policies, key=lambda policy: policy.name)
    if len({policy.name for policy in policies}) < len(policies):
        raise ValueError("a configuration can hold only one version of each policy")
    clear = _given(model=model, rule=rule)
    if not all(isinstance(name, str) for name in clear.values()):
        raise TypeError("model and rule are names, each with its version")
    parts = _given(prompt=prompt, tools=list(map(_described, tools)) or None, settings=settings)
    digests = {name: _keyed(recorder, name, part) for name, part in parts.items()}
    held = [_policy_hash(recorder, policy) for policy in policies]
    hash = _keyed(recorder, "configuration", clear | digests | {"policies": held})
    if rehearsal.stand_in:  # the module of a replayed rule may configure as it is imported
        return hash

    # A secret that one part names may stand bare in another.
    everything = parts | {"policies": [policy.content for policy in policies]}
    parents = [pin(recorder, agent, each, classification, everything) for each in policies]
    span = _span(recorder, agent, "store_configuration", parents, classification)
    span.capture(everything)
    span.describe(clear)
    span.attach(parts)
    what = {"type": CONFIGURATION, "topic": hash, "parts": digests}
    stored = _once(span, what, lambda view: _intact(_alike(view, span, what), view, parents))

    def in_force(view: View) -> jep.Event | None:
        _, last = next(_alike(view, switch, {"type": ACTIVATION}, switch.who), (0, None))
        return last if last and last.fields["ref"].get("hash") == stored.hash else None

    switch = _span(recorder, agent, "activate_configuration", [stored], None)
    _once(switch, {"type": ACTIVATION, "config": hash}, in_force)
    recorder.stamp(agent, {"config": hash})
    return hash


def pin(
    recorder: LowerLevel,
    agent: str,
    policy: Policy,
    classification: str | None = None,
    beside: object = None,
) -> jep.Event:
    """The event that holds `policy`, which is recorded now unless there is one."""
    span = _span(recorder, agent, "store_policy", [], classification)
    span.capture(beside)
    span.attach(_given(content=policy.content))
    span.describe(policy.title)
    what = {"type": POLICY, "topic": _policy_hash(recorder, policy)}

    def stored(view: View) -> jep.Event | None:
        if found := _intact(_alike(view, span, what), view, []):
            return found
        version = {"type": POLICY, "name": span.what["name"], "version": span.what["version"]}
        if any(
            e.fields["what"].get("topic") != what["topic"] for _, e in _alike(view, span, version)
        ):
            raise ValueError(
                f"policy {version['name']} {version['version']} is pinned already, with another "
                "content, owner or date: give this one a new version"
            )
        return None

    return _once(span, what, stored)


def _once(span: Span, what: Json, find: Callable[[View], jep.Event | None]) -> jep.Event:
    """Look and write in one transaction, so that racing processes store one event."""

    def check(transaction: Transaction) -> None:
        if found := find(transaction.view):
            raise _Stored(found)

    span.scribe.journal.check()
    try:
        span.scribe.journal.admit(span.who, [check], lambda: span.emit(what), None)
    except _Stored as stored:
        return stored.event
    assert isinstance(span.end, Record)
    return span.end.event


def _alike(
    view: View, span: Span, what: Json, who: str | None = None
) -> Iterator[tuple[int, jep.Event]]:
    """This ledger's events with the text members of `what`, latest first."""
    wanted = {name: value for name, value in what.items() if isinstance(value, str)}
    terms = [index.label(name, wanted[name]) for name in index.LABELS if name in wanted]
    for position, data in view.find(*terms, *([index.actor(who)] if who else []), reverse=True):
        fields = decode(data)
        ours = fields.get("aud") == span.scribe.origin and who in (None, fields["who"])
        if ours and wanted.items() <= fields["what"].items():
            yield position, jep.Event(data)


def _intact(
    found: Iterator[tuple[int, jep.Event]], view: View, parents: list[jep.Event]
) -> jep.Event | None:
    """The latest copy, unless its evidence was erased or one of its policies was stored anew."""
    position, event = next(found, (0, None))
    if event is None or not all(parent.hash.encode() in event.json for parent in parents):
        return None
    items = event.fields["ext"].get(sealed.EXTENSION, {}).get("items", ())
    return event if len(items) == len(list(view.evidence(position, position))) else None


def _span(
    recorder: LowerLevel,
    agent: str,
    action: str,
    parents: list[jep.Event],
    classification: str | None,
) -> Span:
    """Outside any call: a configuration belongs to no one subject or engagement."""
    labels = checked({"classification": classification})
    call = Call(recorder.actor(agent), {"action": action}, labels, links_to(parents))
    return Span(recorder.scribe, call, Scope(None, (), {}, ()))


def _policy_hash(recorder: LowerLevel, policy: Policy) -> str:
    return _keyed(recorder, "policy", policy.title | {"content": policy.content})


def _keyed(recorder: LowerLevel, name: str, value: object) -> str:
    """Taken before redaction, so that no change goes unseen, and keyed, so that none is guessed."""
    try:
        data = jep.canonicalize([name, value])
    except Fault as fault:
        raise TypeError(f"the {name} must be text or JSON: {fault}") from None
    key = recorder.scribe.journal.ledger.secret("configuration")
    return "hmac-sha256:" + hmac.digest(key, data, "sha256").hex()


def _described(tool: Tool) -> Mapping[str, object]:
    if isinstance(tool, str):
        return {"name": tool}
    if isinstance(tool, Mapping):
        return dict(tool)
    if isinstance(tool, _FrameworkTool):
        return {"name": tool.name, "description": tool.description, "parameters": tool.args}
    return _given(
        name=getattr(tool, "__name__", type(tool).__name__),
        parameters=", ".join(inspect.signature(tool).parameters),
        description=inspect.getdoc(tool),
    )


def _given(**values: Any) -> Json:
    return {name: value for name, value in values.items() if value is not None}
