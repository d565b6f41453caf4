"""Errors that say whose fault it is: the data's, or the surroundings'."""


class JepError(Exception):
    """Something could not be done. The message names the place and the cause."""


class Fault(JepError, ValueError):
    """The data under examination breaks a rule, which `code` names.

    An `indeterminate` fault means that evidence or state is lacking, not that the data is wrong.
    """

    def __init__(self, code: str, message: str, indeterminate: bool = False) -> None:
        super().__init__(code, message, indeterminate)
        self.code = code
        self.message = message
        self.indeterminate = indeterminate

    def __str__(self) -> str:
        return self.message
