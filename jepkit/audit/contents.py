"""Checking a ledger's events on all cores, with their links, their evidence and the index."""

import os
from collections import Counter
from collections.abc import Iterator

from hjs import sealed
from jac.graph import Finding as LinkFinding
from jac.graph import Graph, node
from jep.ledger.export import EVIDENCE, Export
from jep.ledger.keyring import Pins
from jep.ledger.registry import Registry
from jep.ledger.view import END, View
from jepkit.audit import entries
from jepkit.audit.anchors import Timeline
from jepkit.audit.batch import batched
from jepkit.audit.index import check_index
from jepkit.audit.links import check_links
from jepkit.audit.options import Options
from jepkit.audit.oversight import Oversight
from jepkit.audit.pool import ordered_map
from jepkit.audit.report import Report
from jepkit.audit.since import earlier_context
from jepkit.audit.supplied import Supplied
from jepkit.audit.trust import describe_pins


class Contents:
    """`first` is the first entry that is checked in full."""

    def __init__(
        self, source: View | Export, registry: Registry, first: int, options: Options
    ) -> None:
        self.source, self.registry, self.first, self.options = source, registry, first, options
        self.view = source if isinstance(source, View) else None

    def check(self, size: int, timeline: Timeline, report: Report) -> None:
        options, view = self.options, self.view
        pins = Pins(options.keys, self.registry.origin)
        supplied, in_clear = self._supplied()
        salt = os.urandom(16) if view and self.first == 1 else None
        job = entries.Job(self.registry, pins, options.rules.any_actor, salt, in_clear)
        fingerprints, ids, pinned, unpinned = Counter[int](), set[str](), 0, 0
        oversight = Oversight(options, report, self.registry.origin)
        with Graph() as graph:
            for examined in ordered_map(entries.examine, self._batches(job), options):
                examined.merge_into(report, graph)
                oversight.see(examined.marked)
                timeline.take(examined.claimed_times)
                fingerprints.update(examined.fingerprints)
                pinned, unpinned = pinned + examined.pinned, unpinned + examined.unpinned
                if self.first > 1:
                    ids.update(examined.ids)
                if supplied:
                    supplied.compare(examined.digests)
                if options.progress:
                    options.progress(report.events, size - self.first + 1)
            if self.first > 1:
                # An event turns overdue only later, when a watcher has long since seen it.
                timed = timeline if options.max_anchor_delay is not None else None
                earlier = earlier_context(self.source, self.first, self.registry, graph, ids, timed)
                graph.add(node(position, event, context=True) for position, event in earlier)
            if report.events:
                check_links(graph, report, self._is_excused, strict_order=False)
        oversight.conclude()
        describe_pins(pinned, unpinned, report)
        report.events += self.first - 1
        if supplied:
            supplied.conclude(report)
        if view and salt:
            check_index(view, size, salt, fingerprints, report)

    def _supplied(self) -> tuple[Supplied | None, tuple[str, ...] | None]:
        paths, in_clear = list(self.options.evidence), tuple[str, ...]()
        if isinstance(self.source, Export) and self.first == 1:
            if (limit := self.source.manifest.get("evidence")) in sealed.CLASSIFICATIONS:
                in_clear = sealed.CLASSIFICATIONS[: sealed.CLASSIFICATIONS.index(limit) + 1]
            paths += [path for path in [self.source.folder / EVIDENCE] if path.exists()]
        return (Supplied(paths), in_clear) if paths or in_clear else (None, None)

    def _batches(self, job: entries.Job) -> Iterator[entries.Batch]:
        start = self.first if self.first > 1 else -END
        for rows in batched(row[:2] for row in self.source.entries(self.first)):
            yield entries.Batch(job, rows, self._seals(start, rows[-1][0]))
            start = rows[-1][0] + 1
        yield entries.Batch(job, [], self._seals(start, END))  # evidence beyond the last entry

    def _seals(self, first: int, last: int) -> dict[tuple[int, int], str] | None:
        if self.view is None:
            return None
        stored = self.view.evidence(first, last)
        return {(position, slot): sealed.seal_of(data) for position, slot, data in stored}

    def _is_excused(self, found: LinkFinding) -> bool:
        """In a partial import, the record before may also turn up in a later one."""
        late = found.code == "ERR_ORDER_BROKEN"
        partial = self.registry.rules_at(found.position).partial
        return (partial and late) or (
            found.severity == "gap" and (partial or self.options.rules.partial)
        )
