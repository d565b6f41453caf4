"""How the gate tells a caller that the call did not run."""

from jep.errors import JepError


class _NotRun(JepError):
    def __str__(self) -> str:  # the further arguments are there for pickling
        return str(self.args[0])


class ApprovalRequired(_NotRun):
    """`request` is JSON text for a person, which `jepkit approve` turns into a token."""

    def __init__(self, message: str, request: str) -> None:
        super().__init__(message, request)
        self.request = request


class ApprovalRefused(ApprovalRequired):
    """The tokens did not admit the call, for the reason in `code`. They were not spent.

    `request` is the one that they answer if they edit it, or if it was rejected, was used or is
    still open for this call. Otherwise it is a new one.
    """

    def __init__(self, message: str, request: str, code: str) -> None:
        super().__init__(message, request)
        self.args, self.code = (message, request, code), code


class AlreadyRun(_NotRun):
    """A call with this idempotency key was admitted before.

    `position` is that of its last event, whose `status` is "started" if it has not ended.
    """

    def __init__(self, message: str, position: int, status: str) -> None:
        super().__init__(message, position, status)
        self.position, self.status = position, status


class ArgumentsUnfit(JepError, TypeError):
    """The arguments have no exact encoding, or cannot be shown whole."""
