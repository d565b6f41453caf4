import tempfile
from pathlib import Path
from typing import Annotated

from typer import Argument

from jep.errors import JepError
from jep.ledger.store import local_folder
from jepkit.cli.output import say
from jepkit.demo.story import Story


def demo(
    folder: Annotated[
        Path | None, Argument(help="A new or empty folder to keep the demo's files in.")
    ] = None,
) -> None:
    """Record an agent, review its failure, anchor, audit, and catch an edit. Works offline."""
    if folder is None:
        with tempfile.TemporaryDirectory(prefix="jepkit-demo-") as scratch:
            Story(Path(scratch), say).tell()
        return
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise JepError(f"{folder} exists and is not an empty folder")
    local_folder(folder, "the demo").mkdir(parents=True, exist_ok=True)
    Story(folder, say).tell()
    say(f"The files are in {folder}, and the private keys in its operator-keys.")
