"""Strict I-JSON (RFC 7493) in, canonical JSON (RFC 8785) out, and tagged digests."""

import re
import sys
from hashlib import sha256
from typing import Any, TypeGuard

import jiter
import orjson
import rfc8785

from jep.errors import Fault

Json = dict[str, Any]

MAX_DEPTH = 128
MAX_SAFE_INTEGER = 2**53 - 1

_DIGEST = re.compile(r"sha256:[0-9a-f]{64}|(?!sha256:)[a-z0-9][a-z0-9-]*:[0-9a-f]+")
_TOO_DEEP = f"the value is nested deeper than the limit of {MAX_DEPTH} levels"


def parse(data: bytes | str) -> Any:
    """Read I-JSON. Raises `Fault` for anything that has no single canonical form."""
    value = decode(data)
    prepare(value)
    return value


def canonicalize(value: Any) -> bytes:
    """The RFC 8785 bytes of `value`. Raises `Fault` if it is not I-JSON."""
    return encode(prepare(value))


def digest(data: bytes) -> str:
    return "sha256:" + sha256(data).hexdigest()


def is_digest(value: object) -> TypeGuard[str]:
    return isinstance(value, str) and _DIGEST.fullmatch(value) is not None


def decode(data: bytes | str) -> Any:
    """The first half of `parse`: ranges and depth are left to `prepare`."""
    if isinstance(data, str):
        data = data.encode(errors="surrogatepass")  # so that the parser refuses and locates them
    try:
        return jiter.from_json(
            data, allow_inf_nan=False, catch_duplicate_keys=True, cache_mode="keys"
        )
    except ValueError as error:
        cause = str(error)
        if cause.startswith("Detected duplicate key"):
            raise Fault("ERR_DUPLICATE_MEMBER", f"repeated member: {cause:.300}") from None
        if cause.startswith("recursion limit"):
            raise Fault("ERR_INVALID_JSON", _TOO_DEEP) from None
        if b"\n" not in data:  # it may be any line of a file
            cause = cause.replace("at line 1 column", "at column")
        raise Fault("ERR_INVALID_JSON", f"not valid JSON: {cause}") from None


def encode(prepared: Any) -> bytes:
    """The second half of `canonicalize`."""
    try:
        return orjson.dumps(prepared, option=orjson.OPT_SORT_KEYS)
    except orjson.JSONEncodeError as error:
        raise Fault("ERR_INVALID_JSON", f"not I-JSON: {error}") from None


def prepare(value: Any, depth: int = 1) -> Any:
    """A copy of `value` that orjson writes exactly as RFC 8785 asks.

    orjson is far faster than rfc8785, and agrees with it except on the spelling of some
    numbers and the order of names beyond U+FFFF. Those parts are written here beforehand.
    """
    if isinstance(value, dict):
        if depth > MAX_DEPTH:
            raise Fault("ERR_INVALID_JSON", _TOO_DEEP)
        members = value.copy() if type(value) is dict else dict(value)
        for name, item in value.items():
            if (kind := type(item)) is str or item is None:
                continue
            if kind is float:
                members[name] = _number(item)
            elif kind is not int or abs(item) > MAX_SAFE_INTEGER:
                members[name] = prepare(item, depth + 1)
        try:
            names = "".join(members)
        except TypeError:
            raise Fault("ERR_INVALID_JSON", "a member name is not a string") from None
        return members if names.isascii() or max(names) <= "\uffff" else _in_utf16_order(members)
    if isinstance(value, float):
        return _number(float(value))
    if isinstance(value, (list, tuple)):
        if depth > MAX_DEPTH:
            raise Fault("ERR_INVALID_JSON", _TOO_DEEP)
        return [item if type(item) is str else prepare(item, depth + 1) for item in value]
    if value is None or isinstance(value, (str, bool)):
        return value
    if isinstance(value, int):
        return value if abs(value) <= MAX_SAFE_INTEGER else _large_integer(value)
    raise Fault("ERR_INVALID_JSON", f"a value of type {type(value).__name__} is not JSON")


def _number(value: float) -> Any:
    if value.is_integer() and abs(value) <= MAX_SAFE_INTEGER:
        return int(value)
    if 1e-4 <= abs(value) < 1e15:
        return value
    try:
        return orjson.Fragment(rfc8785.dumps(value))
    except rfc8785.FloatDomainError:
        raise Fault("ERR_INVALID_JSON", f"a number is out of range ({value})") from None


def _large_integer(value: int) -> orjson.Fragment:
    # RFC 8785 writes doubles below 1e21 as digits, and a parser hands those back as integers
    # that may differ from the double. Such a spelling must survive a second reading.
    if abs(value) <= sys.float_info.max:
        spelling = rfc8785.dumps(float(value))
        if float(value) == value or spelling == b"%d" % value:
            return orjson.Fragment(spelling)
    raise Fault("ERR_INVALID_JSON", "an integer is too large for a double to hold exactly")


def _in_utf16_order(members: Json) -> orjson.Fragment:
    names = sorted(members, key=lambda name: name.encode("utf-16-be", "surrogatepass"))
    pairs = (encode(name) + b":" + encode(members[name]) for name in names)
    return orjson.Fragment(b"{" + b",".join(pairs) + b"}")
