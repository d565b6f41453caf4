"""Following a secret from one value of a call to the next, and to the calls inside and around."""

from hjs.capture import MAX_SIZE, WITHHELD, Capture, Captured
from hjs.capture_objects import attributes
from jepkit.recorder.scribe import Scribe

MAX_REMEMBERED = 512  # spellings of secrets that a call carries from one value to the next
MAX_HANDED_UP = 64  # of those that its inner calls met


class Secrecy:
    """A base of `Span`, not a member, so that a call without secrets pays nothing for it."""

    scribe: Scribe
    outer: "Secrecy | None"
    _secrets: frozenset[str] = frozenset()
    _handed_up: tuple[str, ...] = ()
    _learnt = 0  # how many of `_secrets` this call met itself, and did not inherit

    @property
    def secrets(self) -> frozenset[str]:
        return self._secrets.union(self._handed_up) if self._handed_up else self._secrets

    def capture(self, value: object, name: str = "", room: int = MAX_SIZE) -> Captured:
        """`value` without any secret that this call has met."""
        if self._learnt > MAX_REMEMBERED:
            return WITHHELD
        known = self.secrets
        capture = Capture(self.scribe.rules, known)
        captured = capture.take(value, name, room)
        if capture.met:
            met = sorted(capture.met, key=capture.met.__getitem__)  # arguments before their parts
            with self.scribe.journal.ordering:
                new = [secret for secret in met if secret not in self._secrets]
                self._secrets = self._secrets.union(new[:MAX_REMEMBERED])
                self._learnt += len(new)
                if outer := self.outer:  # which may return or raise what this call did
                    passed = [secret for secret in met if secret in known or _is_no_word(secret)]
                    recent = tuple(dict.fromkeys((*passed, *outer._handed_up)))
                    outer._handed_up = recent[:MAX_HANDED_UP]
        return captured

    def meet(self, holder: object) -> None:
        """Learn the text that an object holds under secret names, such as a client's `api_key`."""
        is_secret = self.scribe.rules.is_secret
        held = attributes(holder)
        self.capture({name: it for name, it in held if is_secret(name) and _is_text(it)})


def _is_text(value: object) -> bool:
    return type(value) in (str, bytes) or hasattr(type(value), "get_secret_value")


def _is_no_word(secret: str) -> bool:
    """Whether it is unlikely to stand in other text by chance."""
    return len(secret) >= (12 if secret.isalpha() else 6)
