"""An excerpt as plain files: an export of some events, each with a tlog-proof."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest
from pathlib import Path

from jep.canonical import Json, decode, parse
from jep.errors import Fault, JepError
from jep.files import StrPath, lines, read_bytes, read_text
from jep.keys import Keys, PublicKey
from jep.ledger.checkpoint import Checkpoint
from jep.ledger.export import CHECKPOINT, EVENTS, KEYS, MAX_LINE, read_note, write_json, write_kept
from jep.ledger.proofs import Consistency, Inclusion, tidy_proof
from jep.ledger.view import KeptHead
from jepkit.audit.targets import SELECTION
from jepkit.proofs.excerpt import Earlier, Excerpt, Proven

FORMAT = 1
REGISTRY = "registry.jsonl"

_NO_PROOF = [b""]  # fails as a proof does, so that the finding has its place


def write(excerpt: Excerpt, folder: Path, chosen: Json) -> None:
    """`chosen` is {"engagement": name} or {"ancestors": position}."""
    head = excerpt.head
    (folder / CHECKPOINT).write_bytes(head.note)
    (folder / "proofs").mkdir()
    events = _write_entries(excerpt.events, head, folder / EVENTS)
    registry = _write_entries(excerpt.registry, head, folder / REGISTRY)
    write_json(folder / KEYS, keys_named(excerpt.registry))
    for name, old, token, hashes in excerpt.earlier:
        kept = write_kept(folder, KeptHead(name, old.note, token))
        (kept / f"{name}.consistency").write_bytes(Consistency(old.size, hashes, head).encode())
    manifest = {"format": FORMAT, "chosen": chosen, "events": events, "registry": registry}
    write_json(folder / SELECTION, manifest)


def keys_named(registry: Iterable[Proven]) -> Json:
    """The keys in registry events that are known to be sound."""
    statements = (decode(each.entry)["what"] for each in registry)
    return Keys.of(
        PublicKey.from_jwk(what["key"]) for what in statements if "key" in what
    ).to_dict()


def _write_entries(entries: Iterable[Proven], head: Checkpoint, path: Path) -> list[int]:
    positions = []
    with path.open("wb") as file:
        for position, entry, hashes in entries:
            file.write(entry + b"\n")
            proof = Inclusion(position - 1, hashes, head)
            _proof_file(path.parent, position).write_bytes(proof.encode())
            positions.append(position)
    return positions


def _proof_file(folder: Path, position: int) -> Path:
    return folder / "proofs" / f"{position}.tlog-proof"


class Selection:
    """Reads a selection, and verifies nothing. A part that is malformed or missing is a `Fault`."""

    def __init__(self, folder: StrPath) -> None:
        self.folder = Path(folder)
        match parse(read_text(self.folder / SELECTION)):
            case {"format": int(stated)} if stated != FORMAT:
                raise JepError(f"{folder} has format {stated}, and this jepkit reads {FORMAT}")
            case {"format": 1, "chosen": dict(chosen), "events": [*events], "registry": [*own]} if (
                all(type(position) is int for position in (*events, *own))
            ):
                self.chosen: Json = chosen
                self._positions: dict[str, list[int]] = {EVENTS: events, REGISTRY: own}
            case _:
                raise _malformed(f"{SELECTION} is malformed")

    def entries(self, part: str = EVENTS) -> Iterator[tuple[int, bytes]]:
        """Each chosen event with its position in the ledger; or each of the `REGISTRY` events."""
        with self._existing(self.folder / part).open("rb") as file:
            for position, line in zip_longest(self._positions[part], lines(file, MAX_LINE)):
                if position is None or line is None:
                    raise _malformed(f"{part} does not have as many events as {SELECTION} lists")
                yield position, line[1]

    def excerpt(self) -> Excerpt:
        head = self._head(self.folder / CHECKPOINT)
        registry, earlier = list(self._proven(REGISTRY, head)), list(self._earlier(head))
        return Excerpt(head, self._proven(EVENTS, head), registry, earlier)

    def _proven(self, part: str, head: Checkpoint) -> Iterator[Proven]:
        for position, entry in self.entries(part):
            try:
                proof = Inclusion.parse(self._proof(_proof_file(self.folder, position)))
            except Fault:
                proof = None
            sound = proof and (proof.index, proof.head) == (position - 1, head)
            yield Proven(position, entry, proof.hashes if proof and sound else _NO_PROOF)

    def _earlier(self, head: Checkpoint) -> Iterator[Earlier]:
        parts = [
            path for kind in ("anchors", "witnessed") for path in self.folder.glob(f"{kind}/*")
        ]
        endings = (".checkpoint", ".consistency", ".tsr")
        for path in sorted({p.with_suffix(".tsr") for p in parts if p.suffix in endings}):
            old = self._head(path.with_suffix(".checkpoint"))
            proof = Consistency.parse(self._proof(path.with_suffix(".consistency")))
            token = read_bytes(self._existing(path)) if path.parent.name == "anchors" else None
            sound = (proof.old, proof.head) == (old.size, head)
            yield Earlier(path.stem, old, token, proof.hashes if sound else _NO_PROOF)

    def _head(self, path: Path) -> Checkpoint:
        return Checkpoint.parse(read_note(self._existing(path)))

    def _proof(self, path: Path) -> bytes:
        return tidy_proof(read_bytes(self._existing(path)))

    def _existing(self, path: Path) -> Path:
        if not path.is_file():
            raise _malformed(f"{path.relative_to(self.folder).as_posix()} is missing")
        return path


def _malformed(cause: str) -> Fault:
    return Fault("ERR_PROOF_INVALID", cause)
