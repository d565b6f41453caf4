"""A ledger's head and keys."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from jep.errors import JepError
from jep.keys import Keys, PublicKey
from jep.ledger import Ledger, checkpoint, custody, read
from jep.ledger.keyring import names_a_ledger
from jep.ledger.state import State
from jep.signer import SigningKey
from jepkit.cli import parameters as p
from jepkit.cli.output import emit, say, write


def head(ledger: p.LedgerLocation, as_json: p.AsJson = False) -> None:
    """Print the signed head. Keep it elsewhere, for `verify --expect`."""
    with read(ledger) as view:
        latest = State.read(view).head
        view.store.flush()
    if as_json:
        root, note = latest.root.hex(), latest.note.decode()
        emit({"origin": latest.origin, "size": latest.size, "root": root, "checkpoint": note})
    else:
        write(latest.note)


def keys(
    ledger: p.LedgerLocation,
    everyone: Annotated[
        bool, Option("--all", help="Also the actors' keys in force or retired, which pins them.")
    ] = False,
    vkey: Annotated[
        bool, Option("--vkey", help="The current key, as witnesses and other log tools take it.")
    ] = False,
    as_json: p.AsJson = False,
) -> None:
    """Print the ledger's public key. Keep it elsewhere, for `verify --keys`."""
    with read(ledger) as view:
        registry = State.read(view).registry
    own = [tenure.key for tenure in registry.succession]
    if vkey:
        spelled = checkpoint.vkey(registry.origin, own[-1].raw)
        emit({"vkey": spelled}) if as_json else say(spelled)
    else:
        # A key imported from another ledger would make the auditor trust that one too.
        actors = [key for key in registry.signers() if everyone and not names_a_ledger(key)]
        emit(Keys.of([*own, *actors]).to_dict())


def rotate(
    ledger: p.LedgerLocation,
    actor: Annotated[
        str | None, Argument(help="An actor or a kid. Without one, the ledger's own key.")
    ] = None,
    old: Annotated[
        Path | None, Option(metavar="FILE", help="The old private key, if the actor keeps it.")
    ] = None,
    new: Annotated[
        Path | None, Option(metavar="FILE", help="The new public key, as `keygen` prints it.")
    ] = None,
    as_json: p.AsJson = False,
) -> None:
    """Replace a key from here on. The old key signs the new one, and history stays valid."""
    predecessor = SigningKey.load(old) if old else None
    successors = list(Keys.load(new)) if new else [None]
    if len(successors) != 1:
        raise JepError(f"{new} must hold exactly one public key")
    name = actor or (predecessor and predecessor.kid)
    if new and not name:
        raise JepError("--new needs an actor or --old; the ledger makes its own keys")
    with Ledger(ledger, create=False) as opened:
        if name and name != opened.origin:
            change = custody.rotate(opened, name, predecessor, successors[0])
        else:
            change = custody.rotate_ledger_key(opened)
    _report([change], "is in force after", as_json)


def revoke(
    ledger: p.LedgerLocation,
    actor: Annotated[str, Argument(help="An actor or a kid.")],
    as_json: p.AsJson = False,
) -> None:
    """Refuse an actor's keys from here on, whatever time an event claims. History stays valid."""
    with Ledger(ledger, create=False) as opened:
        _report(custody.revoke(opened, actor), "is revoked after", as_json)


def _report(changes: list[tuple[int, PublicKey]], state: str, as_json: bool) -> None:
    if as_json:
        emit({"keys": [{"position": position, "key": key.jwk()} for position, key in changes]})
    else:
        say(*(f"The key {key.kid} {state} position {position}." for position, key in changes))
