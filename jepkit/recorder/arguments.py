"""Giving a call's arguments their names, so that a secret passed by position is known as one."""

import inspect
from collections.abc import Callable
from typing import Any

_Parameter = inspect.Parameter
_RECEIVERS = ("self", "cls")


class Binder:
    """Refuses nothing: arguments that do not fit are for the function itself to complain of."""

    def __init__(self, function: Callable[..., object]) -> None:
        try:
            parameters = list(inspect.signature(function).parameters.values())
        except ValueError:  # some built-in functions declare no signature
            parameters = []
        self.names = [p.name for p in parameters]
        self.takes_any_name = any(p.kind is _Parameter.VAR_KEYWORD for p in parameters)
        self._positional = [p.name for p in parameters if p.kind < _Parameter.VAR_POSITIONAL]
        self._rest = next((p.name for p in parameters if p.kind is _Parameter.VAR_POSITIONAL), "*")
        # Any other default is likely a sentinel, which says only that nothing was given.
        self._defaults = {
            p.name: p.default
            for p in parameters
            if p.default is None or type(p.default) in (str, int, float, bool)
        }
        self.receiver = self.names[0] if self.names and self.names[0] in _RECEIVERS else None

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """The arguments by name, without a method's `self` or `cls`."""
        arguments = dict(zip(self._positional, args, strict=False))
        if len(args) > len(self._positional):
            arguments[self._rest] = list(args[len(self._positional) :])
        for name, value in kwargs.items():
            arguments["**" + name if name in arguments else name] = value
        for name, value in self._defaults.items():
            arguments.setdefault(name, value)
        if self.receiver:
            arguments.pop(self.receiver, None)
        return arguments
