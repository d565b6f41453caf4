"""A gated call's arguments: by name, as the person sees them and as a token binds them."""

import hmac
import inspect
from collections.abc import Callable, Collection
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

from hjs.capture_objects import attributes
from jep.canonical import Json
from jepkit.controls.approval import exact
from jepkit.controls.approval.errors import ArgumentsUnfit
from jepkit.recorder.arguments import Binder
from jepkit.recorder.span import Span

_BINDERS: "WeakValueDictionary[int, ExactBinder]" = WeakValueDictionary()  # by their function's id


def is_gated(function: Callable[..., object]) -> bool:
    """Whether a gate is among the decorators of `function`."""
    outer = inspect.unwrap(function, stop=lambda each: id(each.__wrapped__) in _BINDERS)  # type: ignore[attr-defined]
    return hasattr(outer, "__wrapped__")


class ExactBinder(Binder):
    """Also binds what the callable brings along: a partial's arguments, or its object."""

    def __init__(self, function: Callable[..., object]) -> None:
        _BINDERS[id(function)] = self
        self._preset = inner if isinstance(inner := _undecorated(function), partial) else None
        if self._preset:
            inner = _undecorated(function := self._preset.func)
        super().__init__(function)
        self._signature, self._callable = inspect.signature(function), inner

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        arguments: dict[str, Any] = {}
        if self._preset:  # every partial is named "partial"
            args, kwargs = self._preset.args + args, self._preset.keywords | kwargs
            arguments["(function)"] = getattr(self._callable, "__name__", "__call__")
        if inspect.ismethod(self._callable):
            arguments["self"] = _receiver(self._callable.__self__)
        elif not inspect.isroutine(self._callable):
            arguments["self"] = _receiver(self._callable)
        given = self._signature.bind(*args, **kwargs).arguments
        for name, parameter in self._signature.parameters.items():
            value = given.get(name, parameter.default)
            if parameter.kind is parameter.VAR_KEYWORD:
                for key, item in given.get(name, {}).items():
                    if key in arguments or key in self.names[:-1] or key.startswith("*"):
                        raise ArgumentsUnfit("a keyword argument has the name of another argument")
                    arguments[key] = item
            elif parameter.kind is parameter.VAR_POSITIONAL:
                arguments[f"*{name}"] = list(given.get(name, ()))
            elif name == self.receiver:
                arguments[name] = _receiver(value)
            elif name in given or exact.is_exact(value):  # any other default is likely a sentinel
                arguments[name] = value
        return arguments


class Arguments:
    """Raises `ArgumentsUnfit` unless a person can be shown them, and a token be bound to them."""

    def __init__(self, span: Span, secret: bytes) -> None:
        given = span.arguments
        if not (type(given) is dict and all(type(name) is str for name in given)):
            given = {} if given is None else {"(input)": given}
        self._secret = secret
        self._captured = captured = span.capture(given)
        if "truncated" in captured.caveats or type(captured.value) is not dict:
            raise ArgumentsUnfit(
                "the arguments are too large to show whole, so nobody could see what they approve"
            )
        # A name may hold a secret too, so the view uses each as it was redacted.
        self._by_shown_name = dict(zip(captured.value, given.items(), strict=True))
        for shown, (_, value) in self._by_shown_name.items():
            try:
                exact.encode(value)
            except exact.Inexact as error:
                raise ArgumentsUnfit(
                    f"the argument {shown!r:.80} has no exact encoding, so no approval can be"
                    f" bound to it: it holds {error}. Pass plain data, such as an id"
                ) from None

    def shown(self, nonce: str) -> Json:
        """The members of a request's view that the arguments decide."""
        return {
            "arguments": self._captured.value,
            "types": {name: type(v).__name__ for name, (_, v) in self._by_shown_name.items()},
            "redacted": "redacted" in self._captured.caveats,
            "bindings": self._bindings(nonce),
            "salt": self._salt(nonce).hex(),
        }

    def digest(self, nonce: str, edited: Collection[str] = ()) -> str:
        return exact.digest_of(self._bindings(nonce, edited).values())

    def _bindings(self, nonce: str, edited: Collection[str] = ()) -> dict[str, str]:
        """An approver lacks the secret, so what they edit is bound under the view's salt."""
        salt = self._salt(nonce)
        return {
            shown: exact.binding(salt if shown in edited else self._secret, nonce, name, value)
            for shown, (name, value) in self._by_shown_name.items()
        }

    def _salt(self, nonce: str) -> bytes:
        return hmac.digest(self._secret, f"salt {nonce}".encode(), "sha256")


def _undecorated(function: Callable[..., object]) -> Any:
    return inspect.unwrap(function, stop=lambda f: inspect.ismethod(f) or isinstance(f, partial))


def _receiver(receiver: Any) -> object:
    """A method's object: whole if it is data, or else its class and its single values.

    So an approval for one account does not serve another, while a connection or a growing list
    does not stand in the way. The person is told what is left out.
    """
    if exact.is_exact(receiver):
        return receiver
    if isinstance(receiver, type):
        return {"(class)": receiver.__qualname__}
    kind = type(receiver)
    slots = [name for name, member in inspect.getmembers(kind, inspect.ismemberdescriptor)]
    held = dict(attributes(receiver)) | {n: getattr(receiver, n, None) for n in slots}
    bound = {
        name: value
        for name, value in held.items()
        if (isinstance(value, str | bytes | tuple) or not isinstance(value, Collection))
        and exact.is_exact(value)
    }
    private = {name: value for name, value in bound.items() if name.startswith("_")}
    described: Json = {"(class)": kind.__qualname__}
    described |= {name: value for name, value in bound.items() if name not in private}
    if private:
        described["(bound, not shown)"] = exact.Unshown(private)
    if unbound := sorted(held.keys() - bound.keys()):
        described["(NOT bound: may be anything)"] = ", ".join(unbound)
    return described
