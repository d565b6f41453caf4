"""Signed heads against the entries: the ledger's own, those stored in it, and the auditor's."""

from typing import NamedTuple

from jep.errors import Fault
from jep.ledger.checkpoint import Checkpoint
from jep.ledger.export import Export
from jep.ledger.registry import Registry
from jep.ledger.view import View
from jepkit.audit.options import Options
from jepkit.audit.report import Finding, Report
from jepkit.audit.tree import Tree

_CODES = {"ledger": "ERR_CHECKPOINT_INVALID", "kept_head": "ERR_HEAD_MISMATCH"}


class Claim(NamedTuple):
    """A head that the entries must match, the check that it serves, and its token if stamped."""

    head: Checkpoint
    label: str
    check: str
    name: str = ""
    token: bytes | None = None

    def finding(self, position: int | None, message: str) -> Finding:
        code = _CODES.get(self.check, "ERR_KEPT_HEAD_MISMATCH")
        return Finding(position, code, message, self.check)


class Heads:
    def __init__(self, source: View | Export, options: Options, report: Report) -> None:
        self._options, self._report = options, report
        given = [*options.expect, *filter(None, [options.since])]
        self.claims = [Claim(head, "the head you kept", "kept_head") for head in given]
        self.own = self._parse(source.note, "the signed head", "ledger")
        if self.own:
            self.claims.append(Claim(self.own, "the signed head", "ledger"))
            if isinstance(source, View) and len(self.own.signatures) > 1:
                self._void(self.claims[-1], "it has a signature that no writer put there")
        for name, note, token in source.kept_heads():
            kind, check = (
                ("witnessed head", "witnesses") if token is None else ("anchor", "anchors")
            )
            if head := self._parse(note, f"{kind} {name}", check):
                self.claims.append(Claim(head, f"{kind} {name}", check, name, token))
                if token is None and len(head.signatures) < 2:
                    self._void(self.claims[-1], "it has neither a timestamp nor a cosignature")
        self.claims.sort(key=lambda claim: claim.head.size)
        self.held: list[Claim] = []
        """The claims that are signed by the ledger and match its entries, smallest first."""

    def held_for(self, check: str) -> list[Claim]:
        return [claim for claim in self.held if claim.check == check]

    def compare(self, registry: Registry, tree: Tree) -> None:
        signed = [claim for claim in self.claims if self._is_signed(claim, registry, tree)]
        self.held = [each for each in signed if tree.roots.get(each.head.size) == each.head.root]
        # Whoever can sign heads can also make a stored one agree with a rewrite, so those narrow
        # a range only where the rewriter was unable to, and never for the auditor's own.
        keyless = not self.held_for("ledger")
        sure = agreed = 0
        for claim in signed:
            head, is_auditors = claim.head, claim.check == "kept_head"
            if head.root in (tree.roots.get(head.size), tree.stored_roots.get(head.size)):
                sure, agreed = head.size if is_auditors else sure, head.size
            else:
                self._locate(claim, tree, agreed if keyless and not is_auditors else sure)
            if tree.stored_roots.get(head.size) == head.root != tree.roots[head.size]:
                self._report.add([claim.finding(None, f"the entries do not match {claim.label}")])
        confirmed = self.held[-1].head.size if self.held else 0
        tree.conclude(any(claim.check == "ledger" for claim in signed), confirmed)
        self._judge_growth(tree.last)

    def _parse(self, note: bytes, label: str, check: str) -> Checkpoint | None:
        try:
            return Checkpoint.parse(note)
        except Fault as fault:
            cause = fault if note.strip() else "missing"
            self._report.fault(Fault(fault.code, f"{label} is {cause}"), check)
            return None

    def _void(self, claim: Claim, cause: object) -> None:
        self._report.add([claim.finding(None, f"{claim.label} is void: {cause}")])

    def _is_signed(self, claim: Claim, registry: Registry, tree: Tree) -> bool:
        head = claim.head
        ours = claim.check == "kept_head" and head.origin == registry.origin and head.size > 0
        if ours and tree.roots.get(head.size) != head.root:
            return True  # the keys of a history that differs are no judge of the auditor's head
        try:
            registry.check_head(head)
        except Fault as fault:
            self._void(claim, fault)
            return False
        return True

    def _locate(self, claim: Claim, tree: Tree, agreed: int) -> None:
        size, label = claim.head.size, claim.label
        if size > tree.last and claim.check != "ledger":
            message = f"{label} covers {size:,} entries, but the ledger ends at {tree.last:,}"
            finding = claim.finding(tree.last + 1, f"{message}: it was cut short or rolled back")
        elif tree.first_gap and tree.first_gap <= size:
            finding = claim.finding(None, f"the entries do not match {label}")
        else:
            cause = "lacks some of these entries" if size > tree.last else "differs in this range"
            finding = claim.finding(None, f"compared with {label}, the ledger {cause}")
            finding = finding._replace(span=(min(agreed + 1, size), size))
        self._report.add([finding])

    def _judge_growth(self, size: int) -> None:
        report, options = self._report, self._options
        report.protections["kept_head"] = bool(options.expect or options.since)
        report.protections["exact"] = options.exact
        if not report.protections["kept_head"]:
            report.unproven.append(
                "That this is the only and the latest history. Whoever holds the ledger's key "
                "could rewrite it, and anyone could show an older copy: keep `jepkit head` and "
                "give it to --expect next time."
            )
        if not (kept := self.held_for("kept_head")):
            return
        report.ran("kept_head")
        covered = kept[-1].head.size
        report.proven.append(f"Events 1 to {covered} are exactly those under the head you kept.")
        if size > covered and options.exact:
            message = f"the ledger grew from {covered:,} to {size:,} after the head you kept"
            report.add([Finding(covered + 1, "ERR_LEDGER_GREW", message, "kept_head")])
        elif size > covered:
            report.unproven.append(
                f"That events {covered + 1} to {size}, added since, come from an honest holder "
                "of the keys."
            )
