"""Signed, linked and timestamped records of what AI agents did, and the tools to audit them."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hjs.redaction import Redaction
    from jep.errors import JepError
    from jepkit.controls.approval.errors import (
        AlreadyRun,
        ApprovalRefused,
        ApprovalRequired,
        ArgumentsUnfit,
    )
    from jepkit.controls.configuration import Policy
    from jepkit.controls.envelope import Envelope
    from jepkit.controls.loops import Attempts, Exhausted
    from jepkit.controls.rate_limit import RateLimited
    from jepkit.controls.router import Router
    from jepkit.recorder import Decision, Recorder, Span

__all__ = [
    "AlreadyRun",
    "ApprovalRefused",
    "ApprovalRequired",
    "ArgumentsUnfit",
    "Attempts",
    "Decision",
    "Envelope",
    "Exhausted",
    "JepError",
    "Policy",
    "RateLimited",
    "Recorder",
    "Redaction",
    "Router",
    "Span",
]

# Loaded on first use, so that the command line starts fast.
_HOMES = {
    "AlreadyRun": "jepkit.controls.approval.errors",
    "ApprovalRefused": "jepkit.controls.approval.errors",
    "ApprovalRequired": "jepkit.controls.approval.errors",
    "ArgumentsUnfit": "jepkit.controls.approval.errors",
    "Attempts": "jepkit.controls.loops",
    "Decision": "jepkit.recorder",
    "Envelope": "jepkit.controls.envelope",
    "Exhausted": "jepkit.controls.loops",
    "JepError": "jep.errors",
    "Policy": "jepkit.controls.configuration",
    "RateLimited": "jepkit.controls.rate_limit",
    "Recorder": "jepkit.recorder",
    "Redaction": "hjs.redaction",
    "Router": "jepkit.controls.router",
    "Span": "jepkit.recorder",
}

if not TYPE_CHECKING:  # so that a type checker still reports a misspelt name

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
