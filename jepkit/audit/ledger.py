"""Verifying a ledger or its export.

1. Hash the entries into a tree, and learn from the ledger's own events which keys were in force.
2. Compare the tree with every signed head: the ledger's, the kept ones and the auditor's.
3. Decide whether the ledger's key is one that the auditor trusts.
4. Check the anchors.
5. Check each event, the links between events, and whatever else is stored.
"""

import time
from contextlib import suppress

import orjson

from jep.canonical import decode, parse
from jep.errors import Fault, JepError
from jep.files import read_text
from jep.keys import Keys
from jep.ledger.export import KEYS, Export
from jep.ledger.registry import Registry
from jep.ledger.view import View
from jepkit.audit.anchors import Timeline, check_token
from jepkit.audit.batch import describe_signatures
from jepkit.audit.contents import Contents
from jepkit.audit.heads import Heads
from jepkit.audit.options import Options
from jepkit.audit.report import Finding, Report
from jepkit.audit.scope import describe_scope
from jepkit.audit.tree import Tree
from jepkit.audit.trust import check_trust
from jepkit.audit.witnesses import check_quorum
from jepkit.controls.scope import SCOPE, Declared, declared_in


class LedgerAudit:
    def __init__(self, source: View | Export, options: Options, report: Report) -> None:
        self.source, self.options, self.report = source, options, report
        self.heads = Heads(source, options, report)
        self.head = self.heads.own
        self.registry = Registry(_origin(source, self.head.origin if self.head else "no ledger"))
        self.scope: Declared | None = None

    def run(self) -> None:
        report, options, heads = self.report, self.options, self.heads
        tree = self._hash_entries()  # 1
        heads.compare(self.registry, tree)  # 2
        held = [claim.head for claim in heads.held]
        check_quorum(held, self.registry.signers(), (1, tree.last or 1), options, report)
        check_trust(self.registry, self.head, bool(heads.held_for("ledger")), options, report)  # 3
        anchors = [  # 4
            check_token(claim.name, claim.head, claim.token or b"", options, report)
            for claim in heads.held_for("anchors")
        ]
        timeline = Timeline([each for each in anchors if each], options, report, time.time())
        since = options.since
        first = since.size + 1 if since and since in (each.head for each in heads.held) else 1
        Contents(self.source, self.registry, first, options).check(tree.last, timeline, report)  # 5
        timeline.conclude(tree.last, first if options.max_anchor_delay is None else 1)
        if isinstance(self.source, Export):
            self._check_key_file(self.source)
        report.ran("ledger")
        self._describe(first, tree.last)

    def _hash_entries(self) -> Tree:
        sizes = (claim.head.size for claim in self.heads.claims)
        sealed = self.head.size if self.head else None
        tree = Tree(self.report, sizes, sealed, isinstance(self.source, View))
        is_own = self.registry.is_own
        for position, entry, stored in self.source.entries():
            tree.add(position, entry, stored)
            if is_own(entry) and position > 0:
                try:
                    if self.registry.apply(position, entry).get("type") == SCOPE:
                        self.scope = declared_in(position, decode(entry), self.registry.origin)
                except Fault as fault:
                    self.report.fault(fault, "ledger", position)
        return tree

    def _check_key_file(self, export: Export) -> None:
        """We never trust this file, but other tools will be pointed at it."""
        with suppress(JepError):
            if parse(read_text(export.folder / KEYS)) == Keys.of(self.registry.signers()).to_dict():
                return
        message = f"{KEYS} does not list exactly the keys that the ledger's events register"
        self.report.add([Finding(None, "ERR_EXPORT_KEYS", message, "ledger")])

    def _describe(self, first: int, size: int) -> None:
        report, imports = self.report, self.registry.imports
        report.details["imports"] = [
            {"first": each.first, "last": each.last, **each.rules.to_dict()} for each in imports
        ]
        if first <= size:
            checked = "Each event" if first == 1 else f"Each event from {first} on"
            report.proven.insert(
                0, f"{checked} is signed by a key that was in force at its position."
            )
        report.proven.insert(
            0,
            f"The head of {self.registry.origin} is signed by a key that you trust "
            f"(through {report.details['ledger']['trusted_through']}), and covers every event.",
        )
        if first > 1:
            report.details["since"] = first - 1
            report.unproven.append(
                f"Anything new of events 1 to {first - 1}: --since only hashes them. Their "
                "signatures and evidence, and the index, were not checked again."
            )
        for rules in dict.fromkeys(each.rules for each in imports):
            spans = [f"{each.first}-{each.last}" for each in imports if each.rules == rules]
            listed = ", ".join(spans[:8]) + (", …" if len(spans) > 8 else "")
            report.unproven.append(f"What {rules} leaves out: events {listed} were appended so.")
        describe_scope(self.scope, "no scope was declared", report)
        describe_signatures(report)


def _origin(source: View | Export, stated: str) -> str:
    """The actor of a sound genesis event, so that an edit to the head is not blamed on events."""
    for _, entry, _ in source.entries(1):
        with suppress(ValueError, LookupError, TypeError):
            registry = Registry(orjson.loads(entry)["who"])
            registry.apply(1, entry)
            return registry.origin
        break
    return stated
