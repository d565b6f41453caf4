"""What the integrations do alike when they turn a framework's report into a call."""

import weakref
from collections.abc import Mapping
from typing import Any, Generic, TypeVar, get_args

from hjs.capture_objects import Secret
from jep.canonical import Json
from jepkit.recorder import Recorder, Span
from jepkit.recorder.labels import SideEffect, one_of
from jepkit.recorder.scope import Scope

T = TypeVar("T")


class Table(dict[object, T], Generic[T]):
    """What is known of a framework's calls. Not all of them end, so it does not wait for that."""

    def hold(self, key: object, value: T, while_alive: object) -> None:
        """Keep `value` at most until the framework lets go of its own object for the call."""
        self[key] = value
        weakref.finalize(while_alive, self.pop, key, None).atexit = False


def start(
    recorder: Recorder, where: Scope, conversation: object, agent: str, action: str, **options: Any
) -> Span:
    """Begin a call in `where`. Its engagement is `conversation`, unless one was given."""
    labels = where.labels
    if conversation is not None and "engagement" not in recorder.scribe.labels:
        labels = {"engagement": str(conversation)} | labels
    with Scope(where.span, where.links, labels, where.batches):
        return recorder.start(agent, action, **options)


def tool_result(span: Span, result: object) -> object:
    """Nothing but its tool's name says that the text from get_password is a secret."""
    secret = isinstance(result, str) and span.scribe.rules.is_secret(span.what["action"])
    return Secret(result) if secret else result


def usage(input_tokens: object, output_tokens: object, cost: object = None) -> Json:
    """The members for what a provider reported. Only numbers may stand in clear."""
    reported = {"input_tokens": input_tokens, "output_tokens": output_tokens, "cost": cost}
    return {
        name: value
        for name, value in reported.items()
        if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < 2**53
    }


def checked_effects(side_effects: Mapping[str, SideEffect] | None) -> dict[str, SideEffect]:
    """Raises now what would otherwise be raised when a tool is first called."""
    effects = dict(side_effects or {})
    for effect in effects.values():
        one_of("side_effect", effect, get_args(SideEffect))
    return effects
