"""A ledger's sealed evidence: reading it, which is recorded, and erasing it, which is too."""

from jepkit.evidence.disclosure import ACCESS, Disclosure, Item
from jepkit.evidence.erasure import Erased, erase

__all__ = ["ACCESS", "Disclosure", "Erased", "Item", "erase"]
