"""Any Python value as redacted JSON, with the ways in which that differs from the original."""

import math
import re
from base64 import b64encode
from collections.abc import Iterable
from typing import Any, NamedTuple

import orjson

from hjs.capture_objects import Secret, attributes, simplify
from hjs.redaction import REDACTED, Redaction, mask
from hjs.redaction_known import Known, spellings
from hjs.redaction_names import is_phrase
from jep.canonical import MAX_SAFE_INTEGER

MAX_SIZE = 1 << 20  # characters in one value, where every member counts for at least _MEMBER_SIZE
MAX_DEPTH = 64
MAX_SECRETS = 1 << 17  # in one value, with the containers that hold them
TRUNCATED = "[TRUNCATED]"

_MEMBER_SIZE = 8
_LOOK_AHEAD = 1 << 14  # so that a secret lying across the cut is still recognised
_NAME = re.compile(r"[a-z_.]+|[A-Z_]+")
_NAMING_MEMBERS = ("name", "Name", "key", "Key", "ParameterKey", "field", "header", "selector")
_NAMED_MEMBERS = ("value", "Value", "ParameterValue")
_JWK_SECRETS = ("d", "p", "q", "dp", "dq", "qi", "k")  # RFC 7518 §6


class Captured(NamedTuple):
    value: Any  # plain JSON, sharing nothing mutable with the original
    caveats: tuple[str, ...]  # of hjs.sealed.CAVEATS
    size: int

    @property
    def json(self) -> bytes:
        return orjson.dumps(self.value)


WITHHELD = Captured(REDACTED, ("redacted",), len(REDACTED))


class Capture:
    """Captures the values of one call, and redacts in each the secrets that it met in any.

    Never raises for a value, and never advances an iterator. Use it on one thread at a time.
    """

    __slots__ = ("_caveats", "_hidden", "_known", "_path", "_room", "_rules", "met")

    def __init__(self, rules: Redaction, secrets: Iterable[str] = ()) -> None:
        self._rules = rules
        self._known = Known(given) if secrets and (given := frozenset(secrets)) else None
        self.met: dict[str, int] = {}  # the secrets in the value taken last, and how deep each lay

    def take(self, value: object, name: str = "", room: int = MAX_SIZE) -> Captured:
        """`value` as it is now. All of it is redacted if `name` is a secret name."""
        if name and self._rules.is_secret(name):
            value = Secret(value)
        plain = self._walk(value, room)
        if self.met:
            known = self._known.secrets if self._known else frozenset()
            if not known.issuperset(self.met):  # they may also stand where nothing names them
                self._known = Known(known.union(self.met))
                plain = self._walk(value, room)
        if self._hidden and len(self._hidden) > MAX_SECRETS:
            return WITHHELD
        caveats = tuple(sorted(self._caveats)) if self._caveats else ()
        return Captured(plain, caveats, room - self._room)

    def _walk(self, value: object, room: int) -> Any:
        self._room = room
        self._caveats: set[str] = set()
        self._path: list[int] = []
        self._hidden: dict[int, object] = {}  # by `id`, which holding them keeps from being reused
        self.met = {}
        return self._value(value)

    def _value(self, value: Any) -> Any:
        self._room -= _MEMBER_SIZE
        kind = type(value)
        if kind is str:
            return self._text(value)
        if value is None or kind is bool:
            return value
        if kind is int or kind is float:
            return self._number(value)
        if id(value) in self._path:
            return self._caveat("inexact", "[CYCLE]")
        if len(self._path) >= MAX_DEPTH:
            return self._caveat("truncated", TRUNCATED)
        self._path.append(id(value))
        try:
            if kind is dict:
                return self._members(value)
            return self._items(value) if kind is list else self._other(value)
        except Exception:  # the value's own code failed, or another thread is changing it
            return self._caveat("inexact", f"<unreadable {self._text(kind.__name__)}>")
        finally:
            self._path.pop()

    def _other(self, value: Any) -> Any:
        if type(value) is Secret:
            return self._hide(value.value)
        self._caveats.add("inexact")
        if type(value) is bytes:
            return self._bytes(value)
        for name, held in attributes(value):  # its repr may show them without their names
            if self._rules.is_secret(name):
                self._learn_all(held)
        self._room += _MEMBER_SIZE
        return self._value(simplify(value, MAX_SIZE + 1))

    def _members(self, members: dict[Any, Any]) -> dict[str, Any]:
        plain: dict[str, Any] = {}
        is_secret, harmless = self._rules.is_secret, self._rules.harmless
        for key, value in members.items():
            # One huge argument must not hide the others, least of all a secret one.
            if self._room <= 0 and (len(self._path) > 2 or len(members) > 64):
                plain[TRUNCATED] = self._caveat("truncated", TRUNCATED)
                break
            if type(key) is str and key in harmless and key not in plain and not self._known:
                self._room -= len(key)
                plain[key] = self._value(value)
                continue
            given = key if type(key) is str else self._odd_name(key)
            name = self._text(given)
            secret = is_secret(given)
            if given in _JWK_SECRETS:
                secret |= "kty" in members
            elif given in _NAMED_MEMBERS:  # as in {"name": "Authorization", "value": …}
                secret |= any(self._names_secret(members.get(n)) for n in _NAMING_MEMBERS)
            elif not secret and name == given and len(name) < 64 and len(harmless) < 4096:
                harmless.add(name)
            while name in plain:
                name += f" #{len(plain)}"
            plain[name] = self._hide(value) if secret else self._value(value)
        return plain

    def _odd_name(self, key: object) -> str:
        self._caveats.add("inexact")
        if isinstance(key, str | bytes):
            return str.__str__(key) if isinstance(key, str) else key.decode("latin-1")
        name = self._value(key)
        return name if type(name) is str else orjson.dumps(name).decode()

    def _items(self, items: list[Any]) -> list[Any]:
        if len(items) == 2 and self._names_secret(items[0]):  # a header, or a pair of a query
            return [self._value(items[0]), self._hide(items[1])]
        plain: list[Any] = []
        secret = dashed = False
        for item in items:
            if self._room <= 0:
                plain.append(self._caveat("truncated", TRUNCATED))
                break
            plain.append(self._hide(item) if secret else self._value(item))
            if secret := type(item) is str and item[:1] == "-":
                secret, dashed = item[:2] == "--" and self._names_secret(item), True
        if dashed:
            self._learn_across(items[: len(plain)])
        return plain

    def _learn_across(self, items: list[Any]) -> None:
        """A command's arguments, or the lines of a key, may tell of a secret only together."""
        text = " ".join(item[:_LOOK_AHEAD] for item in items if type(item) is str)
        for start, end in self._rules.shapes(text):
            secret = text[start:end]
            lines = secret.split() if secret.startswith("-----BEGIN") else []
            for part in secret, *(line for line in lines if len(line) > 8):
                self._learn(part)

    def _names_secret(self, name: object) -> bool:
        if type(name) is bytes:
            name = name.decode("latin-1")
        is_word = type(name) is str and "=" not in name and (" " not in name or is_phrase(name))
        return is_word and self._rules.is_secret(str(name))

    def _number(self, number: int | float) -> Any:
        if type(number) is float:
            if not math.isfinite(number):
                return self._caveat("inexact", str(number))
        elif not -MAX_SAFE_INTEGER <= number <= MAX_SAFE_INTEGER:
            # Python refuses to write the longest integers in decimal.
            digits = str(number) if int(number).bit_length() < 2000 else hex(int(number))
            return self._caveat("inexact", self._text(digits))
        is_secret = self._known and str(number) in self._known.secrets
        return self._hide(number) if is_secret else number

    def _bytes(self, data: bytes) -> dict[str, str]:
        try:
            return {"utf8": self._text(data.decode())}
        except UnicodeDecodeError:
            text = self._redact(data[: MAX_SIZE + _LOOK_AHEAD].decode("latin-1"))
            return {"base64": b64encode(text.encode("latin-1")).decode()}

    def _text(self, text: str) -> str:
        quiet = len(text) < self._room and text.isascii() and not self._known
        if quiet and not self._rules.suspects(text):
            self._room -= len(text)
            return text
        text = self._redact(text)
        if text.isascii():
            return text
        encodable = text.encode(errors="backslashreplace").decode()  # lone surrogates
        return text if encodable == text else self._caveat("inexact", encodable)

    def _redact(self, text: str) -> str:
        room, ending = self._room, ""
        self._room -= len(text)
        if self._room < 0 and len(text) > (room := max(room, 64)):
            text, ending = text[: room + _LOOK_AHEAD], self._caveat("truncated", TRUNCATED)
        found = self._rules.find(text)
        for start, end in found:
            # Source code such as `token = 0` or `password=password` holds no secret to learn.
            secret = text[start:end]
            if len(secret) > 3 and not (_NAME.fullmatch(secret) and self._names_secret(secret)):
                self._learn(secret)
        for start, end in self._known.find(text) if self._known else ():
            self.met.setdefault(text[start:end], len(self._path))
            found.append((start, end))
        if ending:
            text = text[:room]
        return (self._caveat("redacted", mask(text, found)) if found else text) + ending

    def _hide(self, value: object) -> Any:
        self._room -= _MEMBER_SIZE
        if value is None or type(value) is bool:
            return value
        self._learn_all(value)
        return self._caveat("redacted", REDACTED)

    def _learn_all(self, value: object) -> None:
        """Remember every string and number in a value that is secret as a whole."""
        pending = [value]
        for item in pending:
            if id(item) in self._hidden or len(self._hidden) > MAX_SECRETS:
                continue
            self._hidden[id(item)] = item
            if type(item) is str:
                self._learn(item)
                for start, end in self._rules.find(item[:_LOOK_AHEAD]):
                    self._learn(item[start:end])
            elif type(item) is bytes:
                pending += {item.decode("latin-1"), item.decode(errors="replace"), repr(item)[2:-1]}
            elif type(item) is float or (type(item) is int and item.bit_length() < 2000):
                if len(digits := str(item)) > 2:  # a shorter number is everywhere by chance
                    self._learn(digits)
            elif type(item) is dict or type(item) is list:
                pending += item.values() if type(item) is dict else item
            elif type(item) is Secret:
                pending.append(item.value)
            elif item is not None and type(item) not in (bool, int):
                pending.append(simplify(item, MAX_SECRETS + 1))
                pending += (held for name, held in attributes(item) if self._rules.is_secret(name))

    def _learn(self, secret: str) -> None:
        depth = len(self._path)
        if secret != REDACTED and depth < self.met.get(secret, depth + 1):
            forms = spellings(secret[:_LOOK_AHEAD]) | {secret} - {""}
            self.met.update(dict.fromkeys(forms, depth))

    def _caveat(self, caveat: str, stand_in: str) -> str:
        self._caveats.add(caveat)
        return stand_in
