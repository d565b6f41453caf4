"""Verifying files of events as one trace."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from jac.graph import Graph
from jep.canonical import decode
from jep.errors import Fault
from jep.files import StrPath
from jep.keys import Keys, PublicKey
from jep.profile import Profile
from jep.validation import validate_decoded
from jepkit.audit.batch import BATCH_BYTES, BATCH_EVENTS, EXTENSIONS, Examined, describe_signatures
from jepkit.audit.links import check_links
from jepkit.audit.options import Options
from jepkit.audit.oversight import Oversight
from jepkit.audit.pool import ordered_map
from jepkit.audit.report import Finding, Report
from jepkit.audit.supplied import Supplied, digests_in
from jepkit.traces import check_wrapper, records, unwrap

Accepted = tuple[int, str, bytes, PublicKey]
"""A valid event's position, id, canonical bytes and key."""


class _Job(NamedTuple):
    keys: Keys
    profile: Profile
    want_digests: bool
    want_events: bool


class _Batch(NamedTuple):
    job: _Job
    file: int
    previous: int | None
    records: list[tuple[int, bytes | Fault]]


@dataclass
class _Examined(Examined):
    unconfirmed: set[str] = field(default_factory=set)
    self_certified: int = 0
    accepted: list[Accepted] = field(default_factory=list)


def verify_trace(paths: Sequence[StrPath], options: Options) -> Report:
    with Graph() as graph:
        report = examine_trace(paths, options, graph)
        check_links(graph, report, lambda found: options.rules.partial and found.severity == "gap")
    ordered = report.details["links"]["order_links"]
    report.unproven += [
        "That the trace is complete: without a signed head, a cut-off end or a removed event that "
        "nothing refers to leaves no mark.",
        "The order of lines" + (", beyond what order links tie together." if ordered else "."),
        "When anything happened: times are the signers' own claims.",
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
    profile = replace(options.rules.profile, did_key=options.did_key or not options.keys)
    job = _Job(options.keys, profile, supplied is not None, keep is not None)
    oversight = Oversight(options, report)
    for examined in ordered_map(_examine, _batches(paths, options, job, report), options):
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
    report.details["profile"] = profile.name
    report.details["rules"] = options.rules.to_dict()
    report.proven.append(
        f"Each event is JEP Core {profile.core}, unchanged since its key signed it."
    )
    if self_certified:
        report.unproven.append(f"Who holds the did:key behind {self_certified:,} of the events.")
    if unconfirmed:
        names = ", ".join(f"{name:.40}" for name in sorted(unconfirmed)[:10])
        report.unproven.append(f"What the unsigned wrappers say in: {names}.")
    if supplied:
        supplied.conclude(report)
    return report


def _batches(
    paths: Sequence[StrPath], options: Options, job: _Job, report: Report
) -> Iterator[_Batch]:
    last = 0
    for number, path in enumerate(paths):
        report.files.append((before := last, str(path)))
        batch, size = _Batch(job, 0 if job.want_events else number, last or None, []), 0
        for line, record in records(path, options.rules.canonical):
            if not line and isinstance(record, Fault):
                report.fault(Fault(record.code, f"{path}: {record}"), "wrapper")
                continue
            batch.records.append((last := before + line, record))
            size += len(record) if isinstance(record, bytes) else 0
            if len(batch.records) >= BATCH_EVENTS or size >= BATCH_BYTES:
                yield batch
                batch, size = batch._replace(previous=last, records=[]), 0
        yield batch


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
