"""What `recorder.trace(...)` returns: a decorator that is a context manager too."""

import inspect
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar, cast

from jepkit.recorder import rehearsal, scope
from jepkit.recorder.arguments import Binder
from jepkit.recorder.journal import log
from jepkit.recorder.span import NOTHING, Call, Span
from jepkit.recorder.wrappers import inside, wrap, wraps

if TYPE_CHECKING:
    from jepkit.recorder.lower import LowerLevel

P = ParamSpec("P")
R = TypeVar("R")
S = TypeVar("S", bound=Span)

Hook = Callable[[Span], object]
SubjectFrom = str | Callable[[dict[str, Any]], object]


class Trace(Generic[S]):
    def __init__(
        self,
        recorder: "LowerLevel",
        kind: type[S],
        call: Call,
        input: object = NOTHING,
        subject_from: SubjectFrom | None = None,
        before: Sequence[Hook] = (),
        binder: type[Binder] = Binder,
    ) -> None:
        self._recorder = recorder
        self._kind = kind
        self._call = call
        self._input = input
        self._subject_from = subject_from
        self._before = before
        self._binder = binder
        self._entered: tuple[S, scope.Scope] | None = None

    def __call__(self, function: Callable[P, R]) -> Callable[P, R]:
        if isinstance(function, staticmethod | classmethod):
            return cast("Callable[P, R]", type(function)(self(function.__func__)))
        if isinstance(function, type) or not callable(function):
            raise TypeError("trace decorates a function or a method")
        binder = self._binder(function)
        name = self._subject_from
        if isinstance(name, str) and name not in binder.names and not binder.takes_any_name:
            raise ValueError("subject_from names no parameter of the function")
        own_name = getattr(function, "__name__", type(function).__name__)
        call = self._named(own_name)
        # Nothing but its function's name says that the text from get_password() is a secret.
        is_secret = self._recorder.scribe.rules.is_secret
        output_name = next(filter(is_secret, (own_name, call.what["action"])), "")
        receiver = function.__self__ if inspect.ismethod(function) else None
        notable = bool(output_name or binder.receiver or receiver is not None)

        def begin(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Span:
            if results := rehearsal.stand_in:
                arguments = binder.bind(args, kwargs)
                raise rehearsal.Recorded(results.result(call.who, call.what["action"], arguments))
            span = self.begin(scope.current(), binder.bind(args, kwargs), call)
            if notable:
                span.output_name = output_name
                span.receiver = args[0] if binder.receiver and args else receiver
            return span

        return wraps(function, wrap(function, begin))

    def __enter__(self) -> S:
        if self._entered:
            raise RuntimeError("this block is open already: call recorder.trace(...) again")
        span = self.begin(scope.current(), self._input, self._named("block"))
        self._entered = span, inside(span)
        self._entered[1].__enter__()
        return span

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        assert self._entered
        (span, inner), self._entered = self._entered, None
        inner.__exit__()
        span.finish(error=error)

    async def __aenter__(self) -> S:
        return self.__enter__()

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.__exit__(kind, error, traceback)

    def begin(self, where: scope.Scope, input: object, call: Call, at: float | None = None) -> S:
        scribe = self._recorder.scribe
        scribe.journal.check()
        span = self._kind(scribe, call, where, at)
        if input is not NOTHING:
            span.arguments = input
            if self._subject_from and (subject := self._subject(input)) is not None:
                span.labels = span.labels | {"subject": subject}
            span.keep("input", span.capture(input))
        for hook in self._before:
            hook(span)
        span.begin()
        return span

    def _named(self, default: str) -> Call:
        action = self._recorder.scribe.label(default)
        return self._call._replace(what={"action": action} | self._call.what)

    def _subject(self, arguments: Any) -> str | None:
        source = self._subject_from
        try:
            subject = source(arguments) if callable(source) else arguments.get(source)
            return None if subject is None else str(subject)
        except Exception as error:
            log.error("subject_from raised %s, so evidence lacks its subject", type(error).__name__)
            return None
