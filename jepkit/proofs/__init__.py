"""Proofs of single events, of selections and of growth. docs/proofs.md has the formats.

`prover` makes them and `bundle` and `selection` store them. `jepkit.audit.verify` checks them,
through `bare` and `audit`.
"""
