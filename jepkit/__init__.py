"""Signed, linked and timestamped records of what AI agents did, and the tools to audit them."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hjs.redaction import Redaction
    from jep.errors import JepError
    from jepkit.audit import Options, Report, verify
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
    from jepkit.evidence import erase
    from jepkit.exporting import export
    from jepkit.importing import append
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
    "Options",
    "Policy",
    "RateLimited",
    "Recorder",
    "Redaction",
    "Report",
    "Router",
    "Span",
    "append",
    "erase",
    "export",
    "verify",
]

# Loaded on first use, so that the command line starts fast.
_MODULES = {
    "hjs.redaction": "Redaction",
    "jep.errors": "JepError",
    "jepkit.audit": "Options Report verify",
    "jepkit.controls.approval.errors": "AlreadyRun ApprovalRefused ApprovalRequired ArgumentsUnfit",
    "jepkit.controls.configuration": "Policy",
    "jepkit.controls.envelope": "Envelope",
    "jepkit.controls.loops": "Attempts Exhausted",
    "jepkit.controls.rate_limit": "RateLimited",
    "jepkit.controls.router": "Router",
    "jepkit.evidence": "erase",
    "jepkit.exporting": "export",
    "jepkit.importing": "append",
    "jepkit.recorder": "Decision Recorder Span",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}

if not TYPE_CHECKING:  # so that a type checker still reports a misspelt name

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
