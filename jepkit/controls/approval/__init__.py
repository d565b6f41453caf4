"""The approval gate. docs/approvals.md is the guide, and spec_notes/approvals.md has the formats.

`rule` decides what admits an action, `messages` is what travels to a person and back, `history`
finds a request's events in a ledger, and `gate` stops calls. `verify` imports only the first.
"""
