"""What is wrong with one event, by the rules that `verify` applies to it."""

from abc import ABC, abstractmethod
from typing import Protocol

from jep.canonical import decode
from jep.database import DamagedError
from jep.errors import Fault
from jep.ledger import index, statements
from jep.ledger.keyring import Pins
from jep.ledger.registry import Registry
from jep.ledger.state import State
from jep.ledger.view import View
from jep.result import Result
from jep.validation import validate_decoded
from jepkit.audit.batch import EXTENSIONS
from jepkit.audit.options import Options
from jepkit.audit.trust import trusted_keys
from jepkit.review.inclusion import Inclusion
from jepkit.review.scratch import TraceFiles, last_position
from jepkit.traces import check_wrapper, unwrap


class Judge(Protocol):
    faults: list[Fault]
    """Those of the target as a whole."""
    doubts: list[Fault]
    """Those of `faults` that bear on every event."""

    def check(self, position: int, entry: bytes) -> list[Fault]: ...

    def suspects(self, position: int, entry: bytes) -> bool:
        """Whether the entry may have been edited, found out as cheaply as can be."""


class HeadJudge(ABC):
    """Inclusion under a signed head, the keys in force at a position, and trust in the ledger."""

    def __init__(self, options: Options) -> None:
        self._keys, self._any_actor = options.keys, options.rules.any_actor
        self.registry: Registry | None = None
        self.faults: list[Fault] = []
        self.doubts: list[Fault] = []

    def check(self, position: int, entry: bytes) -> list[Fault]:
        if not entry:
            return [Fault("ERR_ENTRY_MISSING", "the entry is missing")]
        if self.suspects(position, entry):
            cause = "the signed head does not cover it: it, or a hash that proves it, was changed"
            return [Fault("ERR_ENTRY_ALTERED", cause)]
        try:
            fields = decode(entry)
        except Fault as fault:
            return [fault]
        if not (registry := self.registry):
            return []
        result = registry.validate(position, fields, EXTENSIONS, self._pins, self._any_actor)
        if result.event and result.event.json != entry:
            return [Fault("ERR_ENTRY_ALTERED", "the entry is not the canonical form of its event")]
        return _faults(result)

    @abstractmethod
    def suspects(self, position: int, entry: bytes) -> bool: ...

    def _judge_by(self, registry: Registry) -> None:
        """Take the registry of a head that holds. Raises `Fault` if the ledger is not trusted."""
        self.registry, self._pins = registry, Pins(self._keys, registry.origin)
        registry.trusted_by(trusted_keys(registry.origin, self._keys)[0])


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
                cause = f"its head does not cover entry {position}, which states keys or rules"
                raise DamagedError(f"{view.store.name} is damaged: {cause}")
        self.state = state
        return state


class TraceJudge:
    """The signature under the auditor's keys, and the wrapper against its event."""

    def __init__(self, files: TraceFiles, options: Options) -> None:
        self._files, self._keys = files, options.keys
        self._profile = options.trace_profile
        self.faults = files.faults
        self.doubts: list[Fault] = []

    def check(self, position: int, entry: bytes) -> list[Fault]:
        try:
            fields, wrapper = unwrap(decode(self._files.original(position) or entry))
        except Fault as fault:
            return [fault]
        result = validate_decoded(fields, self._keys, self._profile, EXTENSIONS)
        if result.event and wrapper is not None:
            return _faults(result) + check_wrapper(wrapper, result.event)[0]
        return _faults(result)

    def suspects(self, position: int, entry: bytes) -> bool:
        return any(not fault.indeterminate for fault in self.check(position, entry))


def _faults(result: Result) -> list[Fault]:
    return [Fault(error.code, error.message, error.indeterminate) for error in result.errors]
