"""What is wrong with one event, by the rules that `verify` applies to it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Protocol

from jep.canonical import decode
from jep.database import DamagedError
from jep.errors import Fault
from jep.keys import Keys
from jep.ledger import index, statements
from jep.ledger.keyring import Pins
from jep.ledger.registry import Registry
from jep.ledger.state import State
from jep.ledger.view import View
from jep.profile import Profile
from jep.result import Result
from jep.validation import validate_decoded
from jepkit.audit.batch import EXTENSIONS
from jepkit.audit.entries import Job
from jepkit.audit.options import Options
from jepkit.audit.trust import trusted_keys
from jepkit.review.examiner import Examiner, Row
from jepkit.review.inclusion import Inclusion
from jepkit.review.scratch import TraceFiles, last_position
from jepkit.traces import check_wrapper, unwrap


class Judge(Protocol):
    faults: list[Fault]
    """Those of the target as a whole."""
    doubts: list[Fault]
    """Those of `faults` that bear on every event."""

    def check(self, position: int, entry: bytes) -> list[Fault]: ...

    def ahead(self, rows: Iterable[Row]) -> Iterator[Row]:
        """The same rows, for which `check` is then cheap."""

    def suspects(self, position: int, entry: bytes) -> bool:
        """Whether the entry may have been edited, found out as cheaply as can be."""


class HeadJudge(ABC):
    """Inclusion under a signed head, the keys in force at a position, and trust in the ledger."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._examiner = Examiner(partial(_entry_faults, None), options)
        self.registry: Registry | None = None
        self.faults: list[Fault] = []
        self.doubts: list[Fault] = []

    def check(self, position: int, entry: bytes) -> list[Fault]:
        if not entry:
            return [Fault("ERR_ENTRY_MISSING", "the entry is missing")]
        if self.suspects(position, entry):
            cause = "the signed head does not cover it: it, or a hash that proves it, was changed"
            return [Fault("ERR_ENTRY_ALTERED", cause)]
        return self._examiner(position, entry)

    def ahead(self, rows: Iterable[Row]) -> Iterator[Row]:
        return self._examiner.ahead(rows, lambda _, entry: entry)

    @abstractmethod
    def suspects(self, position: int, entry: bytes) -> bool: ...

    def _judge_by(self, registry: Registry) -> None:
        """Take the registry of a head that holds. Raises `Fault` if the ledger is not trusted."""
        options = self._options
        job = Job(registry, Pins(options.keys, registry.origin), options.rules.any_actor)
        self.registry, self._examiner = registry, Examiner(partial(_entry_faults, job), options)
        registry.trusted_by(trusted_keys(registry.origin, options.keys)[0])


class LedgerJudge(HeadJudge):
    """For a whole ledger or export. Without a sound head, every event is invalid."""

    def __init__(self, view: View, options: Options) -> None:
        super().__init__(options)
        self.state: State | None = None
        last = last_position(view.store)
        try:
            self._judge_by(self._read_state(view).registry)
        except DamagedError as error:
            self.doubts.append(Fault("ERR_LEDGER_DAMAGED", str(error)))
            view.size = last
        except Fault as fault:
            self.doubts.append(fault)
        self.faults += self.doubts
        if last > view.size:
            cause = f"the entries after {view.size} are not under the signed head, and are left out"
            self.faults.append(Fault("ERR_ENTRY_UNSEALED", cause))

    def suspects(self, position: int, entry: bytes) -> bool:
        return self.state is not None and not self._inclusion.covers(position, entry)

    def _read_state(self, view: View) -> State:
        state = State.read(view)
        self._inclusion = Inclusion(state.edge, view.nodes)
        # The keys are believed only if the head covers the events that name them.
        terms = index.label("topic", statements.REGISTRY), index.actor(state.registry.origin)
        for position, entry in view.find(*terms):
            if state.registry.is_own(entry) and not self._inclusion.covers(position, entry):
                cause = (
                    f"entry {position} states keys or rules, and cannot be proven under the head: "
                    "it was changed, or another entry's hashes were changed or removed"
                )
                raise DamagedError(f"{view.store.name} is damaged: {cause}")
        self.state = state
        return state


class TraceJudge:
    """The signature under the auditor's keys, and the wrapper against its event."""

    def __init__(self, files: TraceFiles, options: Options) -> None:
        self._files = files
        examine = partial(_record_faults, options.keys, options.trace_profile)
        self._examiner = Examiner(examine, options)
        self.faults = files.faults
        self.doubts: list[Fault] = []

    def check(self, position: int, entry: bytes) -> list[Fault]:
        try:
            return self._examiner(position, self._files.original(position) or entry)
        except Fault as fault:
            return [fault]

    def ahead(self, rows: Iterable[Row]) -> Iterator[Row]:
        return self._examiner.ahead(rows, self._record_of)

    def suspects(self, position: int, entry: bytes) -> bool:
        return any(not fault.indeterminate for fault in self.check(position, entry))

    def _record_of(self, position: int, entry: bytes) -> bytes:
        try:
            return self._files.original(position) or entry
        except Fault:
            return entry


def _entry_faults(job: Job | None, position: int, entry: bytes) -> list[Fault]:
    """Without a job, no key is known, and only the JSON can be judged."""
    try:
        fields = decode(entry)
    except Fault as fault:
        return [fault]
    if not job:
        return []
    result = job.registry.validate(position, fields, EXTENSIONS, job.pins, job.any_actor)
    if result.event and result.event.json != entry:
        return [Fault("ERR_ENTRY_ALTERED", "the entry is not the canonical form of its event")]
    return _faults(result)


def _record_faults(keys: Keys, profile: Profile, _: int, record: bytes) -> list[Fault]:
    try:
        fields, wrapper = unwrap(decode(record))
    except Fault as fault:
        return [fault]
    result = validate_decoded(fields, keys, profile, EXTENSIONS)
    if result.event and wrapper is not None:
        return _faults(result) + check_wrapper(wrapper, result.event)[0]
    return _faults(result)


def _faults(result: Result) -> list[Fault]:
    return [Fault(error.code, error.message, error.indeterminate) for error in result.errors]
