import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit

from jepkit.cli import parameters as p
from jepkit.cli.output import EXIT, emit, say


def conformance(
    folder: Annotated[
        Path | None, Argument(metavar="[DIR]", help="A folder of vectors. Default: our own.")
    ] = None,
    as_json: p.AsJson = False,
) -> None:
    """Run conformance vectors against this installation."""
    from jepkit.conformance import run

    outcomes = run(folder)
    failures = [outcome for outcome in outcomes if not outcome]
    status, passed = "invalid" if failures else "valid", len(outcomes) - len(failures)
    if as_json:
        cases = [{**outcome._asdict(), "passed": bool(outcome)} for outcome in outcomes]
        emit({"status": status, "passed": passed, "failed": len(failures), "cases": cases})
    else:
        for id, expected, actual in failures:
            say(f"FAILED {id}", f"  expected {json.dumps(expected)}", f"  got {json.dumps(actual)}")
        say(f"{passed:,} of {len(outcomes):,} vectors passed.")
    raise Exit(EXIT[status])
