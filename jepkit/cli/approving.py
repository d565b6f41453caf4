import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import jep
from jep.canonical import Json, decode
from jep.files import read_text
from jep.keys import PublicKey
from jepkit.cli.output import say
from jepkit.text import printable


def approve(
    request: Annotated[str, Argument(help="The request's file. - is standard input.")],
    key: Annotated[Path, Option(metavar="FILE", help="Your private key.")],
    yes: Annotated[bool, Option("--yes", help="Sign without asking.")] = False,
    reject: Annotated[bool, Option("--reject", help="Sign a rejection.")] = False,
    edit: Annotated[
        list[str] | None,
        Option(metavar="NAME=JSON", help="Approve with this argument changed. May repeat."),
    ] = None,
    reason: Annotated[
        str | None, Option(metavar="TEXT", help="Why. The ledger keeps it only as evidence.")
    ] = None,
    kid: Annotated[str | None, Option(help="The key's name, if its file has none.")] = None,
    name: Annotated[
        str | None, Option("--as", metavar="NAME", help="Who you are, if the key does not say.")
    ] = None,
) -> None:
    """Show a request for approval, and print the token that answers it."""
    from jepkit.controls.approval import display
    from jepkit.controls.approval.messages import Request

    signer, edits = jep.SigningKey.load(key, kid), _edits(edit or [])
    asked = Request.read(read_text(request))
    # Signed first, so that nobody reads a request only to learn that it has expired.
    token = asked.answer(
        signer, who=name or _actor(key, signer.kid), reject=reject, edits=edits, reason=reason
    )
    _show(*display.lines(asked.view, edits))
    if not yes:
        _confirm("Reject" if reject else "Approve as edited" if edits else "Approve", signer.kid)
    say(token)


def _show(*lines: str) -> None:
    """Standard output is for the token alone."""
    print(*map(printable, lines), sep="\n", file=sys.stderr)


def _edits(given: list[str]) -> Json:
    edits = {}
    for each in given:
        name, _, text = each.partition("=")
        if name in edits:
            raise jep.JepError(f"--edit names {name!r} twice")
        try:
            edits[name] = decode(text)
        except jep.Fault:
            raise jep.JepError(
                f"--edit {name}: expected NAME=JSON, as in cents=2000 or order='\"A-17\"'"
            ) from None
    return edits


def _actor(path: Path, kid: str) -> str | None:
    """The owner that a private JWK states, where its kid states none."""
    text = read_text(path).strip()
    if "#" in kid or not text.startswith("{"):
        return None
    actors = PublicKey.from_jwk(jep.parse(text), kid).actors
    return actors[0] if actors else None


def _confirm(verb: str, kid: str) -> None:
    if not sys.stdin.isatty():
        raise jep.JepError("there is no terminal to ask on; give --yes to sign without asking")
    _show(f"{verb}, with the key {kid}? [y/N]")
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise jep.Fault("ERR_DECLINED", "no token was given out")
