"""Verifying files of events as one trace."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from jac.graph import Graph
from jep.canonical import Json, decode
from jep.errors import Fault
from jep.files import StrPath
from jep.keys import Keys, PublicKey
from jep.profile import Profile
from jep.result import Diagnostic
from jep.validation import validate_decoded
from jepkit.audit.batch import EXTENSIONS, Examined, batched, describe_signatures
from jepkit.audit.links import check_links
from jepkit.audit.options import Options
from jepkit.audit.oversight import Oversight
from jepkit.audit.pool import ordered_map
from jepkit.audit.report import Finding, Report
from jepkit.audit.scope import describe_scope
from jepkit.audit.supplied import Supplied, digests_in
from jepkit.text import counted
from jepkit.traces import Record, TraceFile, check_wrapper, unwrap

Accepted = tuple[int, str, bytes, PublicKey]
"""A valid event's position, id, canonical bytes and key."""

_NAMES_SHOWN = 10


class _Job(NamedTuple):
    keys: Keys
    profile: Profile
    want_digests: bool
    want_events: bool


class _Batch(NamedTuple):
    job: _Job
    file: int
    previous: int | None
    records: list[Record]


@dataclass
class _Examined(Examined):
    unconfirmed: set[str] = field(default_factory=set)
    self_certified: int = 0
    accepted: list[Accepted] = field(default_factory=list)


def verify_trace(paths: Sequence[StrPath], options: Options) -> Report:
    with Graph() as graph:
        report = examine_trace(paths, options, graph)
        check_links(graph, report, lambda found: options.rules.partial and found.severity == "gap")
    ordered = report.details["links"]["order_links"] and report.authentic
    report.unproven += [
        "That the trace is complete: without a signed head, a cut-off end or a removed event that "
        "nothing refers to leaves no mark.",
        "The order of lines" + (", beyond what order links tie together." if ordered else "."),
        "When anything happened: times are the signers' own claims.",
        "That no key was revoked, beyond what --keys says: only a ledger applies `jepkit revoke`.",
    ]
    describe_signatures(report)
    return report.conclude()


def examine_trace(
    paths: Sequence[StrPath],
    options: Options,
    graph: Graph,
    keep: Callable[[list[Accepted]], None] | None = None,
) -> Report:
    """Check each event alone, and enter it in `graph`.

    `keep` is handed the valid events to store. The files then count as one, as they will be.
    """
    report, unconfirmed, self_certified = Report("trace"), set[str](), 0
    supplied = Supplied(options.evidence) if options.evidence else None
    profile = options.trace_profile
    job = _Job(options.keys, profile, supplied is not None, keep is not None)
    oversight = Oversight(options, report)
    files = [TraceFile(path, options.rules.canonical) for path in paths]
    for examined in ordered_map(_examine, _batches(files, job, report), options):
        examined.merge_into(report, graph)
        oversight.see(examined.marked)
        unconfirmed |= examined.unconfirmed
        self_certified += examined.self_certified
        if supplied:
            supplied.compare(examined.digests)
        if keep:
            keep(examined.accepted)
        if options.progress:
            options.progress(report.events, None)
    oversight.conclude()
    describe_scope(oversight.scope, "no scope was declared", report)
    report.details["profile"] = profile.name
    report.details["rules"] = options.rules.to_dict()
    report.proven.insert(
        0, f"Each event is JEP Core {profile.core}, unchanged since its key signed it."
    )
    if bound := report.tally["actor_binding", "pass"]:
        which = "each event" if bound == report.events else counted(bound, "event")
        report.proven.insert(1, f"The key that signed {which} belongs to the actor that it names.")
    if self_certified:
        report.unproven.append(
            f"Who is behind {counted(self_certified, 'event')} signed by a did:key that --keys "
            "does not list: anyone can make such an actor."
        )
    _describe_wrappers(files, unconfirmed, report)
    if supplied:
        supplied.conclude(report)
    return report


def _describe_wrappers(files: list[TraceFile], unconfirmed: set[str], report: Report) -> None:
    if unconfirmed:
        names = ", ".join(f"{name:.40}" for name in sorted(unconfirmed)[:_NAMES_SHOWN])
        more = " and more" * (len(unconfirmed) > _NAMES_SHOWN)
        report.unproven.append(f"What the unsigned wrappers say in: {names}{more}.")
    if any(file.unhashed_fragments for file in files):
        report.unproven.append("That a fragment is undamaged: it has no fragment_hash to check.")
    elif any(file.fragments for file in files):
        report.unproven.append("That a fragment is as it was made: anyone can recompute its hash.")


def _batches(files: list[TraceFile], job: _Job, report: Report) -> Iterator[_Batch]:
    last = 0
    for number, file in enumerate(files):
        report.files.append((last, file.name))
        previous = None
        for records in batched(_positioned(file, last, report)):
            yield _Batch(job, 0 if job.want_events else number, previous, records)
            previous = last = records[-1][0]


def _positioned(file: TraceFile, before: int, report: Report) -> Iterator[Record]:
    for line, record in file:
        if line:
            yield before + line, record
        elif isinstance(record, Fault):
            report.fault(Fault(record.code, f"{file.name}: {record}"), "wrapper")
    if file.unit == "item":
        report.itemized.add(file.name)


def _examine(batch: _Batch) -> _Examined:
    examined, previous = _Examined(), batch.previous
    keys, profile, want_digests, want_events = batch.job
    for position, record in batch.records:
        try:
            if isinstance(record, Fault):
                raise record
            fields, wrapper = unwrap(decode(record))
        except Fault as fault:
            examined.unreadable(position, fault)
        else:
            result = validate_decoded(fields, keys, profile, EXTENSIONS)
            if result.errors:
                result.errors = [_with_advice(error, fields, batch.job) for error in result.errors]
            examined.take(position, result, batch.file, previous)
            event, key = result.event, result.key
            if event and wrapper is not None:
                faults, unconfirmed = check_wrapper(wrapper, event)
                examined.findings += (Finding.of(position, fault, "wrapper") for fault in faults)
                examined.unconfirmed |= unconfirmed
            if event and want_digests:
                examined.digests += ((position, each, False) for each in sorted(digests_in(fields)))
            if event and key:
                examined.self_certified += profile.did_key and key.kid not in keys
                if want_events:
                    examined.accepted.append((position, event.identity[1], event.json, key))
        previous = position
    return examined


def _with_advice(error: Diagnostic, fields: Json, job: _Job) -> Diagnostic:
    if error.code == "ERR_KEY_NOT_BOUND_TO_ACTOR":
        advice = "if it is a service that may sign for others, add --any-actor"
    elif error.code != "ERR_KEY_UNRESOLVED":
        return error
    elif fields["who"].startswith("did:key:") and not job.profile.did_key:
        advice = "give it with --keys, or accept any did:key with --did-key"
    else:
        advice = "give it with --keys"
    return error._replace(message=f"{error.message}; {advice}")
