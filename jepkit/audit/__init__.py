"""Verification: a trace, an export or a ledger goes in, and one report comes out."""

from jepkit.audit.options import Options
from jepkit.audit.report import Finding, Report
from jepkit.audit.targets import verify

__all__ = ["Finding", "Options", "Report", "verify"]
