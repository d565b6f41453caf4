"""Telling what a target is, and verifying it accordingly."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from jep.database import DamagedError, StoreError
from jep.errors import Fault, JepError
from jep.files import StrPath, standard_input
from jep.ledger.export import EVENTS, Export
from jep.ledger.sqlite_store import is_sqlite
from jep.ledger.store import is_url
from jep.ledger.view import read
from jepkit.audit.ledger import LedgerAudit
from jepkit.audit.options import Options
from jepkit.audit.report import Finding, Report
from jepkit.audit.trace import verify_trace
from jepkit.audit.witnesses import policy
from jepkit.traces.openings import OPENING_BYTES, Proof, proof_in

Kind = Literal["ledger", "export", "trace", "selection"] | Proof

SELECTION = "selection.json"

_WHOLE = ("ledger", "export")
_EXCERPTS = ("selection", "bundle")
_BARE = ("proof", "consistency proof", "receipt")
_OF_ONE_EVENT = ("proof", "receipt")


def kind_of(target: StrPath) -> Kind:
    if is_url(target):
        return "ledger"
    path = Path(target)
    try:
        if target == "-":
            return proof_in(standard_input().peek(OPENING_BYTES)) or "trace"
        if path.is_dir():
            if (path / SELECTION).exists():
                return "selection"
            if Export.is_at(path):
                return "export"
            # Reading its events as a bare trace would let a stripped export pass.
            advice = f"; to check a bare trace, name {path / EVENTS}" * (path / EVENTS).exists()
            raise JepError(f"{target} is a folder but no export: it has no checkpoint{advice}")
        if path.is_file():
            if is_sqlite(path):
                return "ledger"
            with path.open("rb") as file:
                return proof_in(file.read(OPENING_BYTES)) or "trace"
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
    report = Report(kind)
    if kind == "trace":
        report = verify_trace(targets, options)
    elif kind == "export":
        LedgerAudit(Export(targets[0]), options, report).run()
    elif kind == "ledger":
        _verify_database(targets[0], options, report)
    else:
        _verify_proof(targets[0], event, options, report)
    report.add(_unused(kind, options))
    return report.conclude()


def _refuse_inapplicable(kind: Kind, options: Options, event: StrPath | None) -> None:
    """Ignoring a demand would pass what was never checked."""
    demands: dict[str, tuple[object, tuple[str, ...]]] = {
        "--event": (event is not None, _OF_ONE_EVENT),
        "--expect": (options.expect, (*_WHOLE, *_EXCERPTS, *_BARE)),
        "--since": (options.since, _WHOLE),
        "--exact": (options.exact, _WHOLE),
        "--witness": (options.witnesses, (*_WHOLE, *_EXCERPTS, "proof", "consistency proof")),
        "--tsa-root": (options.tsa_roots, (*_WHOLE, *_EXCERPTS, "trace")),
        "--max-anchor-delay": (options.max_anchor_delay is not None, (*_WHOLE, *_EXCERPTS)),
        "--evidence": (options.evidence, (*_WHOLE, *_EXCERPTS, "trace")),
        "--approvers": (options.approvers is not None, (*_WHOLE, "trace")),
    }
    for name, (given, kinds) in demands.items():
        if given and kind not in kinds:
            raise JepError(f"{name} cannot be checked on this {kind}, as it can on a {kinds[0]}")


def _unused(kind: Kind, options: Options) -> Iterator[Finding]:
    """These options only allow more, so ignoring one passes nothing."""
    rules, recorded = options.rules, kind in (*_WHOLE, *_EXCERPTS)
    as_appended = ": events are read by the rules and keys that `append` recorded" * recorded
    has_decoder = kind in ("trace", *_OF_ONE_EVENT)
    unused = {
        "--core": rules.core != "0.7" and not has_decoder,
        "--canonical": rules.canonical != "rfc8785" and not has_decoder,
        "--did-key": options.did_key and kind != "trace",
        "--tsa-root": options.tsa_roots and kind == "trace",
    }
    for name in filter(unused.get, unused):
        message = f"{name} has no effect on this {kind}{as_appended}"
        yield Finding(None, "WARN_OPTION_UNUSED", message, "policy", "note")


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
