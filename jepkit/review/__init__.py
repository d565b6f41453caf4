"""Reading a ledger, an export or a trace: what happened, and what it stood on."""

from jepkit.review.naming import locate

__all__ = ["locate"]
