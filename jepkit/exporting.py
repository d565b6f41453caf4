"""Writing a ledger as plain files, with or without its evidence."""

from typing import NamedTuple

from hjs.sealed import Classification
from jep.files import StrPath
from jep.ledger import Ledger, read
from jep.ledger import export as files
from jepkit.evidence import Disclosure


class Exported(NamedTuple):
    events: int
    evidence: int


def export(ledger: StrPath, folder: StrPath, *, evidence: Classification | None = None) -> Exported:
    """`evidence` is the highest classification to write in clear. Asking for any is recorded."""
    with files.new_folder(folder) as draft:
        if evidence is None:
            with read(ledger) as view:
                return Exported(files.write(view, draft), 0)
        with Ledger(ledger, create=False) as opened:
            disclosure = Disclosure(opened, "export", evidence)
        with read(ledger) as view:
            size = files.write(view, draft, evidence=evidence)
            return Exported(size, disclosure.write(view, draft / files.EVIDENCE))
