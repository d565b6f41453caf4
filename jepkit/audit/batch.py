"""What a worker learns from a batch of events, whether they come from a trace or a ledger."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

import hjs
import jac
from hjs import sealed
from jac.graph import Graph, Node, node
from jep.errors import Fault
from jep.result import CHECKS, Result
from jep.validation import Handler
from jepkit.audit.oversight import Marked, concerns
from jepkit.audit.report import Finding, Report
from jepkit.text import counted

EXTENSIONS: dict[str, Handler] = {**jac.HANDLERS, **hjs.HANDLERS, **sealed.HANDLERS}

BATCH_EVENTS = 1024
BATCH_BYTES = 2 << 20

Record = TypeVar("Record", bytes, bytes | Fault)


def batched(rows: Iterable[tuple[int, Record]]) -> Iterator[list[tuple[int, Record]]]:
    """Numbered records in lists that are worth a worker's while, and small in memory."""
    batch: list[tuple[int, Record]] = []
    size = 0
    for row in rows:
        batch.append(row)
        size += len(row[1]) if isinstance(row[1], bytes) else 0
        if len(batch) >= BATCH_EVENTS or size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


@dataclass
class Examined:
    events: int = 0
    findings: list[Finding] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    outcomes: Counter[tuple[str, ...]] = field(default_factory=Counter)
    marked: list[Marked] = field(default_factory=list)
    digests: list[tuple[int, str, bool]] = field(default_factory=list)
    """If asked for: the evidence that events name, and whether the target should hold it."""

    def unreadable(self, position: int, fault: Fault) -> None:
        self.events += 1
        self.findings.append(Finding.of(position, fault, "syntax"))
        self.outcomes[("fail",) + ("not_checked",) * (len(CHECKS) - 1)] += 1

    def take(
        self, position: int, result: Result, file: int = 0, previous: int | None = None
    ) -> None:
        self.events += 1
        self.outcomes[tuple(result.checks.values())] += 1
        for error in result.errors:
            self.findings.append(Finding.of(position, error, error.check))
        # A forged event joins the graph too. It has failed already, and its honest neighbours
        # should not be blamed for a missing parent.
        if result.event:
            self.nodes.append(node(position, result.event, file, previous))
            if result.key and result and concerns(result.event.fields):
                self.marked.append((position, result.event.json, result.key))

    def merge_into(self, report: Report, graph: Graph) -> None:
        report.events += self.events
        report.add(self.findings)
        graph.add(self.nodes)
        for outcomes, count in self.outcomes.items():
            for check in zip(CHECKS, outcomes, strict=True):
                report.tally[check] += count


def describe_signatures(report: Report) -> None:
    """Say how far the signatures tie events to actors."""
    signed = report.tally["cryptographic", "pass"]
    bound = sum(report.tally["actor_binding", each] for each in ("pass", "fail", "indeterminate"))
    if signed > bound:
        report.unproven.append(
            f"Who is behind {counted(signed - bound, 'event')}: the check that the key belongs to "
            "`who` was not run, as the key names no owner or may sign for anyone."
        )
    report.unproven.append("That what the events say is true, or that all was recorded.")
