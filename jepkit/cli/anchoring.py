from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from jep.errors import Fault, JepError
from jep.files import read_bytes
from jep.ledger import Ledger
from jep.ledger import timestamp as rfc3161
from jep.result import status_of
from jepkit.cli import parameters as p
from jepkit.cli.output import COULD_NOT_RUN, EXIT, complain, emit, say


def anchor(
    ledger: p.LedgerLocation,
    tsa: Annotated[
        list[str] | None,
        Option(metavar="URL", help="A timestamp authority, in place of DigiCert. May repeat."),
    ] = None,
    tsa_root: p.TsaRoots = None,
    timeout: Annotated[
        float, Option(min=0.1, metavar="SECONDS", help="For each authority, retries included.")
    ] = 30,
    as_json: p.AsJson = False,
) -> None:
    """Have the head timestamped. Only its hash is sent, and only a verified reply is stored."""
    from jep.ledger import anchoring

    roots = p.certificates(tsa_root)
    with Ledger(ledger, create=False) as opened:
        size, stamps, failures = anchoring.anchor(opened, tsa or (), roots, timeout=timeout)
    if as_json:
        stored = [stamp.to_dict() for stamp in stamps]
        emit({"size": size, "anchors": stored, "failures": list(map(str, failures))})
    else:
        say(*(f"Events 1 to {size} existed by {_attested(stamp)}." for stamp in stamps))
    for failure in failures:
        untrusted = isinstance(failure, Fault) and failure.indeterminate
        complain(f"not anchored: {failure}{'; give its root with --tsa-root' * untrusted}")
    raise Exit(min(map(_exit_status, failures), default=0))


def timestamp(
    token: Annotated[Path, Argument(help="An RFC 3161 token or response, in DER.")],
    digest: Annotated[str, Option(metavar="HEX", help="The SHA-256, -384 or -512 it must stamp.")],
    tsa_root: p.TsaRoots = None,
    untrusted: Annotated[
        list[Path] | None, Option(metavar="PEM", help="Certificates that the token lacks.")
    ] = None,
    as_json: p.AsJson = False,
) -> None:
    """Check any RFC 3161 timestamp, offline."""
    if not (data := read_bytes(token)):
        raise JepError(f"{token} is empty")
    roots = [*p.certificates(tsa_root), *rfc3161.default_roots()]
    try:
        stamp = rfc3161.verify(data, _digest(digest), roots, untrusted=p.certificates(untrusted))
    except Fault as fault:
        status = status_of([fault.indeterminate])
        finding = {"position": None, "code": fault.code, "message": fault.message}
        if as_json:
            emit({"status": status, "findings": [finding]})
        else:
            say(f"{status.upper()}: {fault} [{fault.code}]")
        raise Exit(EXIT[status]) from None
    if as_json:
        emit({"status": "valid", "findings": [], **stamp.to_dict()})
    else:
        say(f"VALID: the digest existed by {_attested(stamp)}.", "Revocation was not checked.")


def _digest(text: str) -> bytes:
    try:
        if len(digest := bytes.fromhex(text.rpartition(":")[2])) in (20, 32, 48, 64):
            return digest
    except ValueError:
        pass
    raise JepError("--digest takes a SHA-256, SHA-384 or SHA-512 digest in hex")


def _attested(stamp: rfc3161.Timestamp) -> str:
    stated = stamp.to_dict()
    accuracy = f" (stamped {stated['time']})" if stamp.accuracy else ""
    return f"{stated['latest']}{accuracy}, says {stamp.authority}"


def _exit_status(failure: JepError) -> int:
    if not isinstance(failure, Fault) or failure.code == "ERR_TIMESTAMP_REJECTED":
        return COULD_NOT_RUN
    return EXIT[status_of([failure.indeterminate])]
