"""How a range of events is to be read: the options that `verify` takes and `append` records."""

from dataclasses import asdict, dataclass
from functools import cached_property

from jep.canonical import Json, decode
from jep.event import Event, without_signature
from jep.legacy import sorted_json
from jep.profile import Binding, Canonical, Core, Profile


@dataclass(frozen=True)
class Rules:
    core: Core = "0.7"
    canonical: Canonical = "rfc8785"
    any_actor: bool = False
    """A key may sign for others than its owner, as a service's does."""
    partial: bool = False
    """Parents may be missing."""

    def __post_init__(self) -> None:
        _ = self.profile  # refuses what no profile allows

    @cached_property
    def profile(self) -> Profile:
        binding: Binding = "any-actor" if self.any_actor else "if-stated"
        return Profile(binding=binding, core=self.core, canonical=self.canonical)

    def event(self, data: bytes) -> Event:
        """Bytes that are canonical under these rules as an event, without validating them."""
        if self.canonical == "rfc8785":
            return Event(data)
        fields = decode(data)
        return Event(data, fields, sorted_json(without_signature(fields)))

    def to_dict(self) -> Json:
        return asdict(self)

    def __str__(self) -> str:
        options = {
            f"--core {self.core}": self.core != "0.7",
            f"--canonical {self.canonical}": self.canonical != "rfc8785",
            "--any-actor": self.any_actor,
            "--partial": self.partial,
        }
        return " ".join(option for option, chosen in options.items() if chosen)


STRICT = Rules()
