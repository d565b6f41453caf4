"""`trace`: from an event back to its documents, and from a document to all that relied on it."""

from collections.abc import Iterator
from contextlib import closing
from hashlib import file_digest
from pathlib import Path

from jac.chain import BREAK, EVENT
from jac.edges import ancestors
from jep.canonical import is_digest
from jep.errors import JepError
from jep.files import StrPath
from jepkit.audit.supplied import digests_in
from jepkit.event_types import CLAIM
from jepkit.review import calls
from jepkit.review.ancestry import Ancestry, Document, Gap, Node, followed, node
from jepkit.review.item import Item
from jepkit.review.scratch import Scratch
from jepkit.review.source import Source
from jepkit.review.verdict import Checked, Shown


class Basis(Checked):
    event: Node
    cites: list[Document] | None
    """For a claim, the documents that it cites itself."""
    documents: list[Document]
    ancestors: list[Node]
    """Nearest first."""
    gaps: list[Gap]


class Reliance(Checked):
    document: str
    cited_by: list[int]
    """The events that name the document itself."""
    events: list[Node]
    """Those and all that depend on them, in the order of their positions."""


def trace(source: Source, name: str | int) -> Basis:
    """What an event stood on. The start of a finished call stands for the whole call."""
    shown, item = Shown(source), source.named(name)
    item = calls.end_of(source, item) or item
    ancestry = Ancestry(shown, item)
    documents, parents = ancestry.documents(), followed(ancestry.nodes[item.position])
    is_claim = item.what.get("type") == CLAIM and not item.bad
    return {
        **shown.checked(),
        "event": ancestry.nodes[item.position],
        "cites": [each for each in documents if each["position"] in parents] if is_claim else None,
        "documents": documents,
        "ancestors": [ancestry.nodes[position] for position in ancestry.order],
        "gaps": ancestry.gaps(),
    }


def relied_on(source: Source, digest: str) -> Reliance:
    """Reads the whole target once, since no index leads from a parent to all of its children."""
    shown, cited_by = Shown(source), list[int]()
    spelled = digest.encode()

    def links() -> Iterator[tuple[bytes, int]]:
        for item in source.find():
            if source.kind != "trace" and item.suspect:  # the edit may have cut a link
                shown.count(item)
            if spelled in item.data and (item.bad or _cites(item, digest)):
                cited_by.append(item.position)
            for link in item.links:
                if link.kind == EVENT:
                    name = link.digest or (link.identity or ("", ""))[1]
                    yield name.encode(), item.position

    def children_of(position: int) -> list[int]:
        if not position:  # the document
            return cited_by
        if (item := source.at(position)).bad:
            return []
        names = item.hash.encode(), (item.identity[1] or "").encode()
        rows = table.execute("SELECT child FROM links WHERE name IN (?, ?)", names)
        named = (source.at(child) for (child,) in rows)
        return [each.position for each in named if any(map(item.answers, each.links))]

    with closing(Scratch("the links")) as table:
        table.execute("CREATE TABLE links (name, child)")
        table.execute_many("INSERT INTO links VALUES (?, ?)", links())
        table.execute("CREATE INDEX by_name ON links (name, child)")
        events = [node(shown, source.at(position)) for position in ancestors(0, children_of)]
    events.sort(key=lambda each: each["position"])
    return {**shown.checked(), "document": digest, "cited_by": cited_by, "events": events}


def digest_of(document: StrPath) -> str:
    """The digest of a file, or a SHA-256 as it is written, with or without "sha256:"."""
    spelled = "sha256:" + str(document).strip().lower().removeprefix("sha256:")
    path = Path(document)
    try:
        if is_digest(spelled) and len(spelled) == 71 and not path.exists():
            return spelled
        with path.open("rb") as file:
            return "sha256:" + file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise JepError(f"cannot read {document}: {error.strerror}") from None


def _cites(item: Item, digest: str) -> bool:
    outside = (link.digest for link in item.links if link.kind not in (EVENT, BREAK))
    return digest in outside or digest in digests_in(item.fields)
