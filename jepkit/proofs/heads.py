"""A proof's heads against those that the auditor kept."""

from collections.abc import Sequence
from typing import Protocol

from jep.errors import Fault, JepError
from jepkit.audit.options import Options
from jepkit.audit.report import Report


class Head(Protocol):
    @property
    def origin(self) -> str: ...
    @property
    def size(self) -> int: ...
    @property
    def root(self) -> bytes: ...


def check_expected(heads: Sequence[Head], options: Options, report: Report) -> int:
    """`heads` are of one history. Returns the largest size that the auditor's heads confirm."""
    report.protections["kept_head"] = bool(options.expect)
    roots, confirmed = {head.size: head.root for head in heads}, 0
    for kept in options.expect:
        if kept.origin != heads[0].origin:
            cause = f"the head you kept is of another ledger, {kept.origin!r:.100}"
        elif kept.size not in roots and report.findings:
            continue  # the proof has failed already
        elif kept.size not in roots:
            raise JepError(
                f"--expect cannot be checked: your head has {kept.size:,} entries, and this "
                f"{report.kind} is for {max(roots):,}. Ask for one made with --from and your head"
            )
        elif roots[kept.size] != kept.root:
            cause = f"the head you kept has other entries among its {kept.size:,}"
        else:
            confirmed = max(confirmed, kept.size)
            continue
        report.fault(Fault("ERR_HEAD_MISMATCH", cause), "kept_head")
    if confirmed:
        report.ran("kept_head")
        report.proven.append(f"It agrees with the head of {confirmed:,} entries that you kept.")
    else:
        report.unproven.append(
            "That this is the only history: whoever holds the ledger's key could sign another."
        )
    return confirmed
