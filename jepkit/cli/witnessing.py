"""Asking witnesses, and being one."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from jep.errors import Fault, JepError
from jep.ledger import Ledger
from jep.ledger.checkpoint import parse_vkey
from jep.ledger.cosignature import cosigned_at, witness_key
from jepkit.cli import parameters as p
from jepkit.cli.output import COULD_NOT_RUN, EXIT, complain, emit, say


def cosign(
    ledger: p.LedgerLocation,
    witness_url: Annotated[
        list[str], Option(metavar="URL", help="A witness's address. May repeat.")
    ],
    witness: Annotated[
        list[str], Option(metavar="VKEY", help="Its key: one for each address, in the same order.")
    ],
    timeout: Annotated[
        float,
        Option(min=0.1, max=3600, metavar="SECONDS", help="For each witness, retries included."),
    ] = 30,
    as_json: p.AsJson = False,
) -> None:
    """Have the head cosigned. A witness sees only heads and hashes, never an event."""
    from jep.ledger.witness import client

    if len(witness_url) != len(witness):
        raise JepError("give one --witness for each --witness-url")
    keys, stored, failures = list(map(witness_key, witness)), [], []
    with Ledger(ledger, create=False) as opened:
        for url, key in zip(witness_url, keys, strict=True):
            try:
                head = client.cosign(opened, url, key, timeout=timeout)
            except JepError as failure:
                failures.append(failure)
            else:
                stored.append({"name": key.kid, "size": head.size, "time": cosigned_at(head, key)})
    if as_json:
        emit({"cosignatures": stored, "failures": list(map(str, failures))})
    else:
        say(*(f"{each['name']} cosigned events 1 to {each['size']}." for each in stored))
    for each in failures:
        complain(f"not cosigned: {each}")
    if failures:
        alarming = any(isinstance(each, Fault) for each in failures)
        raise Exit(EXIT["invalid"] if alarming else COULD_NOT_RUN)


def witness(
    folder: Annotated[Path, Argument(help="Holds the witness's key and memory. Made if new.")],
    log: Annotated[
        list[str],
        Option(metavar="VKEY", help="A ledger to witness: `jepkit keys --vkey`. May repeat."),
    ],
    name: Annotated[
        str | None, Option(help="A new witness's name, such as auditor.example/witness.")
    ] = None,
    host: Annotated[str, Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0: any free one.")] = 7380,
    as_json: p.AsJson = False,
) -> None:
    """Run a witness, which cosigns heads and refuses a rollback or a fork."""
    from jep.ledger.witness.server import Server
    from jep.ledger.witness.state import Witness

    if not host:
        raise JepError("--host is empty")  # which the system would take for every address
    with (
        Witness(folder, list(map(parse_vkey, log)), name) as state,
        Server(state, host, port, log=complain) as server,
        suppress(KeyboardInterrupt),
    ):
        if as_json:
            emit({"url": server.url, "vkey": state.vkey})
        else:
            say(f"Listening on {server.url}", f"Verifier key: {state.vkey}")
        sys.stdout.flush()
        server.serve_forever()
