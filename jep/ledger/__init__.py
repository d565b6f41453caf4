"""An append-only ledger of events, under a Merkle tree and a signed head."""

from jep.ledger.checkpoint import Checkpoint
from jep.ledger.transaction import Entry, KeyRetired, Transaction
from jep.ledger.view import View, read
from jep.ledger.writer import Ledger

__all__ = ["Checkpoint", "Entry", "KeyRetired", "Ledger", "Transaction", "View", "read"]
