"""Whose word an auditor has for a ledger's key. Keys found in the ledger itself are nobody's."""

from jep.errors import Fault
from jep.keys import Keys
from jep.ledger.checkpoint import Checkpoint
from jep.ledger.home import Home
from jep.ledger.keyring import names_a_ledger
from jep.ledger.registry import Registry
from jep.ledger.statements import ORIGIN_PREFIX
from jepkit.audit.options import Options
from jepkit.audit.report import Report
from jepkit.text import counted


def trusted_keys(origin: str, given: Keys) -> tuple[Keys, str]:
    """The keys to judge a ledger by, and where they come from.

    An auditor who names a ledger's key means that ledger, so nothing local then stands in.
    """
    if not origin.startswith(ORIGIN_PREFIX):  # or a pinned actor could pose as a ledger
        return Keys(), "--keys"
    if any(map(names_a_ledger, given)):
        return given, "--keys"
    return Home(origin).trusted(), "JEPKIT_HOME"


def check_trust(
    registry: Registry, head: Checkpoint | None, head_holds: bool, options: Options, report: Report
) -> None:
    """Anyone can copy a trusted key into a ledger: it vouches only through a head that holds."""
    keys, source = trusted_keys(registry.origin, options.keys)
    trusted = head_holds
    try:
        if registry.succession:  # a ledger without a key has failed already
            registry.trusted_by(keys)
    except Fault as fault:
        report.fault(fault, "trust")
        trusted = False
    if trusted:
        report.ran("trust")
    report.protections["trusted_key"] = trusted
    report.details["ledger"] = {
        "origin": registry.origin,
        "size": head and head.size,
        "root": head and head.root.hex(),
        "trusted_through": source if trusted else None,
    }


def describe_pins(pinned: int, unpinned: int, report: Report) -> None:
    """Takes the number of actors' events that the auditor's own keys did and did not judge."""
    report.protections["pinned_actors"] = bool(pinned)
    if pinned:
        report.proven.append(f"Your keys, or their successors, signed {counted(pinned, 'event')}.")
    if unpinned:
        report.unproven.append(
            f"Whose keys signed {counted(unpinned, 'event')}, beyond the operator's word: pin the "
            "actors' keys with --keys."
        )
