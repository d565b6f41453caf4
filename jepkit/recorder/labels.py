"""What a recorder, a block or a call says about its events. The innermost wins."""

from collections.abc import Mapping
from typing import Any, Literal, TypedDict

from hjs.sealed import CLASSIFICATIONS
from jepkit.duration import Duration, seconds

Kind = Literal["agent", "tool", "human", "system"]
SideEffect = Literal["read_only", "mutates", "external_call", "unspecified"]
Status = Literal["success", "failed", "cancelled"]


class Labels(TypedDict, total=False):
    """Each is inherited by everything recorded inside, and None means "as inherited"."""

    engagement: str | None  # the piece of work, in clear
    classification: str | None  # of the evidence
    subject: object  # whom the evidence is about; events hold a keyed digest of its text
    retention: Duration | None  # after which the evidence counts as expired
    capture: Literal["full", "digest"] | None


class Digested(str):
    """A subject that is a keyed digest already."""


DEFAULTS = {"classification": "confidential", "capture": "full"}


def checked(labels: Mapping[str, Any]) -> dict[str, Any]:
    """The labels that are set, with `retention` in seconds. Raises TypeError or ValueError."""
    if unknown := labels.keys() - Labels.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    given = {name: value for name, value in labels.items() if value is not None}
    for name in given.keys() & {"engagement", "subject"}:
        if not isinstance(given[name], Digested):
            given[name] = str(given[name])
    if "classification" in given:
        one_of("classification", given["classification"], CLASSIFICATIONS)
    if "capture" in given:
        one_of("capture", given["capture"], ("full", "digest"))
    if "retention" in given:
        given["retention"] = round(seconds(given["retention"]))
    return given


def one_of(name: str, value: str, choices: tuple[str, ...]) -> str:
    if value not in choices:  # the message leaves the value out, as it is not redacted
        raise ValueError(f"{name} must be one of {', '.join(choices)}")
    return value
