"""What a verifier asks beyond plain Core. Nothing here is on unless chosen (Profiles §4.2)."""

from dataclasses import dataclass
from typing import Literal, get_args

from jep.canonical import Json
from jep.errors import Fault, JepError
from jep.keys import PublicKey

Core = Literal["0.7", "0.6"]
Canonical = Literal["rfc8785", "sorted-json"]
Binding = Literal["none", "any-actor", "if-stated", "required"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Profile:
    """The rules that `validate` applies.

    binding:   "required": the key must belong to `who`. "if-stated": unless it names no owner.
               "any-actor": a key may sign for anyone. All three enforce the key's lifetime and
               revocation, which "none" ignores.
    did_key:   an actor that is a `did:key` needs no other key.
    audience:  `aud` must equal this.
    max_age:   `when` may lie this many seconds back, and `max_skew` seconds ahead.
    core, canonical: the decoder. Old events are read only when these name it.
    """

    binding: Binding = "none"
    did_key: bool = False
    audience: str | None = None
    max_age: int | None = None
    max_skew: int = 60
    core: Core = "0.7"
    canonical: Canonical = "rfc8785"

    def __post_init__(self) -> None:
        for name, choices in (("binding", Binding), ("core", Core), ("canonical", Canonical)):
            if getattr(self, name) not in get_args(choices):
                raise JepError(f"{name} must be one of {', '.join(get_args(choices))}")
        if self.canonical == "sorted-json" and self.core != "0.6":
            raise JepError("only Core 0.6 events use sorted-json; add --core 0.6")

    @property
    def name(self) -> str:
        chosen = {
            f"binding-{self.binding}": self.binding != "none",
            "did-key": self.did_key,
            "audience": self.audience is not None,
            "freshness": self.max_age is not None,
            "sorted-json": self.canonical == "sorted-json",
        }
        parts = (f"+x-jepkit.{name}.v1" for name, on in chosen.items() if on)
        return f"jep-core-{self.core}" + "".join(parts)

    def check_binding(self, event: Json, key: PublicKey) -> bool:
        """Whether the key was shown to belong to `who`. Raises `Fault`."""
        who, when = event["who"], event["when"]
        owned = None if self.binding == "any-actor" else key.belongs_to(who)
        if owned is False:
            raise Fault(
                "ERR_KEY_NOT_BOUND_TO_ACTOR", f"the key {key.kid!r} does not belong to {who!r:.200}"
            )
        if key.revoked or (key.revoked_at is not None and when >= key.revoked_at):
            raise Fault("ERR_KEY_REVOKED", f"the key {key.kid!r} is revoked")
        if not key.is_alive(when):
            raise Fault(
                "ERR_KEY_NOT_VALID_AT_EVENT_TIME", f"the key {key.kid!r} is not valid at {when}"
            )
        if key.revoked_at is not None:  # Profiles §6.3: whoever stole the key can also backdate
            raise Fault(
                "ERR_KEY_REVOKED",
                f"the key {key.kid!r} was revoked, and only the event's own word dates it earlier",
                True,
            )
        if owned is None and self.binding == "required":
            raise Fault("ERR_ACTOR_UNRESOLVED", f"the key {key.kid!r} names no owner", True)
        return owned is True

    def check_audience(self, event: Json) -> None:
        if event.get("aud") != self.audience:
            raise Fault(
                "ERR_DOMAIN_REQUIREMENT_UNSATISFIED",
                f"aud is {event.get('aud')!r:.200}, not {self.audience!r}",
            )

    def check_freshness(self, event: Json, now: float) -> None:
        age = int(now) - event["when"]
        if self.max_age is not None and age > self.max_age:
            raise Fault("ERR_EVENT_EXPIRED", f"the event is {age} s old, over {self.max_age} s")
        if -age > self.max_skew:
            raise Fault("ERR_TIMESTAMP_OUT_OF_WINDOW", f"the event is dated {-age} s ahead")


CORE = Profile()
