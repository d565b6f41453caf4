"""How much of a ledger a quorum of the auditor's witnesses has cosigned."""

from collections.abc import Iterable

from jep.errors import Fault, JepError
from jep.keys import PublicKey
from jep.ledger.checkpoint import Checkpoint
from jep.ledger.cosignature import cosigned_at, witness_key
from jepkit.audit.options import Options
from jepkit.audit.report import Finding, Report
from jepkit.text import moment


def policy(options: Options) -> tuple[list[PublicKey], int]:
    """The witnesses and their quorum. Names are not signed, so only distinct keys count."""
    witnesses = list(dict.fromkeys(map(witness_key, options.witnesses)))
    distinct = len({witness.raw for witness in witnesses})
    if options.quorum is not None and not 1 <= options.quorum <= distinct:
        raise JepError(
            f"--quorum {options.quorum} cannot be met by {distinct} distinct --witness keys"
        )
    return witnesses, options.quorum or distinct


def check_quorum(
    heads: list[Checkpoint],
    own: Iterable[PublicKey],
    span: tuple[int, int],
    options: Options,
    report: Report,
) -> None:
    """`heads` are of one history. A quorum must reach the first position of `span`.

    Witnesses need not have cosigned the same head: each one vouches for all that precedes its own.
    """
    witnesses, quorum = policy(options)
    report.protections["witnesses"] = False
    if not witnesses:
        return
    operators = {key.raw for key in own}
    for witness in witnesses:
        if witness.raw in operators:
            raise JepError(f"{witness.kid} cannot be a witness: its key is one of the ledger's own")
    latest = _latest(heads, witnesses, report)
    witnessed = latest[quorum - 1][0] if len(latest) >= quorum else 0
    report.details["witnessed"] = witnessed
    report.details["witnesses"] = [
        {"name": name, "size": size, "time": time} for size, time, name in latest
    ]
    first, last = span
    if witnessed < first:
        count = sum(size >= first for size, _, _ in latest)
        what = f"a head that covers position {first}" if first > 1 else "this history"
        message = f"{count} of your witnesses cosigned {what}, and the quorum is {quorum}"
        report.fault(Fault("ERR_WITNESS_QUORUM", message), "witnesses")
        return
    report.ran("witnesses")
    report.protections["witnesses"] = True
    names = ", ".join(f"{name} at {moment(time)}" for _, time, name in latest[:quorum])
    report.proven.append(f"Events 1 to {witnessed} are witnessed by a quorum of {quorum}: {names}.")
    report.details["unwitnessed"] = max(last - witnessed, 0)
    if witnessed < last:
        lacking = "too few" if latest[0][0] > witnessed else "none"
        message = (
            f"{lacking} of your witnesses cosigned events {witnessed + 1} to {last}, so a rewrite "
            "of those would not show: ask for a fresh cosignature"
        )
        report.add([Finding(None, "WARN_UNWITNESSED", message, "witnesses", "note")])
        report.unproven.append(f"That a quorum of witnesses saw events {witnessed + 1} to {last}.")
    report.unproven.append(
        "That the witnesses have seen no later head: they were not asked, so a rollback to "
        "an older cosigned head would not show."
    )


def _latest(
    heads: list[Checkpoint], witnesses: list[PublicKey], report: Report
) -> list[tuple[int, int, str]]:
    """For each key, the largest size that it cosigned, when, and its name; the largest first."""
    latest: dict[bytes, tuple[int, int, str]] = {}
    for head in dict.fromkeys(heads):
        for witness in witnesses:
            try:
                if time := cosigned_at(head, witness):
                    seen = head.size, time, witness.kid
                    latest[witness.raw] = max(seen, latest.get(witness.raw, seen))
            except Fault as fault:
                report.fault(fault, "witnesses")
    return sorted(latest.values(), reverse=True)
