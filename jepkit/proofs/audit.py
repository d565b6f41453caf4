"""Verifying an excerpt: a bundle or a selection.

1. Learn the keys from the registry events that the head covers.
2. Check the head, and decide whether the ledger's key is one that the auditor trusts.
3. Tie the earlier heads to it, and check their anchors.
4. Check each event: its proof, its signature, its links and its evidence.
5. Compare with the auditor's heads and witnesses.
"""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from jac.graph import Finding as LinkFinding
from jac.graph import Graph
from jep.canonical import Json, decode, parse
from jep.errors import Fault, JepError
from jep.files import StrPath, read_text
from jep.ledger import statements
from jep.ledger.checkpoint import Checkpoint
from jep.ledger.export import EVIDENCE, KEYS
from jep.ledger.keyring import Pins
from jep.ledger.proofs import Consistency, Inclusion
from jep.ledger.registry import Registry
from jepkit.audit import entries
from jepkit.audit.anchors import Anchor, Timeline, check_token
from jepkit.audit.batch import batched, describe_signatures
from jepkit.audit.links import link_findings
from jepkit.audit.options import Options
from jepkit.audit.pool import ordered_map
from jepkit.audit.report import Finding, Report
from jepkit.audit.scope import describe_scope
from jepkit.audit.supplied import Supplied
from jepkit.audit.targets import SELECTION
from jepkit.audit.trust import check_trust, describe_pins
from jepkit.audit.witnesses import check_quorum
from jepkit.controls import scope
from jepkit.proofs import bundle
from jepkit.proofs.choosing import engagement_of
from jepkit.proofs.excerpt import Excerpt, Proven
from jepkit.proofs.heads import check_expected
from jepkit.proofs.selection import Selection, keys_named
from jepkit.text import counted

_MAX_POSITION = 1 << 53


def check_bundle(path: StrPath, options: Options, report: Report) -> None:
    excerpt, lines = bundle.decode(read_text(path))
    supplied = Supplied(options.evidence, lines) if lines or options.evidence else None
    _Audit(excerpt, options, report).run(supplied)


def check_selection(folder: StrPath, options: Options, report: Report) -> None:
    selection = Selection(folder)
    report.details["selection"] = chosen = selection.chosen
    audit = _Audit(excerpt := selection.excerpt(), options, report, chosen.get("engagement"))
    paths = [*options.evidence, *filter(Path.exists, [Path(folder, EVIDENCE)])]
    audit.run(Supplied(paths) if paths else None)
    match chosen:
        case {"engagement": str(name)} if len(chosen) == 1:
            whole = f"the engagement {name!r:.100}"
        case {"ancestors": int(position)} if len(chosen) == 1 and position in audit.positions:
            whole = f"the ancestors of event {position}"
        case _:
            raise Fault("ERR_PROOF_INVALID", f"{SELECTION} does not describe these events")
    report.unproven.insert(
        0, f"That it has all of {whole}: this is a selection, chosen by whoever exported it."
    )
    # We never trust this file, but other tools will be pointed at it.
    sound = report.status != "invalid"
    with suppress(JepError):
        if not sound or parse(read_text(Path(folder, KEYS))) == keys_named(excerpt.registry):
            return
    raise Fault("ERR_EXPORT_KEYS", f"{KEYS} does not list exactly the keys of the registry events")


class _Audit:
    def __init__(
        self, excerpt: Excerpt, options: Options, report: Report, engagement: object = None
    ) -> None:
        self.excerpt, self.options, self.report = excerpt, options, report
        self.engagement = engagement
        self.head = excerpt.head
        self.registry = Registry(self.head.origin)
        self.positions: list[int] = []
        self.scope: scope.Declared | None = None

    def run(self, supplied: Supplied | None) -> None:
        report, options = self.report, self.options
        self._learn_keys()  # 1
        check_trust(self.registry, self.head, self._check_head(), options, report)  # 2
        heads, anchors = self._check_earlier()  # 3
        timeline = Timeline(anchors, options, report, time.time())
        self._check_events(timeline, supplied)  # 4
        if not self.positions:
            raise Fault("ERR_PROOF_INVALID", f"the {report.kind} proves no event")
        span = self.positions[0], self.positions[-1]
        timeline.conclude(span[1])
        if 0 < (confirmed := check_expected(heads, options, report)) < span[1]:  # 5
            report.unproven.append(f"That events after {confirmed} come from an honest holder.")
        check_quorum(heads, self.registry.signers(), span, options, report)
        self._describe()

    def _covered(self, listed: Iterable[Proven]) -> Iterator[tuple[int, bytes]]:
        last = 0
        for position, entry, hashes in listed:
            if not last < position < _MAX_POSITION:
                raise Fault("ERR_PROOF_INVALID", f"the position {position} is out of order")
            if Inclusion((last := position) - 1, hashes, self.head).covers(entry):
                yield position, entry
            else:
                message = "no proof leads from this event to the signed head"
                self.report.add([Finding(position, "ERR_PROOF_INVALID", message, "ledger")])

    def _learn_keys(self) -> None:
        for position, entry in self._covered(self.excerpt.registry):
            try:
                match decode(entry):
                    case {"what": {"topic": statements.REGISTRY}} if self.registry.is_own(entry):
                        self.registry.apply(position, entry)
                    case {"what": {"type": scope.SCOPE}} as event if self.registry.is_own(entry):
                        self.registry.apply(position, entry)
                        self.scope = scope.declared_in(position, event, self.head.origin)
                    case _:
                        raise Fault("ERR_LEDGER_STATEMENT", "this is no registry event")
            except Fault as fault:
                self.report.fault(fault, "ledger", position)

    def _check_head(self) -> bool:
        self.report.ran("ledger")
        try:
            self.registry.check_head(self.head)
        except Fault as fault:
            self.report.fault(Fault(fault.code, f"the signed head is void: {fault}"), "ledger")
            return False
        return True

    def _check_earlier(self) -> tuple[list[Checkpoint], list[Anchor]]:
        heads, anchors = [self.head], []
        for name, old, token, hashes in self.excerpt.earlier:
            try:
                if not (
                    old.size and Consistency(old.size, hashes, self.head).starts_from(old.root)
                ):
                    raise Fault("ERR_PROOF_INVALID", "no proof leads from it to the signed head")
                self.registry.check_head(old)
            except Fault as fault:
                void = Fault("ERR_KEPT_HEAD_MISMATCH", f"the earlier head {name} is void: {fault}")
                self.report.fault(void, "witnesses" if token is None else "anchors")
                continue
            heads.append(old)
            if token is not None:
                anchors.append(check_token(name, old, token, self.options, self.report))
        return heads, [anchor for anchor in anchors if anchor]

    def _check_events(self, timeline: Timeline, supplied: Supplied | None) -> None:
        report, options = self.report, self.options
        pins = Pins(options.keys, self.head.origin)
        job = entries.Job(
            self.registry, pins, options.rules.any_actor, None, () if supplied else None
        )
        batches = (entries.Batch(job, rows, None) for rows in batched(self._rows()))
        pinned = unpinned = 0
        with Graph() as graph:
            for examined in ordered_map(entries.examine, batches, options):
                examined.merge_into(report, graph)
                timeline.take(examined.claimed_times)
                pinned, unpinned = pinned + examined.pinned, unpinned + examined.unpinned
                if supplied:
                    supplied.compare(examined.digests)
            report.add(link_findings(graph, report, self._is_excused, strict_order=False))
            links = graph.summary()
        report.details["links"] = links._asdict()
        if links.resolved_links:
            followed = counted(links.resolved_links, "link")
            report.proven.append(f"{followed} among them could be followed, and every pin holds.")
        if outside := links.missing_links + links.external_links:
            report.unproven.append(f"{counted(outside, 'link')} to outside this {report.kind}.")
        describe_pins(pinned, unpinned, report)
        if supplied:
            supplied.conclude(report)

    def _rows(self) -> Iterator[tuple[int, bytes]]:
        for position, entry in self._covered(self.excerpt.events):
            self.positions.append(position)
            self._check_engagement(position, entry)
            yield position, entry

    def _check_engagement(self, position: int, entry: bytes) -> None:
        with suppress(Fault, AttributeError):  # what is no event fails elsewhere
            event: Json = decode(entry) if self.engagement is not None else {}
            if engagement_of(event) != self.engagement:
                message = f"it is not of the engagement that {SELECTION} names"
                self.report.add([Finding(position, "ERR_PROOF_INVALID", message, "ledger")])

    def _is_excused(self, found: LinkFinding) -> bool:
        late = found.code == "ERR_ORDER_BROKEN" and self.registry.rules_at(found.position).partial
        return late or found.severity == "gap"

    def _describe(self) -> None:
        report, head, positions = self.report, self.head, self.positions
        report.details["positions"] = positions
        shown = ", ".join(map(str, positions[:12])) + ", …" * (len(positions) > 12)
        report.proven[:0] = [
            f"The head of {head.size:,} entries of {head.origin} is signed by a key that you trust "
            f"(through {report.details['ledger']['trusted_through']}).",
            f"It holds each of these events at its position: {shown}.",
            "Each is signed by a key that the ledger had registered by then.",
        ]
        report.unproven[:0] = [
            f"Anything that this {report.kind} leaves out: a revocation or rotation of a key, the "
            "end of a delegation, a change of scope or a missing approval cannot be seen from it."
        ]
        for rules in dict.fromkeys(each.rules for each in self.registry.imports):
            report.unproven.append(f"What {rules} leaves out: some events were appended so.")
        describe_scope(self.scope, f"this {report.kind} holds no declared scope", report)
        describe_signatures(report)
