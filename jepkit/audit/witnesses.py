from jep.ledger.checkpoint import Checkpoint
from jep.ledger.registry import Registry
from jepkit.audit.options import Options
from jepkit.audit.report import Report


def check_witnesses(
    heads: list[Checkpoint], registry: Registry, options: Options, report: Report
) -> None:
    """`heads` all match the entries and are signed by the ledger, smallest first."""
