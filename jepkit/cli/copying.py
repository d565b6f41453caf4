"""Backing up a ledger, and moving it between the stores."""

from typing import Annotated

from typer import Argument

from jep.errors import JepError
from jep.ledger import copying
from jep.ledger.home import Home
from jep.ledger.store import is_url
from jepkit.cli import parameters as p
from jepkit.cli.output import emit, say


def backup(
    ledger: p.LedgerLocation,
    file: Annotated[str, Argument(help="A file that does not exist yet.")],
    as_json: p.AsJson = False,
) -> None:
    """Copy a ledger to a file, also while it is being written to."""
    if is_url(file):
        raise JepError("a backup is a file; `jepkit copy` writes to a database")
    _report(copying.copy(ledger, file), as_json)


def copy(
    source: p.LedgerLocation,
    target: Annotated[str, Argument(help="A new file, or the URL of a schema with no ledger.")],
    as_json: p.AsJson = False,
) -> None:
    """Move a ledger between a file and PostgreSQL, with the same head."""
    _report(copying.copy(source, target), as_json)


def _report(copied: copying.Copied, as_json: bool) -> None:
    source, target, head = copied
    keys = Home(head.origin).folder
    keys_here = (keys / "keys").is_dir()
    fork = "Write to only one of the two from now on: writing to both forks the history."
    if as_json:
        emit(
            {
                "source": source,
                "target": target,
                "events": head.size,
                "checkpoint": head.note.decode(),
                "keys": str(keys),
                "keys_here": keys_here,
                "warning": fork,
            }
        )
        return
    where = keys if keys_here else f"ledgers/{keys.name} in a writer's JEPKIT_HOME (it is not here)"
    say(
        f"Copied {head.size:,} events from {source} to {target}.",
        "They match the signed head. `jepkit verify` checks the rest, and whose ledger it is.",
        "The copy holds no private key. To write to it or read its evidence, you need this folder;",
        f"keep it too, apart from the copy: {where}",
        fork,
    )
