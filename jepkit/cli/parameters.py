"""Arguments and options that several commands take."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from hjs.sealed import CLASSIFICATIONS, Classification
from jep.errors import JepError
from jep.files import read_bytes

if TYPE_CHECKING:
    from jep.ledger.timestamp import Certificate


AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
LedgerLocation = Annotated[str, Argument(help="A ledger's file, or a postgresql:// URL.")]
LedgerOrExport = Annotated[str, Argument(help="A ledger, or the folder of an export.")]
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


def evidence_limit(wanted: bool, classification: Classification | None) -> Classification | None:
    """The highest classification to read, or None to read nothing."""
    if classification and not wanted:
        raise JepError("--classification limits --with-evidence, so give both")
    return (classification or CLASSIFICATIONS[-1]) if wanted else None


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
