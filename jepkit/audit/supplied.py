"""Evidence that someone supplies, compared with the digests that events sign."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from hashlib import file_digest
from pathlib import Path

import hjs
from hjs import sealed
from jep.canonical import Json, canonicalize, digest, is_digest, parse
from jep.errors import Fault, JepError
from jep.files import MAX_FILE_BYTES, StrPath, lines, read_text
from jep.ledger.export import EVIDENCE
from jepkit.audit.report import Finding, Report

_NAMED_BY_DIGEST = re.compile(r"(?:sha256[-_:])?([0-9a-f]{64})")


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


class Supplied:
    """Takes `{digest: text}` as JSON, an export's evidence.jsonl, other files, and folders."""

    def __init__(self, paths: Iterable[StrPath]) -> None:
        self._unclaimed: dict[str, tuple[Path, str | int]] = {}
        self._aliases: dict[str, str] = {}
        self._matched: set[str] = set()
        self._wrong: dict[str, str] = {}
        self._named: set[str] = set()
        self._withheld = 0
        self._findings: list[Finding] = []
        for path in map(Path, paths):
            try:
                files = sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]
                if not files:
                    raise JepError(f"{path} is empty: it holds no evidence")
                for file in files:
                    self._read(file)
            except OSError as error:
                raise JepError(f"cannot read {path}: {error.strerror}") from None

    def compare(self, cited: Iterable[tuple[int, str, bool]]) -> None:
        """Take positions, the digests there, and whether the evidence must be at hand."""
        for position, value, due in cited:
            if value in self._wrong:
                self._named.add(value)
                self._fail(position, "ERR_DIGEST_MISMATCH", self._wrong[value])
            elif self._unclaimed.pop(item := self._aliases.get(value, value), None):
                self._matched.add(item)
            elif item not in self._matched:
                self._withheld += 1
                if due:
                    self._fail(position, "ERR_EVIDENCE_MISSING", f"{value} is missing or altered")

    def conclude(self, report: Report) -> None:
        for value in self._wrong.keys() - self._named:
            self._fail(None, "ERR_DIGEST_MISMATCH", self._wrong[value])
        spare = 0
        for path, item in self._unclaimed.values():
            if isinstance(item, str) and item:
                spare += 1  # it is what its label says, but belongs to other events
            else:
                place = f"line {item} of {path}" if item else path
                self._fail(None, "ERR_DIGEST_MISMATCH", f"no event signs the digest of {place}")
        report.add(self._findings)
        matched = len(self._matched)
        report.details["evidence"] = {
            "matched": matched,
            "withheld": self._withheld,
            "spare": spare,
        }
        if matched:
            report.ran("evidence")
            report.proven.append(f"{matched:,} items of evidence match the digests in events.")
        if self._withheld:
            report.unproven.append(f"The content behind {self._withheld:,} digests: not supplied.")
        if spare:
            report.unproven.append(f"{spare:,} supplied items of evidence, which no event names.")

    def _read(self, path: Path) -> None:
        with path.open("rb") as file:
            whole = "sha256:" + file_digest(file, "sha256").hexdigest()
            file.seek(0)
            if path.name == EVIDENCE:
                for number, line in lines(file, MAX_FILE_BYTES):
                    self._unclaimed[digest(line)] = path, number
                return
        document = None
        if path.suffix == ".json":
            with suppress(JepError):
                document = parse(read_text(path))
        if isinstance(document, dict) and document and all(map(is_digest, document)):
            for label, value in document.items():
                self._labelled(path, label, _digests_of(value))
            return
        canonical = [] if document is None else [digest(canonicalize(document))]
        if named := _NAMED_BY_DIGEST.fullmatch(path.stem):
            self._labelled(path, f"sha256:{named[1]}", iter([whole, *canonical]))
        else:
            self._unclaimed[whole] = path, ""
            self._aliases.update(dict.fromkeys(canonical, whole))  # a record, however indented

    def _labelled(self, path: Path, label: str, actual: Iterator[str]) -> None:
        if label in actual:
            self._unclaimed[label] = path, label
        else:
            self._wrong[label] = f"the evidence that {path} gives for {label} has another digest"

    def _fail(self, position: int | None, code: str, message: str) -> None:
        self._findings.append(Finding(position, code, message, "evidence"))


def _digests_of(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield digest(value.encode())
    yield digest(canonicalize(value))
