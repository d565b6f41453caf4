"""Evidence that someone supplies, compared with the digests that events sign."""

import re
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from gzip import BadGzipFile
from hashlib import file_digest, sha256
from io import BufferedReader
from pathlib import Path
from typing import Any, NamedTuple

import hjs
from hjs import sealed
from hjs.records import check_record, entry_digests
from jep.canonical import Json, canonicalize, digest, is_digest, parse
from jep.errors import Fault, JepError
from jep.files import MAX_FILE_BYTES, StrPath, lines
from jep.ledger.export import EVIDENCE
from jepkit.audit.report import Finding, Report, Severity, counted
from jepkit.traces.streams import opened

_NAMED_BY_DIGEST = re.compile(r"(?:sha256[-_:])?([0-9a-f]{64})")
_BY_DIGEST = re.compile(rb'\{\s*"sha256:[0-9a-f]{64}"\s*:')
_SALTED = re.compile(rb'\W*\{"salt":"[0-9a-f]{32}",')


def digests_in(event: Json) -> set[str]:
    """Every digest of evidence, records or documents that an event signs."""
    found = {value for _, value in hjs.digests(event)}
    found.update(item["digest"] for item in sealed_items(event))
    what = event["what"]
    cited = what.get("document") if isinstance(what, dict) else what
    return found | {cited} if is_digest(cited) else found


def sealed_items(event: Json) -> list[Json]:
    """The event's sealed evidence by slot; nothing if the extension is absent or malformed."""
    if (body := event.get("ext", {}).get(sealed.EXTENSION)) is None:
        return []
    try:
        sealed.check(body, event)
    except Fault:
        return []
    items: list[Json] = body["items"]
    return items


class _Item(NamedTuple):
    place: str
    digests: tuple[str, ...]
    """Any of them may be signed: that of its bytes or, for JSON, of its canonical form."""
    labelled: bool = False
    """It came under a digest, which it has."""
    cites: tuple[str, ...] = ()
    """The evidence that a behavior record lists in its turn."""
    unreadable: str = ""
    """Why it is of no use, unless an event signs these very bytes."""


class Supplied:
    """Takes `{digest: text}` as JSON, an export's evidence.jsonl, other files, and folders.

    Compressed JSON is unpacked. Any other archive is compared as it is.
    """

    def __init__(self, paths: Iterable[StrPath], enclosed: Iterable[bytes] = ()) -> None:
        self._items = [
            _Item(f"item {number} of the enclosed evidence", (digest(line),))
            for number, line in enumerate(enclosed, 1)
        ]
        self._wrong: dict[str, str] = {}
        self._withheld = 0
        self._findings: list[Finding] = []
        for path in map(Path, paths):
            try:
                for file in _files_in(path) if path.is_dir() else [path]:
                    self._read(file)
            except OSError as error:
                raise JepError(f"cannot read {error.filename or path}: {error.strerror}") from None
        self._signed = dict.fromkeys((each for item in self._items for each in item.digests), False)
        self._signed |= dict.fromkeys(self._wrong, False)

    def compare(self, cited: Iterable[tuple[int | None, str, bool]]) -> None:
        """Take positions, the digests there, and whether the evidence must be at hand."""
        for position, value, due in cited:
            if value in self._wrong:
                self._fail(position, "ERR_DIGEST_MISMATCH", self._wrong[value])
            if value in self._signed:
                self._signed[value] = True
                continue
            self._withheld += 1
            if due:
                self._fail(position, "ERR_EVIDENCE_MISSING", f"{value} is missing or altered")

    def conclude(self, report: Report) -> None:
        for item in self._items:
            if item.cites and self._is_signed(item):
                self.compare((None, value, False) for value in item.cites)
        for value, message in self._wrong.items():
            if not self._signed[value]:
                self._fail(None, "ERR_DIGEST_MISMATCH", message)
        matched = len({item.digests for item in self._items if self._is_signed(item)})
        unsigned = [item for item in self._items if not self._is_signed(item)]
        for item in unsigned:
            if item.unreadable and not item.labelled:
                raise JepError(f"cannot use {item.place} as evidence: {item.unreadable}")
            if not item.labelled:
                cause = "it was altered, or belongs to other events"
                message = f"no event signs the digest of {item.place}: {cause}"
                self._fail(None, "ERR_DIGEST_MISMATCH", message)
        spare = [item for item in unsigned if item.labelled]
        # Whoever edits an item can label it anew, which leaves one spare and one withheld.
        if spare and (self._withheld or not matched):
            more = f", nor that of {len(spare) - 1:,} more" * (len(spare) > 1)
            cause = "it may stand in for evidence that is signed and was not supplied"
            message = f"no event signs the digest of {spare[0].place}{more}: {cause}"
            self._fail(None, "ERR_EVIDENCE_UNACCOUNTED", message, "indeterminate")
        report.add(self._findings)
        self._describe(report, matched, len(spare))

    def _describe(self, report: Report, matched: int, spare: int) -> None:
        withheld = self._withheld
        report.details["evidence"] = {"matched": matched, "withheld": withheld, "spare": spare}
        if matched and report.authentic:
            report.ran("evidence")
            report.proven.append(
                f"Signed digests match {counted(matched, 'supplied item')} of evidence."
            )
        if withheld:
            references = counted(withheld, "reference")
            report.unproven.append(f"The content behind {references} to evidence: not supplied.")
        if spare:
            items = counted(spare, "supplied item")
            report.unproven.append(f"{items} of evidence, which no event names.")

    def _is_signed(self, item: _Item) -> bool:
        return any(self._signed[value] for value in item.digests)

    def _read(self, path: Path) -> None:
        packed = path.name.endswith((".json.gz", ".jsonl.gz"))
        name = path.with_suffix("") if packed else path
        with _unpacked(path) if packed else path.open("rb") as file:
            if name.name == EVIDENCE or (name.suffix == ".jsonl" and _SALTED.match(file.peek())):
                for number, line in lines(file, MAX_FILE_BYTES):
                    self._items.append(_Item(f"line {number} of {path}", (digest(line),)))
                return
            data = file.read(MAX_FILE_BYTES)
            whole = "sha256:" + file_digest(file, lambda: sha256(data)).hexdigest()
        named = _NAMED_BY_DIGEST.fullmatch(name.stem)
        try:
            document = parse(data.removeprefix(BOM_UTF8))
        except Fault as fault:
            malformed = _BY_DIGEST.search(data[:4096].replace(b"\0", b""))
            cause = (
                f"it must be JSON in UTF-8: {fault}" if malformed else "it is empty" * (not data)
            )
            item = _Item(str(path), (whole,), unreadable=cause)
        else:
            if (
                not named
                and isinstance(document, dict)
                and document
                and all(map(is_digest, document))
            ):
                for label, value in document.items():
                    self._labelled(label, _item_of(f"{label} in {path}", value), path)
                return
            item = _item_of(str(path), document, whole)
        if packed:  # an event may cite the archive itself
            with path.open("rb") as file:
                archive = "sha256:" + file_digest(file, "sha256").hexdigest()
            item = item._replace(digests=(*item.digests, archive))
        if named:
            self._labelled(f"sha256:{named[1]}", item, path)
        else:
            self._items.append(item)

    def _labelled(self, label: str, item: _Item, path: Path) -> None:
        if label in item.digests:
            self._items.append(item._replace(digests=(label,), labelled=True))
        elif label.startswith("sha256:"):
            self._wrong[label] = f"the evidence that {path} gives for {label} has another digest"
        else:
            message = f"{label:.80} in {path} is not SHA-256, and cannot be compared"
            self._fail(None, "ERR_HASH_ALG_UNSUPPORTED", message, "indeterminate")

    def _fail(
        self, position: int | None, code: str, message: str, severity: Severity = "invalid"
    ) -> None:
        self._findings.append(Finding(position, code, message, "evidence", severity))


@contextmanager
def _unpacked(path: Path) -> Iterator[BufferedReader]:
    try:
        with opened(path) as file:
            yield file
    except (EOFError, zlib.error, BadGzipFile) as error:
        raise JepError(f"{path} is compressed and damaged: {error}") from None


def _files_in(folder: Path) -> list[Path]:
    """Without the hidden ones, such as .DS_Store and .git, which nobody put there as evidence."""
    files = [
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file() and not any(part[0] == "." for part in path.relative_to(folder).parts)
    ]
    if not files:
        raise JepError(f"{folder} is empty: it holds no evidence")
    return files


def _item_of(place: str, value: object, written: str | None = None) -> _Item:
    """A JSON value as evidence. `written` is the digest of the file that holds just that value."""
    digests = written or hjs.output_digest(value), digest(canonicalize(value))
    return _Item(place, digests, cites=tuple(_listed_in(value)))


def _listed_in(record: Any) -> Iterator[str]:
    with suppress(Fault):
        check_record(record)
        for entries in record["evidence"].values():
            if isinstance(entries, list):
                yield from (value for _, value in entry_digests("", entries) if is_digest(value))
