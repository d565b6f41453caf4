"""Reading a ledger, an export or a trace: what happened, and what it stood on.

    with review.open("audit.db") as source:
        review.log(source, review.Filter(status="failed"))

Each function returns the plain data that its command prints with `--json`.
"""

from jepkit.review.incident import review
from jepkit.review.item import Item
from jepkit.review.lineage import digest_of, relied_on, trace
from jepkit.review.listing import Filter, log
from jepkit.review.naming import locate
from jepkit.review.outline import tree
from jepkit.review.showing import show
from jepkit.review.source import Source, open
from jepkit.review.times import moment_of
from jepkit.review.totals import Totals, stats
from jepkit.review.verdict import Shown

__all__ = [
    "Filter",
    "Item",
    "Shown",
    "Source",
    "Totals",
    "digest_of",
    "locate",
    "log",
    "moment_of",
    "open",
    "relied_on",
    "review",
    "show",
    "stats",
    "trace",
    "tree",
]
