"""What an exception says about how a call ended."""

from jepkit.recorder.labels import Status


def status_of(error: BaseException) -> Status:
    """Cancellation, an interrupt, a closed generator and a clean exit are no failures."""
    if isinstance(error, BaseExceptionGroup):
        return "failed" if "failed" in map(status_of, error.exceptions) else "cancelled"
    failed = isinstance(error, Exception) or (isinstance(error, SystemExit) and error.code)
    return "failed" if failed else "cancelled"


def exceptions_in(error: BaseException) -> set[int]:
    """The `id` of `error` and of each exception that its traceback would show with it."""
    found, pending = set(), [error]
    for each in pending:
        if id(each) not in found:
            found.add(id(each))
            cause = each.__cause__ if each.__suppress_context__ else each.__context__
            pending += [] if cause is None else [cause]
            pending += each.exceptions if isinstance(each, BaseExceptionGroup) else ()
    return found
