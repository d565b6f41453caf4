"""Arguments and options that several commands take."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from hjs.sealed import CLASSIFICATIONS, Classification
from jep.errors import JepError
from jep.files import read_bytes
from jep.profile import Canonical, Core
from jepkit import duration

if TYPE_CHECKING:
    from jep.ledger.timestamp import Certificate


def _seconds(text: str) -> float:
    try:
        return duration.seconds(text)
    except ValueError as error:
        raise BadParameter(str(error)) from None


AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
LedgerLocation = Annotated[str, Argument(help="A ledger's file, or a postgresql:// URL.")]
LedgerOrExport = Annotated[str, Argument(help="A ledger, or the folder of an export.")]
KeyFiles = Annotated[
    list[Path] | None,
    Option("--keys", metavar="FILE", help="Public keys that you trust. May repeat."),
]
CoreVersion = Annotated[Core, Option("--core", help="Read events as this version of Core.")]
CanonicalForm = Annotated[
    Canonical, Option("--canonical", help="How old events were made canonical.")
]
AnyActor = Annotated[bool, Option("--any-actor", help="A key may sign for others than its owner.")]
Partial = Annotated[bool, Option("--partial", help="Parents may be missing.")]
DidKey = Annotated[
    bool, Option("--did-key", help="Beside --keys, accept any actor that is a did:key.")
]
Jobs = Annotated[
    int | None, Option("--jobs", min=1, max=256, metavar="N", help="Processes. Default: all cores.")
]
Approvers = Annotated[
    Path | None,
    Option("--approvers", metavar="FILE", help="The keys of the only people who may approve."),
]
WithEvidence = Annotated[
    bool, Option("--with-evidence", help="Read evidence in clear. The ledger records that.")
]
UpTo = Annotated[
    Classification | None,
    Option("--classification", help="With --with-evidence: nothing more secret than this."),
]
TsaRoots = Annotated[
    list[Path] | None,
    Option("--tsa-root", metavar="PEM", help="A timestamp root to trust beside DigiCert's."),
]
MaxAnchorDelay = Annotated[
    float | None,
    Option(
        "--max-anchor-delay",
        parser=_seconds,
        metavar="TIME",
        help="Fail events that went unanchored for longer than this, such as 1h.",
    ),
]


def evidence_limit(wanted: bool, classification: Classification | None) -> Classification | None:
    """The highest classification to read, or None to read nothing."""
    if classification and not wanted:
        raise JepError("--classification limits --with-evidence, so give both")
    return (classification or CLASSIFICATIONS[-1]) if wanted else None


def all_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def certificates(paths: Iterable[Path] | None) -> list["Certificate"]:
    loaded: list[Certificate] = []
    for path in paths or ():
        from jep.ledger.timestamp import load_certificates

        data = read_bytes(path)
        try:
            loaded += load_certificates(data)
        except JepError as error:
            raise JepError(f"{path}: {error}") from None
    return loaded
