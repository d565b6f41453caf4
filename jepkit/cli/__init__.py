"""The `jepkit` command."""

import gc
import os
import sys
from importlib import import_module
from typing import NoReturn

import typer

from jep.database import DamagedError
from jep.errors import Fault, JepError
from jepkit.cli.output import COULD_NOT_RUN, EXIT, complain
from jepkit.cli.passwords import DiscreetGroup

# Each command is the function of its name in a module, which is imported only when it is needed.
_COMMANDS = {
    "Start": {"demo": "demo"},
    "Verify": {"verify": "verify", "timestamp": "anchoring", "conformance": "conformance"},
    "Review": {
        "log": "reviewing",
        "show": "reviewing",
        "review": "reviewing",
        "tree": "reviewing",
        "trace": "reviewing",
        "stats": "reviewing",
        "explain": "explaining",
        "config": "configuration",
        "replay": "replaying",
        "view": "viewing",
        "report": "viewing",
    },
    "Sign": {"keygen": "signing", "sign": "signing", "approve": "approving"},
    "Give proof": {
        "keys": "ledger",
        "head": "ledger",
        "anchor": "anchoring",
        "cosign": "witnessing",
        "witness": "witnessing",
        "export": "exporting",
        "prove": "proving",
    },
    "Keep a ledger": {
        "append": "appending",
        "rotate": "ledger",
        "revoke": "ledger",
        "erase": "erasing",
        "backup": "copying",
        "copy": "copying",
    },
}


def main() -> NoReturn:
    gc.set_threshold(50_000)  # batches of events make many containers and next to no cycles
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        try:
            _application(sys.argv[1:2])(prog_name="jepkit")
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        sys.exit(130)
    except Fault as fault:
        _stop(str(fault), EXIT["indeterminate" if fault.indeterminate else "invalid"])
    except DamagedError as error:
        _stop(f"{error}. `jepkit verify` says more", EXIT["invalid"])
    except JepError as error:
        _stop(str(error), COULD_NOT_RUN)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # it may be what failed
        if isinstance(error, BrokenPipeError):
            sys.exit(COULD_NOT_RUN)
        _stop(
            ": ".join(filter(None, [error.filename, error.strerror])) or str(error), COULD_NOT_RUN
        )
    sys.exit(0)


def _application(asked: list[str]) -> typer.Typer:
    application = typer.Typer(
        cls=DiscreetGroup,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode="markdown",
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    application.callback()(_jepkit)
    known = any(name in commands for name in asked for commands in _COMMANDS.values())
    for panel, commands in _COMMANDS.items():
        for name, module in commands.items():
            if name in asked or not known:
                function = getattr(import_module(f"jepkit.cli.{module}"), name)
                application.command(name, rich_help_panel=panel)(function)
    return application


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("jepkit", version("jepkit"))
        raise typer.Exit


def _jepkit(
    version: bool = typer.Option(False, "--version", callback=_show_version, help="Show it."),
) -> None:
    """Signed, linked and timestamped records of what AI agents did.

    Exit status: 0 valid or done, 1 invalid, 2 could not run, 3 indeterminate.
    """


def _stop(message: str, status: int) -> NoReturn:
    complain(message)
    sys.exit(status)
