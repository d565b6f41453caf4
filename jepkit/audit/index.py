"""Comparing a ledger's stored index with the one that its entries give."""

from hashlib import sha256

from jep.ledger.index import BLOCK, block_of
from jep.ledger.view import View
from jepkit.audit.report import Finding, Report

_ALTERED = ("ERR_ENTRY_ALTERED", "ERR_ENTRY_MISSING")


def fingerprint(salt: bytes, term: bytes, offsets: bytes | bytearray) -> int:
    """Sums of these compare two indexes, in any order and however a block's entries are batched.

    Each term has a random weight, which whoever edited a row could not know, times a mask of the
    entries that have it.
    """
    weight = int.from_bytes(sha256(salt + term).digest()[:16])
    if len(offsets) == 1:
        return weight << offsets[0]
    return weight * sum(1 << offset for offset in set(offsets))


def check_index(
    view: View, size: int, salt: bytes, expected: dict[int, int], report: Report
) -> None:
    complete = size // BLOCK
    difference = {block: mark for block, mark in expected.items() if block < complete}
    stray = 0
    for term, block, offsets in view.index_rows():
        if type(block) is int and 0 <= block < complete and type(offsets) is bytes:
            difference[block] = difference.get(block, 0) - fingerprint(salt, term, offsets)
        else:
            stray += 1
    altered = {
        block_of(each.position)
        for each in report.findings
        if each.code in _ALTERED and each.position
    }
    for block in sorted(difference.keys() - altered):
        if difference[block]:
            message = "the index of these entries was changed, so a search may hide some"
            span = block * BLOCK + 1, (block + 1) * BLOCK
            report.add([Finding(None, "ERR_INDEX_ALTERED", message, "ledger", span=span)])
    if stray:
        message = f"the index has {stray:,} rows that no entries account for"
        report.add([Finding(None, "ERR_INDEX_ALTERED", message, "ledger")])
