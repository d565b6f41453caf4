import tempfile
import time
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import jep
from jep.canonical import decode
from jep.event import new_id
from jepkit.cli.output import complain, emit, write


def keygen(
    kid: Annotated[str, Option(help="The key's name. ACTOR#1 says that it is ACTOR's.")],
    out: Annotated[Path, Option(metavar="FILE", help="A new file: PKCS#8 if *.pem, else a JWK.")],
) -> None:
    """Write a private key, and print its public half as a file for --keys."""
    if not kid.isprintable():
        raise jep.JepError("--kid must be printable text")
    key = jep.SigningKey.generate(kid)
    key.save(out)
    emit({key.kid: key.public_jwk()})


def sign(
    key: Annotated[Path, Option(metavar="FILE", help="A private key: a JWK or PKCS#8 PEM.")],
    unsigned: Annotated[str, Argument(help="Unsigned events. - is standard input.")] = "-",
    kid: Annotated[str | None, Option(help="The key's name, if its file has none.")] = None,
) -> None:
    """Sign events and print one a line, all or none. Fills in a missing jep, id or when."""
    from jepkit.traces import TraceFile

    signer, file, others = jep.SigningKey.load(key, kid), TraceFile(unsigned), set[str]()
    with tempfile.SpooledTemporaryFile(16 << 20) as signed:
        for number, record in file:
            try:
                if isinstance(record, jep.Fault):
                    raise record
                event = _sign(decode(record), signer)
            except jep.Fault as fault:
                place = f"{file.name}, {file.unit} {number}" if number else file.name
                raise jep.Fault(fault.code, f"{place}: {fault} [{fault.code}]") from None
            signed.write(event.json + b"\n")
            if not others and signer.public.belongs_to(who := event.identity[0]) is False:
                others.add(who)
        for who in others:
            complain(f"{signer.kid!r} is not a key of {who!r}, so `verify` needs --any-actor")
        signed.seek(0)
        while chunk := signed.read(1 << 16):
            write(chunk)


def _sign(unsigned: Any, signer: jep.SigningKey) -> jep.Event:
    if isinstance(unsigned, dict):
        unsigned = {"jep": "1", "id": new_id(), "when": int(time.time()), **unsigned}
    event = jep.sign(unsigned, signer)
    if "ext" in unsigned:
        from jepkit.audit.batch import EXTENSIONS

        for name, body in unsigned["ext"].items():
            if handler := EXTENSIONS.get(name):
                handler(body, unsigned)  # `verify` would
    return event
