from pathlib import Path
from typing import Annotated

from typer import Argument

from jep.ledger import export as files
from jep.ledger import read
from jepkit.cli import parameters as p
from jepkit.cli.output import emit, say


def export(
    ledger: p.LedgerLocation,
    folder: Annotated[Path, Argument(help="A new or empty folder.")],
    as_json: p.AsJson = False,
) -> None:
    """Write a ledger as plain files for an auditor."""
    with files.new_folder(folder) as draft, read(ledger) as view:
        size = files.write(view, draft)
    if as_json:
        emit({"folder": str(folder), "events": size})
    else:
        say(f"Wrote {size:,} events to {folder}.")
