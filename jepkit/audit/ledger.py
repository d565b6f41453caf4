"""Verifying a ledger or its export.

1. Hash the entries into a tree, and learn from the ledger's own events which keys were in force.
2. Compare the tree with every signed head: the ledger's, the kept ones and the auditor's.
3. Decide whether the ledger's key is one that the auditor trusts.
4. Check the anchors.
5. Check each event, with its evidence, on all cores.
6. Check the links between events, and whatever else is stored.
"""

import os
import time
from collections.abc import Iterator
from contextlib import suppress

import orjson

from hjs import sealed
from jac.graph import Finding as LinkFinding
from jac.graph import Graph, node
from jep.errors import Fault, JepError
from jep.keys import Keys
from jep.ledger.checkpoint import Checkpoint
from jep.ledger.export import EVIDENCE, KEYS, Export
from jep.ledger.index import BLOCK
from jep.ledger.registry import Pins, Registry
from jep.ledger.view import END, View
from jepkit.audit import entries
from jepkit.audit.anchors import Timeline, check_token
from jepkit.audit.batch import BATCH_BYTES, BATCH_EVENTS, describe_signatures
from jepkit.audit.heads import Claim, check_heads
from jepkit.audit.index import check_index
from jepkit.audit.links import check_links
from jepkit.audit.options import Options
from jepkit.audit.oversight import Oversight
from jepkit.audit.pool import ordered_map
from jepkit.audit.report import Finding, Report
from jepkit.audit.since import earlier_context
from jepkit.audit.supplied import Supplied
from jepkit.audit.tree import Tree
from jepkit.audit.trust import trusted_keys
from jepkit.audit.witnesses import check_witnesses


class LedgerAudit:
    def __init__(self, source: View | Export, options: Options, report: Report) -> None:
        self.source, self.options, self.report = source, options, report
        self.view = source if isinstance(source, View) else None
        self.head = self._parse(source.note, "the signed head", "ledger")
        self.registry = Registry(self.head.origin if self.head else _first_actor(source))
        self.first = 1
        """The first entry that is checked in full."""

    def run(self) -> None:
        report, options = self.report, self.options
        tokens = {}
        claims = self._given_claims()
        for name, note, token in self.source.kept_heads():
            label, check = (f"anchor {name}", "anchors")
            if token is None:
                label, check = f"witnessed head {name}", "witnesses"
            if head := self._parse(note, label, check):
                claims.append(claim := Claim(head, label, "ERR_KEPT_HEAD_MISMATCH", check))
                tokens[claim] = name, token
        tree = self._hash_entries(claims)  # 1
        held = check_heads(claims, self.registry, tree, report)  # 2
        self._judge_kept_heads(held, tree.last)
        check_witnesses([claim.head for claim in held], self.registry, options, report)
        self._check_trust()  # 3
        stamped = [(claim.head, *tokens[claim]) for claim in held if claim in tokens]
        anchors = [  # 4
            check_token(name, head, token, options, report)
            for head, name, token in stamped
            if token is not None
        ]
        timeline = Timeline([each for each in anchors if each], options, report, time.time())
        self._check_entries(tree.last, timeline)  # 5, 6
        timeline.conclude(tree.last)
        self._describe()

    def _parse(self, note: bytes, name: str, check: str) -> Checkpoint | None:
        try:
            return Checkpoint.parse(note)
        except Fault as fault:
            cause = fault if note.strip() else "missing"
            self.report.fault(Fault(fault.code, f"{name} is {cause}"), check)
            return None

    def _given_claims(self) -> list[Claim]:
        kept = [*self.options.expect, *filter(None, [self.options.since])]
        claims = [
            Claim(head, "the head you kept", "ERR_HEAD_MISMATCH", "kept_head") for head in kept
        ]
        if self.head:
            claims.append(Claim(self.head, "the signed head", "ERR_CHECKPOINT_INVALID", "ledger"))
        return claims

    def _hash_entries(self, claims: list[Claim]) -> Tree:
        tree = Tree(self.report, (claim.head.size for claim in claims), self.view is not None)
        is_own = self.registry.is_own
        for position, entry, stored in self.source.entries():
            tree.add(position, entry, stored)
            if is_own(entry):
                try:
                    self.registry.apply(position, entry)
                except Fault as fault:
                    self.report.fault(fault, "ledger", position)
        if self.head:
            tree.expect_size(self.head.size)
        return tree

    def _judge_kept_heads(self, held: list[Claim], size: int) -> None:
        report, options = self.report, self.options
        kept = [claim.head for claim in held if claim.check == "kept_head"]
        report.protections["kept_head"] = bool(options.expect or options.since)
        report.protections["exact"] = options.exact
        if not kept:
            report.unproven.append(
                "That this is the only and the latest history. Whoever holds the ledger's key "
                "could rewrite it, and anyone could show an older copy: keep `jepkit head` and "
                "give it to --expect next time."
            )
            return
        report.ran("kept_head")
        if options.since in kept:
            self.first = options.since.size + 1
        covered = kept[-1].size
        report.proven.append(f"Events 1 to {covered} are exactly those under the head you kept.")
        if size > kept[0].size and options.exact:
            message = f"{size - kept[0].size:,} events were added after the head you kept"
            report.add([Finding(kept[0].size + 1, "ERR_LEDGER_GREW", message, "kept_head")])
        elif size > covered:
            report.unproven.append(
                f"That events {covered + 1} to {size}, added since, come from an honest holder "
                "of the keys."
            )

    def _check_trust(self) -> None:
        keys, source = trusted_keys(self.registry.origin, self.options.keys)
        try:
            self.registry.trusted_by(keys)
        except Fault as fault:
            self.report.fault(fault, "trust")
            trusted = False
        else:
            self.report.ran("trust")
            trusted = True
        self.report.protections["trusted_key"] = trusted
        self.report.details["ledger"] = {
            "origin": self.registry.origin,
            "size": self.head and self.head.size,
            "root": self.head and self.head.root.hex(),
            "trusted_through": source if trusted else None,
        }

    def _check_entries(self, size: int, timeline: Timeline) -> None:
        report, options, view = self.report, self.options, self.view
        pins = Pins(options.keys, self.registry.origin)
        report.protections["pinned_actors"] = bool(pins)
        supplied, in_clear = self._supplied()
        salt = os.urandom(16) if view and self.first == 1 else None
        job = entries.Job(self.registry, pins, options.rules.any_actor, salt, in_clear)
        fingerprints, ids = dict[int, int](), set[str]()
        oversight = Oversight(options, report, self.registry.origin)
        with Graph() as graph:
            for examined in ordered_map(entries.examine, self._batches(job), options):
                examined.merge_into(report, graph)
                oversight.see(examined.marked)
                timeline.take(examined.claimed_times)
                fingerprints |= examined.fingerprints
                if self.first > 1:
                    ids.update(examined.ids)
                if supplied:
                    supplied.compare(examined.digests)
                if options.progress:
                    options.progress(report.events, size - self.first + 1)
            if self.first > 1:
                earlier = earlier_context(self.source, self.first, self.registry, graph, ids)
                graph.add(node(position, event, context=True) for position, event in earlier)
            check_links(graph, report, self._is_excused, strict_order=False)
        oversight.conclude()
        report.events += self.first - 1
        if supplied:
            supplied.conclude(report)
        if view and salt:
            check_index(view, size, salt, fingerprints, report)
        if isinstance(self.source, Export):
            self._check_key_file(self.source)
        report.ran("ledger")

    def _supplied(self) -> tuple[Supplied | None, tuple[str, ...] | None]:
        paths, in_clear = list(self.options.evidence), tuple[str, ...]()
        if isinstance(self.source, Export) and self.first == 1:
            if (limit := self.source.manifest.get("evidence")) in sealed.CLASSIFICATIONS:
                in_clear = sealed.CLASSIFICATIONS[: sealed.CLASSIFICATIONS.index(limit) + 1]
            paths += [path for path in [self.source.folder / EVIDENCE] if path.exists()]
        return (Supplied(paths), in_clear) if paths or in_clear else (None, None)

    def _batches(self, job: entries.Job) -> Iterator[entries.Batch]:
        rows: list[tuple[int, bytes]] = []
        start, size = self.first if self.first > 1 else -END, 0
        for position, entry, _ in self.source.entries(self.first):
            rows.append((position, entry))
            size += len(entry)
            if position % BLOCK == 0 and (len(rows) >= BATCH_EVENTS or size >= BATCH_BYTES):
                yield entries.Batch(job, rows, self._seals(start, position))
                rows, start, size = [], position + 1, 0
        yield entries.Batch(job, rows, self._seals(start, END))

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

    def _check_key_file(self, export: Export) -> None:
        """We never trust this file, but other tools will be pointed at it."""
        with suppress(JepError):
            if set(Keys.load(export.folder / KEYS)) == set(Keys.of(self.registry.signers())):
                return
        message = f"{KEYS} does not list exactly the keys that the ledger's events register"
        self.report.add([Finding(None, "ERR_EXPORT_KEYS", message, "ledger")])

    def _describe(self) -> None:
        report, registry = self.report, self.registry
        report.details["imports"] = [
            {"first": first, "last": last, **rules.to_dict()}
            for first, last, rules in registry.imports
        ]
        checked = "Each event" if self.first == 1 else f"Each event from {self.first} on"
        report.proven[:0] = [
            f"The head of {registry.origin} is signed by a key that you trust "
            f"(through {report.details['ledger']['trusted_through']}), and covers every event.",
            f"{checked} is signed by a key that was in force at its position.",
        ]
        if self.first > 1:
            report.details["since"] = self.first - 1
            report.unproven.append(
                f"Anything new of events 1 to {self.first - 1}: --since only hashes them. Their "
                "signatures, evidence and anchor delays, and the index, were not checked again."
            )
        if not report.protections["pinned_actors"]:
            report.unproven.append(
                "Whose the actors' keys are, beyond the operator's word: pin them with --keys."
            )
        for rules in dict.fromkeys(each.rules for each in registry.imports):
            spans = [f"{first}-{last}" for first, last, used in registry.imports if used == rules]
            listed = ", ".join(spans[:8]) + (", …" if len(spans) > 8 else "")
            report.unproven.append(f"What {rules} leaves out: events {listed} were appended so.")
        describe_signatures(report)


def _first_actor(source: View | Export) -> str:
    """The origin of a ledger whose head is unreadable."""
    for _, entry, _ in source.entries():
        with suppress(orjson.JSONDecodeError, LookupError, TypeError):
            return str(orjson.loads(entry)["who"])
    return "an unknown ledger"
