from typing import Annotated

from typer import Option

from jepkit import evidence
from jepkit.cli import parameters as p
from jepkit.cli.output import emit, say
from jepkit.text import counted

_LIMITS = (
    "Backups, copies and earlier exports are beyond the reach of this command.",
    "Content is not searched: the same data in another call's evidence stays.",
)


def erase(
    ledger: p.LedgerLocation,
    digest: Annotated[
        list[str] | None, Option(help="An item of evidence, or a cited document. May repeat.")
    ] = None,
    subject: Annotated[
        list[str] | None, Option(help="All evidence about this subject. May repeat.")
    ] = None,
    expired: Annotated[
        bool, Option("--expired", help="All evidence whose retention period is over.")
    ] = False,
    as_json: p.AsJson = False,
) -> None:
    """Remove evidence for good, and record that. The ledger still verifies."""
    items, recorded_at = evidence.erase(
        ledger, digests=digest or (), subjects=subject or (), expired=expired
    )
    if as_json:
        emit({"erased": items, "recorded_at": recorded_at, "limit": " ".join(_LIMITS)})
    elif items:
        places = ", ".join(map(str, recorded_at))
        say(f"Erased {counted(items, 'item')} of evidence, recorded at {places}.", *_LIMITS)
    else:
        say("The ledger holds no such evidence, so nothing was erased.", *_LIMITS)
