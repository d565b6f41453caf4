"""Signed heads against the entries: the ledger's own, those an auditor kept, and kept ones."""

from typing import NamedTuple

from jep.errors import Fault
from jep.ledger.checkpoint import Checkpoint
from jep.ledger.registry import Registry
from jepkit.audit.report import Finding, Report
from jepkit.audit.tree import Tree


class Claim(NamedTuple):
    """A head that the entries must match, and how to name it and its failure."""

    head: Checkpoint
    name: str
    code: str
    check: str


def check_heads(claims: list[Claim], registry: Registry, tree: Tree, report: Report) -> list[Claim]:
    """Returns the claims that hold."""
    held, agreed = [], 0
    for claim in sorted(claims, key=lambda claim: claim.head.size):
        head, name, code, check = claim
        if head.origin == registry.origin and tree.roots.get(head.size) != head.root:
            report.add([_disagreement(claim, tree, agreed)])
            continue
        try:
            registry.check_head(head)
        except Fault as fault:
            report.fault(Fault(code, f"{name} is void: {fault}"), check)
        else:
            held.append(claim)
            agreed = head.size
    return held


def _disagreement(claim: Claim, tree: Tree, agreed: int) -> Finding:
    head, name, code, check = claim
    if head.size > tree.last:
        message = f"{name} covers {head.size:,} entries, but the ledger ends at {tree.last:,}"
        return Finding(tree.last + 1, code, f"{message}: it was cut short or rolled back", check)
    if tree.first_stray and tree.first_stray <= head.size:
        return Finding(None, code, f"the entries do not match {name}", check)
    span = min(agreed + 1, head.size), head.size
    return Finding(None, code, f"these entries are not those under {name}", check, span=span)
