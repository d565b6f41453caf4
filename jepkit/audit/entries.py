"""A worker's check of a batch of ledger entries, and of what is stored beside them."""

import pickle
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

from hjs import sealed
from hjs.sealed import sealed_items
from jep.canonical import Json, decode
from jep.errors import Fault
from jep.ledger import index
from jep.ledger.keyring import Pins
from jep.ledger.registry import Registry
from jepkit.audit.batch import EXTENSIONS, Examined
from jepkit.audit.index import fingerprint
from jepkit.audit.report import Finding
from jepkit.audit.supplied import digests_in


@dataclass(frozen=True)
class Job:
    registry: Registry
    pins: Pins
    any_actor: bool
    index_salt: bytes | None = None
    """None if there is no index to compare."""
    clear_evidence: tuple[str, ...] | None = None
    """The classifications that an export says it holds in clear; None if none is compared."""

    def __reduce__(self) -> tuple[object, ...]:
        """It goes with every batch and may hold thousands of keys, so it is packed only once."""
        return _unpack, (self._packed,)

    @cached_property
    def _packed(self) -> bytes:
        return pickle.dumps(vars(self))


@lru_cache(maxsize=1)
def _unpack(packed: bytes) -> Job:
    return Job(**pickle.loads(packed))


class Batch(NamedTuple):
    """`seals` is None where no sealed evidence is stored."""

    job: Job
    entries: list[tuple[int, bytes]]
    seals: dict[tuple[int, int], str] | None


@dataclass
class ExaminedEntries(Examined):
    claimed_times: list[tuple[int, int]] = field(default_factory=list)
    ids: list[str] = field(default_factory=list)
    fingerprints: dict[int, int] = field(default_factory=dict)
    pinned: int = 0
    unpinned: int = 0


def examine(batch: Batch) -> ExaminedEntries:
    job = batch.job
    registry, pins, index_salt = job.registry, job.pins, job.index_salt
    examined, blocks = ExaminedEntries(), dict[int, index.Postings]()
    seals = None if batch.seals is None else dict(batch.seals)
    for position, entry in batch.entries:
        try:
            fields = decode(entry)
        except Fault as fault:
            examined.unreadable(position, fault)
            continue
        result = registry.validate(position, fields, EXTENSIONS, pins, job.any_actor)
        examined.take(position, result)
        if not (event := result.event):
            continue
        if event.json != entry:
            message = "the entry is not the canonical form of its event"
            examined.findings.append(Finding(position, "ERR_ENTRY_ALTERED", message, "ledger"))
        examined.claimed_times.append((position, fields["when"]))
        examined.ids.append(event.identity[1])
        if result.key and fields["who"] != registry.origin:
            if pins.of(fields["who"], result.key.kid):
                examined.pinned += 1
            else:
                examined.unpinned += 1
        if index_salt:
            postings = blocks.setdefault(index.block_of(position), {})
            index.post(postings, position, fields, event.hash[7:])
        ext = fields.get("ext", ())
        held_here = sealed.EXTENSION in ext and fields.get("aud") == registry.origin
        items = ext[sealed.EXTENSION]["items"] if held_here and result else []
        if seals is not None:
            items = items or (sealed_items(fields) if held_here else [])
            examined.findings += _compare_seals(position, items, seals, registry)
        if job.clear_evidence is not None:
            due = _due_in_clear(position, fields, items, job.clear_evidence, registry)
            examined.digests += (
                (position, each, each in due) for each in sorted(digests_in(fields))
            )
    if seals:
        examined.findings += _unaccounted(seals, {position for position, _ in batch.entries})
    for block, postings in blocks.items():
        marks = (fingerprint(index_salt or b"", *posting) for posting in postings.items())
        examined.fingerprints[block] = sum(marks)
    return examined


def _compare_seals(
    position: int, items: list[Json], seals: dict[tuple[int, int], str], registry: Registry
) -> Iterable[Finding]:
    for slot, item in enumerate(items):
        stored, erased = seals.pop((position, slot), None), registry.is_erased(position, slot)
        if stored == (None if erased else item["seal"]):
            continue
        if erased:
            code, state = "ERR_EVIDENCE_UNACCOUNTED", "is stored although it was erased"
        elif stored is None:
            code, state = "ERR_EVIDENCE_MISSING", "is missing, and no event records its erasure"
        else:
            code, state = "ERR_DIGEST_MISMATCH", "is not what the event sealed"
        yield Finding(position, code, f"the evidence {item['name']!r:.80} {state}", "evidence")


def _unaccounted(places: Iterable[tuple[int, int]], entries: set[int]) -> Iterable[Finding]:
    for position, slot in places:
        message = (
            f"evidence is stored for slot {slot} of position {position}, and no event seals it"
        )
        at = position if position in entries else None
        yield Finding(at, "ERR_EVIDENCE_UNACCOUNTED", message, "evidence")


def _due_in_clear(
    position: int, event: Json, items: list[Json], held: tuple[str, ...], registry: Registry
) -> set[str]:
    if not items or event["ext"][sealed.EXTENSION]["classification"] not in held:
        return set()
    return {
        item["digest"]
        for slot, item in enumerate(items)
        if item.get("content", True) and not registry.is_erased(position, slot)
    }
