"""Events that a control writes in place of a call that it stopped."""

from collections.abc import Mapping

from jep.canonical import Json
from jep.errors import Fault
from jep.event import Event
from jepkit.event_types import REFUSAL
from jepkit.recorder.scope import Scope
from jepkit.recorder.span import Call, Span


def in_place_of(call: Span, what: Json) -> Span:
    """A span with the call's agent, action, labels and parents. `what` is not redacted."""
    described = {name: call.what[name] for name in ("action", "actor_kind")}
    stand_in = Call(call.who, described | what, call.labels, tuple(call.links()))
    return Span(call.scribe, stand_in, Scope(None, (), {}, ()))


def record_refusal(
    call: Span,
    control: str,
    fault: Fault,
    evidence: Mapping[str, object] | None = None,
    request: Event | None = None,
) -> None:
    """Queue the event. It is committed after the call's transaction, or by the next commit."""
    refusal = in_place_of(call, {"type": REFUSAL, "control": control, "code": fault.code})
    if request:
        refusal.depends_on(request)
    for name, value in {"input": call.arguments, "cause": str(fault), **(evidence or {})}.items():
        refusal.keep(name, call.capture(value))  # the call knows which secrets are about
    refusal.emit({})
