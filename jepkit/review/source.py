"""One way to read a ledger, an export or a trace."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from jac.chain import EVENT
from jac.edges import Link
from jep.database import DamagedError
from jep.errors import JepError
from jep.files import StrPath
from jep.ledger import index
from jep.ledger.export import Export
from jep.ledger.index import Range
from jep.ledger.view import END, View, read
from jepkit.audit.options import Options
from jepkit.audit.targets import Kind, kind_of
from jepkit.review.item import Item
from jepkit.review.judges import HeadJudge, Judge, LedgerJudge, TraceJudge
from jepkit.review.naming import locate
from jepkit.review.scratch import Scratch, TraceFiles


class Parent(NamedTuple):
    """`item` is what the link names, if that is here. `exact`: it is also what the link pins."""

    link: Link
    item: Item | None
    exact: bool


class Source:
    """One snapshot of a target. Each `Item` that comes out of it carries its own verdict."""

    def __init__(
        self, kind: Kind, location: StrPath, view: View, judge: Judge, options: Options
    ) -> None:
        self.kind, self.location, self.options = kind, location, options
        self.view, self.judge = view, judge
        self.state = judge.state if isinstance(judge, LedgerJudge) else None
        """Only a ledger or an export with a sound head has one."""
        registry = judge.registry if isinstance(judge, HeadJudge) else None
        self.origin = registry.origin if registry else None
        self.gapless = kind in ("ledger", "export")
        self.export: Export | None = None
        self.bundled: list[bytes] = []
        """The evidence in a bundle."""
        self.files: list[tuple[str, int]] = []
        """For a trace: each file, and the position of its first line."""
        self._item = lru_cache(512)(lambda position, data: Item(position, data, self.judge))

    @property
    def size(self) -> int:
        return self.view.size

    def at(self, position: int) -> Item:
        return self._item(position, self.view.entry(position))

    def named(self, name: str | int) -> Item:
        """By position, id or hash prefix. Raises `JepError` for none or several."""
        item = self.at(locate(self.view, name))
        if not (item.data or self.gapless):
            raise JepError(f"this {self.kind} has no event at {item.position}")
        return item

    def find(
        self, *terms: bytes | Range, first: int = 1, last: int = END, reverse: bool = False
    ) -> Iterator[Item]:
        """The entries that the index lists under all `terms`. It is a hint: check each."""
        first, last = max(first, 1), min(last, self.size)
        if terms:
            rows = self.view.find(*terms, first=first, last=last, reverse=reverse)
        else:
            rows = self._scan(first, last, reverse)
        return (self._item(*row) for row in rows)

    def everything(self, first: int = 1) -> Iterator[Item]:
        """For a reader who wants every verdict, which `options.jobs` processes then work out."""
        return (self._item(*row) for row in self.judge.ahead(self._scan(first, self.size, False)))

    def is_own(self, item: Item) -> bool:
        """Whether the ledger itself claims to be the actor."""
        return self.origin is not None and item.identity[0] == self.origin

    def parents(self, item: Item) -> list[Parent]:
        """Each dependency that the event declares, `ref` first. None if the event is bad."""
        return [] if item.bad else [self.resolve(link) for link in item.links]

    def resolve(self, link: Link) -> Parent:
        if link.kind != EVENT:
            return Parent(link, None, False)
        found: list[Item] = []
        if link.digest:
            rows = self.view.find_any([index.event_hash(link.digest)])
            for item in (self._item(*row) for row in rows):
                if item.hash == link.digest or item.suspect:
                    if item.answers(link) and not item.bad:
                        return Parent(link, item, True)
                    found.append(item)
        if link.identity:
            for item in self.namesakes(*link.identity):
                if item.answers(link) and not item.bad:
                    return Parent(link, item, True)
                found.append(item)
        return Parent(link, found[0] if found else None, False)

    def namesakes(self, who: str, id: str) -> Iterator[Item]:
        """The events that claim one identity, earliest first."""
        found = self.find(index.event_id(id), index.actor(who))
        return (item for item in found if item.identity == (who, id))

    def children(self, item: Item, *terms: bytes, reverse: bool = False) -> Iterator[Item]:
        """The events whose `ref` names this one, bad ones too. Further parents are not indexed."""
        for name in filter(None, (item.identity[1], item.hash)):
            for child in self.find(index.refers_to(name), *terms, reverse=reverse):
                if child.links and child.links[0].is_ref and item.answers(child.links[0]):
                    yield child

    def _scan(self, first: int, last: int, reverse: bool) -> Iterator[tuple[int, bytes]]:
        """In a ledger, one empty entry stands for each run of missing ones."""
        query = "SELECT position, event FROM entries WHERE position BETWEEN ? AND ?"
        query += f" ORDER BY position {'DESC' if reverse else 'ASC'} LIMIT 64"
        while first <= last and (rows := self.view.store.execute(query, (first, last))):
            for position, entry in rows:
                if not first <= position <= last:
                    raise DamagedError(f"{self.view.store.name} is damaged: it is out of order")
                if self.gapless and position != (expected := last if reverse else first):
                    yield expected, b""
                yield position, entry if isinstance(entry, bytes) else b""
                first, last = (first, position - 1) if reverse else (position + 1, last)
        if self.gapless and first <= last:
            yield first, b""


class _Forgiving(View):
    """A missing entry reads as empty, so that it is shown as bad among the others."""

    def _rows_at(self, column: str, positions: list[int]) -> dict[int, bytes]:
        try:
            return super()._rows_at(column, positions)
        except DamagedError:
            if len(positions) == 1:
                return {positions[0]: b""}
            return {at: self._rows_at(column, [at])[at] for at in positions}


@contextmanager
def open(target: StrPath | Sequence[StrPath], options: Options | None = None) -> Iterator[Source]:
    """Open a ledger, an export, a selection, a bundle, or the files of one trace, to read.

    Of `options`, it heeds `keys`, `rules`, `did_key`, `evidence` and `jobs`.
    """
    options = options or Options()
    paths = [target] if isinstance(target, str) or not isinstance(target, Sequence) else target
    kinds = {kind_of(path) for path in paths}
    if not paths:
        raise JepError("there is nothing to read")
    if kinds != {"trace"} and len(paths) > 1:
        raise JepError("only trace files can be read together")
    kind, location = kinds.pop(), paths[0]
    if kind not in ("ledger", "export", "selection", "bundle", "trace"):
        raise JepError(f"{location} is a {kind}, which holds no event; `jepkit verify` checks it")
    if kind == "ledger":
        with read(location) as strict:
            view = _Forgiving(strict.store)
            yield Source(kind, location, view, LedgerJudge(view, options), options)
        return
    with closing(Scratch(str(location))) as store:
        view = _Forgiving(store)
        if kind == "export":
            store.load_export(export := Export(Path(location)))
            source = Source(kind, location, view, LedgerJudge(view, options), options)
            source.export = export
        elif kind != "trace":
            from jepkit.review.excerpts import ExcerptJudge, read_excerpt

            excerpt, bundled = read_excerpt(kind, location)
            judge = ExcerptJudge(excerpt, store, options)
            view.size = judge.size
            source = Source(kind, location, view, judge, options)
            source.bundled = bundled
        else:
            files = TraceFiles(store, paths, options.rules.canonical)
            view.size = files.size
            source = Source(kind, location, view, TraceJudge(files, options), options)
            source.files = files.starts
        yield source
