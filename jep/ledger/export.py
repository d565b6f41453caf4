"""A ledger as plain files, which tools other than ours can check."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import zip_longest
from pathlib import Path

import orjson

from jep.canonical import Json, parse
from jep.database import DamagedError
from jep.errors import Fault, JepError
from jep.event import MAX_EVENT_BYTES
from jep.files import StrPath, lines, read_bytes, read_text
from jep.keys import Keys
from jep.ledger.checkpoint import tidy
from jep.ledger.merkle import HASH_SIZE, Edge, leaf_hash
from jep.ledger.state import State
from jep.ledger.store import local_folder
from jep.ledger.view import KeptHead, Row, View

FORMAT = 1
MAX_LINE = MAX_EVENT_BYTES + 8  # with room for a BOM and a line end

MANIFEST = "export.json"
EVENTS = "events.jsonl"
LEAVES = "leaf-hashes.txt"
CHECKPOINT = "checkpoint"
KEYS = "keys.json"
EVIDENCE = "evidence.jsonl"


@contextmanager
def new_folder(path: StrPath) -> Iterator[Path]:
    """A draft folder that becomes `path` when it is complete. Nothing is ever overwritten."""
    target = local_folder(path, "an export").absolute()
    try:
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise JepError(f"{path} exists and is not an empty folder")
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".draft-") as scratch:
            (draft := Path(scratch, "export")).mkdir()
            yield draft
            target.mkdir(exist_ok=True)
            for part in sorted(draft.iterdir(), key=lambda part: part.name == MANIFEST):
                shutil.move(part, target)
    except OSError as error:
        raise JepError(f"cannot write {path}: {error.strerror}") from None


def write(view: View, folder: Path, **manifest: object) -> int:
    """Write a snapshot into an empty folder, and return its size. Raises `DamagedError`."""
    state, edge = State.read(view), Edge()
    view.store.flush()
    with (folder / EVENTS).open("wb") as events, (folder / LEAVES).open("wb") as leaves:
        for _, entry, _ in view.entries():
            edge.append(leaf := leaf_hash(entry))
            events.write(entry + b"\n")
            leaves.write(leaf.hex().encode() + b"\n")
    if edge.root() != state.edge.root():
        raise DamagedError(f"{view.store.name} is damaged: its entries do not match its head")
    (folder / CHECKPOINT).write_bytes(view.note)
    write_json(folder / KEYS, Keys.of(state.registry.signers()).to_dict())
    for kept in view.kept_heads():
        write_kept(folder, kept)
    write_json(folder / MANIFEST, {"format": FORMAT, **manifest})
    return edge.size


def write_kept(folder: Path, head: KeptHead) -> Path:
    """Write a head with its timestamp or its cosignatures, and return the folder that has it."""
    name, checkpoint, token = head
    (kept := folder / ("witnessed" if token is None else "anchors")).mkdir(exist_ok=True)
    (kept / f"{name}.checkpoint").write_bytes(checkpoint)
    if token is not None:
        (kept / f"{name}.tsr").write_bytes(token)
    return kept


def write_json(path: Path, value: Json) -> None:
    path.write_bytes(orjson.dumps(value, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))


class Export:
    """Reads an export as `View` reads a ledger. A part that is missing reads as empty."""

    def __init__(self, folder: StrPath) -> None:
        self.folder = Path(folder)
        path = self.folder / MANIFEST
        try:
            manifest = parse(read_text(path)) if path.exists() else {"format": FORMAT}
        except Fault as fault:
            raise JepError(f"{path}: {fault}") from None
        if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
            raise JepError(f"{path} does not state format {FORMAT}, which this jepkit reads")
        self.manifest: Json = manifest

    @staticmethod
    def is_at(folder: Path) -> bool:
        return any((folder / part).exists() for part in (MANIFEST, CHECKPOINT, LEAVES))

    @cached_property
    def note(self) -> bytes:
        return read_note(self.folder / CHECKPOINT)

    def entries(self, first: int = 1) -> Iterator[Row]:
        pairs = zip_longest(self._lines(EVENTS), self._lines(LEAVES), fillvalue=b"")
        for position, (entry, leaf) in enumerate(pairs, 1):
            if not entry:
                return
            if position >= first:
                yield position, entry, _leaf(leaf)

    def kept_heads(self) -> Iterator[KeptHead]:
        anchors = self.folder / "anchors"
        parts = [*anchors.glob("*.tsr"), *anchors.glob("*.checkpoint")]
        for name in sorted({part.stem for part in parts}):
            token = anchors / f"{name}.tsr"
            checkpoint = read_note(anchors / f"{name}.checkpoint")
            yield KeptHead(name, checkpoint, read_bytes(token) if token.exists() else b"")
        for part in sorted(self.folder.glob("witnessed/*.checkpoint")):
            yield KeptHead(part.stem, read_note(part), None)

    def _lines(self, name: str) -> Iterator[bytes]:
        try:
            with (self.folder / name).open("rb") as file:
                yield from (line for _, line in lines(file, MAX_LINE))
        except FileNotFoundError:
            return
        except OSError as error:
            raise JepError(f"cannot read {self.folder / name}: {error.strerror}") from None


def read_note(path: Path) -> bytes:
    return tidy(read_bytes(path).decode("utf-8-sig", "replace")) if path.exists() else b""


def _leaf(line: bytes) -> bytes:
    try:
        return bytes.fromhex(line.decode()) if len(line) == 2 * HASH_SIZE else b""
    except ValueError:
        return b""
