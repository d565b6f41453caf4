"""Telling what a target is, and verifying it accordingly."""

import re
from pathlib import Path
from typing import Literal

from jep.database import DamagedError, StoreError
from jep.errors import Fault, JepError
from jep.files import StrPath
from jep.ledger.export import EVENTS, Export
from jep.ledger.sqlite_store import is_sqlite
from jep.ledger.store import is_url
from jep.ledger.view import read
from jepkit.audit.ledger import LedgerAudit
from jepkit.audit.options import Options
from jepkit.audit.report import Finding, Report
from jepkit.audit.trace import verify_trace
from jepkit.audit.witnesses import policy

Kind = Literal[
    "ledger", "export", "trace", "selection", "bundle", "proof", "consistency proof", "receipt"
]

SELECTION = "selection.json"

_TEXT = rb"(?:\xef\xbb\xbf)?\s*"
_OPENINGS: dict[Kind, bytes] = {
    "bundle": _TEXT + rb'\{\s*"bundle"\s*:\s*"x-jepkit\.bundle\.',
    "proof": _TEXT + rb"c2sp\.org/tlog-proof@",
    "consistency proof": _TEXT + rb"old [0-9]+\s",
    "receipt": rb"\xd2\x84",  # CBOR tag 18 on an array of four
}

_OF_EVENTS = {"--evidence", "--approvers", "--core", "--did-key", "--tsa-root"}
_OF_EXCERPTS = {"--expect", "--witness", "--tsa-root", "--max-anchor-delay", "--evidence"}
_OF_LEDGERS = _OF_EVENTS | _OF_EXCERPTS | {"--since", "--exact"}
_APPLICABLE: dict[Kind, set[str]] = {
    "ledger": _OF_LEDGERS,
    "export": _OF_LEDGERS,
    "trace": _OF_EVENTS,
    "selection": _OF_EXCERPTS,
    "bundle": _OF_EXCERPTS,
    "proof": {"--event", "--expect", "--witness", "--core"},
    "consistency proof": {"--expect", "--witness"},
    "receipt": {"--event", "--expect", "--core"},
}


def kind_of(target: StrPath) -> Kind:
    if is_url(target):
        return "ledger"
    path = Path(target)
    try:
        if path.is_dir():
            if (path / SELECTION).exists():
                return "selection"
            if Export.is_at(path):
                return "export"
            # Reading its events as a bare trace would let a stripped export pass.
            advice = f"; to check a bare trace, name {path / EVENTS}" * (path / EVENTS).exists()
            raise JepError(f"{target} is a folder but no export: it has no checkpoint{advice}")
        if target != "-" and path.is_file():
            if is_sqlite(path):
                return "ledger"
            with path.open("rb") as file:
                opening = file.read(4096)
            return next((k for k, form in _OPENINGS.items() if re.match(form, opening)), "trace")
    except OSError as error:
        raise JepError(f"cannot read {target}: {error.strerror}") from None
    return "trace"


def verify(
    *targets: StrPath, options: Options | None = None, event: StrPath | None = None
) -> Report:
    """Verify trace files as one trace, or one ledger, export or proof. A bare proof needs `event`.

    Whatever is wrong with the target is a finding. Raises `JepError` if there is nothing to judge,
    or if an option asks for a check that this kind of target does not allow.
    """
    options = options or Options()
    if not targets:
        raise JepError("there is nothing to verify")
    if options.exact and not (options.expect or options.since):
        raise JepError("--exact needs the head to compare with: give --expect")
    policy(options)
    kind, *others = {kind_of(target) for target in targets}
    if others or (kind != "trace" and len(targets) > 1):
        raise JepError("a ledger, an export or a proof is verified alone")
    _refuse_inapplicable(kind, options, event)
    if kind == "trace":
        return verify_trace(targets, options)
    report = Report(kind)
    if kind == "export":
        LedgerAudit(Export(targets[0]), options, report).run()
    elif kind == "ledger":
        _verify_database(targets[0], options, report)
    else:
        _verify_proof(targets[0], event, options, report)
    return report.conclude()


def _refuse_inapplicable(kind: Kind, options: Options, event: StrPath | None) -> None:
    """Ignoring a demand would pass what was never checked."""
    given = {
        "--event": event is not None,
        "--expect": options.expect,
        "--since": options.since,
        "--exact": options.exact,
        "--witness": options.witnesses,
        "--tsa-root": options.tsa_roots,
        "--max-anchor-delay": options.max_anchor_delay is not None,
        "--evidence": options.evidence,
        "--approvers": options.approvers is not None,
        "--core": options.rules.core != "0.7",
        "--did-key": options.did_key,
    }
    for name in filter(given.get, given):
        if name not in _APPLICABLE[kind]:
            enough = next(other for other, names in _APPLICABLE.items() if name in names)
            raise JepError(f"{name} cannot be checked on this {kind}, as it can on a {enough}")


def _verify_proof(path: StrPath, event: StrPath | None, options: Options, report: Report) -> None:
    from jepkit.proofs import audit, bare

    try:
        match report.kind:
            case "selection":
                audit.check_selection(path, options, report)
            case "bundle":
                audit.check_bundle(path, options, report)
            case "proof":
                bare.check_inclusion(path, event, options, report)
            case "receipt":
                bare.check_receipt(path, event, options, report)
            case _:
                bare.check_consistency(path, options, report)
    except Fault as fault:
        report.fault(fault, "ledger")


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
