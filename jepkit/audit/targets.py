"""Telling what a target is, and verifying it accordingly."""

from pathlib import Path
from typing import Literal

from jep.database import DamagedError, StoreError
from jep.errors import JepError
from jep.files import StrPath
from jep.ledger.export import EVENTS, Export
from jep.ledger.sqlite_store import is_sqlite
from jep.ledger.store import is_url
from jep.ledger.view import read
from jepkit.audit.ledger import LedgerAudit
from jepkit.audit.options import Options
from jepkit.audit.report import Finding, Report
from jepkit.audit.trace import verify_trace

Kind = Literal["ledger", "export", "trace"]


def kind_of(target: StrPath) -> Kind:
    if is_url(target):
        return "ledger"
    path = Path(target)
    try:
        if path.is_dir():
            if Export.is_at(path):
                return "export"
            # Reading its events as a bare trace would let a stripped export pass.
            advice = f"; to check a bare trace, name {path / EVENTS}" * (path / EVENTS).exists()
            raise JepError(f"{target} is a folder but no export: it has no checkpoint{advice}")
        if target != "-" and path.is_file() and is_sqlite(path):
            return "ledger"
    except OSError as error:
        raise JepError(f"cannot read {target}: {error.strerror}") from None
    return "trace"


def verify(*targets: StrPath, options: Options | None = None) -> Report:
    """Verify trace files as one trace, or one ledger or export.

    Whatever is wrong with the target is a finding. Raises `JepError` if there is nothing to judge.
    """
    options = options or Options()
    if not targets:
        raise JepError("there is nothing to verify")
    if options.exact and not (options.expect or options.since):
        raise JepError("--exact needs the head to compare with: give --expect")
    kinds = {kind_of(target) for target in targets}
    if kinds == {"trace"}:
        if options.expect or options.since or options.max_anchor_delay is not None:
            raise JepError("a bare trace has no head and no anchors; give a ledger or an export")
        return verify_trace(targets, options)
    if len(targets) > 1:
        raise JepError("a ledger or an export is verified alone")
    report = Report(kinds.pop())
    if report.kind == "export":
        LedgerAudit(Export(targets[0]), options, report).run()
    else:
        _verify_database(targets[0], options, report)
    return report.conclude()


def _verify_database(location: StrPath, options: Options, report: Report) -> None:
    damage: list[str] = []
    try:
        with read(location) as view:
            damage += view.store.irregularities(thorough=options.since is None)
            LedgerAudit(view, options, report).run()
    except StoreError as error:
        if not (damage or isinstance(error, DamagedError)):
            raise
        damage.append(str(error))
    report.add(Finding(None, "ERR_LEDGER_DAMAGED", cause, "ledger") for cause in damage)
