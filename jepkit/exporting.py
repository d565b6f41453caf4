"""Writing a ledger, or a selection from it, as plain files, with or without its evidence."""

from typing import NamedTuple

from hjs.sealed import Classification
from jep.errors import JepError
from jep.files import StrPath
from jep.ledger import Checkpoint, Ledger, read
from jep.ledger import export as files
from jepkit import review
from jepkit.audit import Options
from jepkit.evidence import Disclosure
from jepkit.proofs import choosing, selection
from jepkit.proofs.prover import Prover
from jepkit.review.naming import locate
from jepkit.review.prov import write_prov

PROV_FILE = "provenance.ttl"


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


def export_prov(
    ledger: StrPath,
    folder: StrPath,
    *,
    evidence: Classification | None = None,
    options: Options | None = None,
) -> int:
    """Write W3C PROV-O, and return the number of events. Raises `Fault` unless all verify."""
    with (
        files.new_folder(folder) as draft,
        review.open(ledger, options) as source,
        (draft / PROV_FILE).open("w", encoding="utf-8", newline="\n") as file,
    ):
        return write_prov(source, file, evidence)


def export_selection(
    ledger: StrPath,
    folder: StrPath,
    *,
    engagement: str | None = None,
    ancestors: str | int | None = None,
    evidence: Classification | None = None,
    start: Checkpoint | None = None,
) -> Exported:
    """Only one engagement, or one event and its ancestors. `start` is a head to prove it from."""
    with files.new_folder(folder) as draft, read(ledger) as view:
        prover = Prover(view)
        if engagement is not None and ancestors is None:
            positions = choosing.of_engagement(prover, engagement)
            chosen: dict[str, object] = {"engagement": engagement}
        elif ancestors is not None and engagement is None:
            positions = choosing.with_ancestors(prover, position := locate(view, ancestors))
            chosen = {"ancestors": position}
        else:
            raise JepError("a selection takes either --engagement or --ancestors")
        selection.write(prover.excerpt(positions, start), draft, chosen)
        if evidence is None:
            return Exported(len(positions), 0)
        with Ledger(ledger, create=False) as opened:
            disclosure = Disclosure(opened, "export", evidence, positions)
        return Exported(len(positions), disclosure.write(view, draft / files.EVIDENCE))
