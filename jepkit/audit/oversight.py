"""Checking that gated actions were approved."""

import pickle
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from functools import cached_property
from typing import TYPE_CHECKING

from jep.canonical import Json
from jep.errors import Fault
from jep.event import Event
from jep.keys import PublicKey
from jepkit.audit.options import Options
from jepkit.audit.report import Report
from jepkit.controls import scope
from jepkit.controls.approval import rule
from jepkit.controls.approval.rule import Action, Signed
from jepkit.text import counted

if TYPE_CHECKING:
    import sqlite3

Marked = tuple[int, bytes, PublicKey]
"""A valid event's position, canonical bytes and key."""

_TYPES = (rule.REQUEST, rule.ANSWER, scope.SCOPE)
_CHECK = "approvals"


def concerns(event: Json) -> bool:
    """Whether `Oversight` needs to see a valid event. Workers ask this of each."""
    what = event["what"]
    return type(what) is dict and (
        what.get("type") in _TYPES or ("gate" in what and rule.is_gated_start(event))
    )


class Oversight:
    """`origin` is the ledger's. A bare trace has none: it may be partial, and in any order."""

    def __init__(self, options: Options, report: Report, origin: str | None = None) -> None:
        self._options, self._report, self._origin = options, report, origin
        self._since = options.since.size if options.since else 0
        self.scope: scope.Declared | None = None
        """The last declaration among the events seen."""
        self._counts = Counter[str]()
        self._kept = _Kept()

    def see(self, marked: list[Marked]) -> None:
        for position, data, key in marked:
            fields = (event := Event(data)).fields
            if declared := scope.declared_in(position, fields, self._origin):
                self.scope = declared
            elif self._origin in (None, fields.get("aud")) or rule.is_a(rule.ANSWER, fields):
                self._kept.add(position, Signed(event, key))
            else:
                self._counts["of_other_ledgers"] += rule.is_gated_start(fields)

    def conclude(self) -> None:
        with closing(self._kept):
            for position, start in self._kept.starts():
                try:
                    outcome, faults = self._judge(position, Action.of(start))
                except Fault as fault:
                    outcome, faults = "approved", [fault]
                self._counts["faulted" if faults else outcome] += 1
                for each in faults:
                    cause = f"the gated action is not shown to be approved: {each}"
                    self._report.fault(
                        Fault(each.code, cause, each.indeterminate), _CHECK, position
                    )
        self._describe_approvals()

    def _judge(self, position: int, action: Action) -> tuple[str, list[Fault]]:
        before = position if self._origin else None
        request = self._kept.get(action.request, before)
        found = [self._kept.get(answer, before) for answer in action.approvals]
        answers = [answer for answer in found if answer]
        used = self._kept.use(action.request)
        if len(answers) < len(found) and not used:
            if not self._origin:
                return "not_checked", []  # they are its parents, and so reported as missing
            if self._since:  # a gate commits them with the start, so no head lies between
                cause = "it names an approval that is not among the new events; leave out --since"
                return "not_checked", [Fault(rule.MISSING, cause, indeterminate=True)]
        rejected = any(map(self._may_answer, self._kept.rejections(action.request, position)))
        verdict = rule.judge(
            action, request, answers, self._options.approvers, used=used, rejected=rejected
        )
        if verdict and len(answers) < len(found):
            return "approved", [Fault(rule.MISSING, "an approval that it names is not before it")]
        if verdict and not request:
            if self._since or not self._origin:
                return "not_checked", []
            return "approved", [Fault(rule.MISSING, "its request is not in the ledger before it")]
        return "approved", verdict.faults

    def _may_answer(self, answer: Signed) -> bool:
        try:
            return bool(rule.identify(answer, self._options.approvers))
        except Fault:
            return False

    def _describe_approvals(self) -> None:
        report, counts, pinned = self._report, +self._counts, self._options.approvers is not None
        names = ("approved", "faulted", "not_checked", "of_other_ledgers")
        report.details["approvals"] = {name: counts[name] for name in names}
        if not (counts or pinned):
            return
        report.protections["pinned_approvers"] = pinned
        if counts["not_checked"]:
            report.tally[_CHECK, "not_checked"] += 1
        elif counts["approved"]:
            report.ran(_CHECK)
        if counts["approved"]:
            whose = "keys in --approvers" if pinned else "keys other than the requester's"
            report.proven.append(
                f"{counted(counts['approved'], 'gated action')} had the approvals required: by "
                f"{whose}, for the digest of the arguments, unexpired by the action's own clock, "
                "and used once here."
            )
        if not pinned and (counts["approved"] or counts["not_checked"]):
            report.unproven.append(
                "Who the approvers are: approvals are vouched for by the operator, who could list "
                "a false approver. Pin the real ones with --approvers."
            )
        if counts["not_checked"]:
            where = "lie under the --since head" if self._origin else "are not in the trace"
            report.unproven.append(
                f"The approval of {counted(counts['not_checked'], 'gated action')} whose requests "
                f"or answers {where}: their terms, and an earlier use or rejection, go unseen."
            )
        if counts["of_other_ledgers"]:
            report.unproven.append(
                f"The approval of {counted(counts['of_other_ledgers'], 'gated action')} recorded "
                "for another ledger: verify that ledger."
            )
        report.unproven.append(
            "That every call which needed approval went through a gate, and ran as recorded."
        )


class _Kept:
    """Requests, answers and gated starts, in a temporary database that spills to disk."""

    @cached_property
    def _database(self) -> "sqlite3.Connection":
        import sqlite3

        database = sqlite3.connect("")
        database.executescript(
            "CREATE TABLE events (position INTEGER PRIMARY KEY, hash UNIQUE, role, signed);"
            "CREATE INDEX by_role ON events (role);"
            "CREATE TABLE uses (request PRIMARY KEY)"
        )
        return database

    def add(self, position: int, signed: Signed) -> None:
        """A repeated event is kept once. A rejection's role is the request that it rejects."""
        fields = signed.event.fields
        role = "start" if rule.is_gated_start(fields) else None
        if (
            not role
            and rule.is_a(rule.ANSWER, fields)
            and fields["what"].get("result") == "rejected"
        ):
            role = rule.target_of(fields)
        row = position, signed.event.hash, role, pickle.dumps((signed.event.json, signed.key))
        self._database.execute("INSERT OR IGNORE INTO events VALUES (?, ?, ?, ?)", row)

    def starts(self) -> Iterator[tuple[int, Signed]]:
        if "_database" in vars(self):
            yield from self._select("role = 'start' ORDER BY position")

    def get(self, event_hash: str, before: int | None) -> Signed | None:
        found = self._select("hash = ?", event_hash)
        return next((each for at, each in found if before is None or at < before), None)

    def rejections(self, request: str, before: int) -> Iterator[Signed]:
        return (each for _, each in self._select("role = ? AND position < ?", request, before))

    def use(self, request: str) -> bool:
        """Note a use of `request`, and tell whether there was one before."""
        return not self._database.execute(
            "INSERT OR IGNORE INTO uses VALUES (?)", [request]
        ).rowcount

    def close(self) -> None:
        if "_database" in vars(self):
            self._database.close()

    def _select(self, condition: str, *values: object) -> Iterator[tuple[int, Signed]]:
        query = f"SELECT position, signed FROM events WHERE {condition}"
        for position, stored in self._database.execute(query, values):
            data, key = pickle.loads(stored)
            yield position, Signed(Event(data), key)
