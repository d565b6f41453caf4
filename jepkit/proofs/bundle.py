"""An excerpt, with chosen evidence, as one JSON document."""

import json
from collections.abc import Iterable
from typing import Any, TypeVar

from pybase64 import b64encode_as_string

from jep.canonical import Json, parse
from jep.errors import Fault, JepError
from jep.ledger.checkpoint import Checkpoint, decode_base64
from jepkit.proofs.excerpt import Earlier, Excerpt, Proven

FORMAT = "x-jepkit.bundle.v1"

_MEMBERS = {"bundle", "checkpoint", "events", "evidence", "heads", "registry"}

T = TypeVar("T")


def encode(excerpt: Excerpt, evidence: Iterable[bytes] = ()) -> bytes:
    """Whatever is signed or hashed is a string, so that it survives reformatting."""
    document = {
        "bundle": FORMAT,
        "checkpoint": excerpt.head.note.decode(),
        "events": [_entry(each) for each in excerpt.events],
        "evidence": [line.decode() for line in evidence],
        "heads": [
            {
                "checkpoint": head.note.decode(),
                "consistency": list(map(b64encode_as_string, hashes)),
                "timestamp": None if token is None else b64encode_as_string(token),
            }
            for _, head, token, hashes in excerpt.earlier
        ],
        "registry": [_entry(each) for each in excerpt.registry],
    }
    return json.dumps(document, indent=2).encode() + b"\n"


def decode(text: str) -> tuple[Excerpt, list[bytes]]:
    """Nothing is verified. Raises `Fault` if it is malformed, and `JepError` for a later format."""
    document = parse(text)
    if (stated := document.get("bundle")) != FORMAT:
        raise JepError(f"the bundle has format {stated!r:.80}, and this jepkit reads {FORMAT}")
    try:
        _members(document, _MEMBERS)
        excerpt = Excerpt(
            _head(document["checkpoint"]),
            [_read_entry(each) for each in _typed(document["events"], list)],
            [_read_entry(each) for each in _typed(document["registry"], list)],
            [_read_head(*each) for each in enumerate(_typed(document["heads"], list), 1)],
        )
        return excerpt, [_typed(line, str).encode() for line in _typed(document["evidence"], list)]
    except ValueError as error:
        raise Fault("ERR_PROOF_INVALID", f"not a bundle: {error}") from None


def _entry(proven: Proven) -> Json:
    proof = list(map(b64encode_as_string, proven.hashes))
    return {"position": proven.position, "event": proven.entry.decode(), "proof": proof}


def _read_entry(value: Any) -> Proven:
    _members(value, {"position", "event", "proof"})
    entry = _typed(value["event"], str).encode()
    return Proven(_typed(value["position"], int), entry, _hashes(value["proof"]))


def _read_head(number: int, value: Any) -> Earlier:
    _members(value, {"checkpoint", "consistency", "timestamp"})
    token = None if value["timestamp"] is None else decode_base64(_typed(value["timestamp"], str))
    return Earlier(str(number), _head(value["checkpoint"]), token, _hashes(value["consistency"]))


def _head(value: object) -> Checkpoint:
    return Checkpoint.parse(_typed(value, str).encode())


def _hashes(value: object) -> list[bytes]:
    return [decode_base64(_typed(each, str)) for each in _typed(value, list)]


def _members(value: object, names: set[str]) -> None:
    """A member that nothing checks must not ride along under a verdict of valid."""
    if _typed(value, dict).keys() != names:
        raise ValueError(f"expected exactly the members {', '.join(sorted(names))}")


def _typed(value: object, kind: type[T]) -> T:
    if type(value) is not kind:
        raise ValueError(f"expected {kind.__name__}, not {value!r:.60}")
    return value
