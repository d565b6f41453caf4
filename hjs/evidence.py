"""Evidence references: the digests of a call's input, output and error.

The three rules here are Agent Blackbox's. They are unsalted, so a guessable value can be
recovered from its digest: use them for values that are not private.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import jep
from hjs.common import extend, json_digest, schema_fault
from jep.canonical import Json

EVIDENCE_REFS = "https://hjs.org/evidence-refs"
MEMBERS = {"input": "input_digest", "output": "output_digest", "error": "error_digest"}


def input_digest(args: Iterable[Any] = (), kwargs: Mapping[str, Any] | None = None) -> str:
    return json_digest({"args": list(args), "kwargs": dict(kwargs or {})})


def output_digest(value: Any) -> str:
    """Bytes as they are, text as UTF-8, and anything else as canonical JSON."""
    if isinstance(value, str):
        value = value.encode(errors="surrogatepass")
    return jep.digest(
        bytes(value) if isinstance(value, bytes | bytearray) else jep.canonicalize(value)
    )


def error_digest(error: BaseException) -> str:
    return json_digest({"type": type(error).__name__, "message": str(error)})


def attach_evidence(
    unsigned: Json, *, input: str | None = None, output: str | None = None, error: str | None = None
) -> Json:
    """Add the digests that are given to `unsigned`, in place, and return it."""
    given = zip(MEMBERS.values(), (input, output, error), strict=True)
    body = {member: digest for member, digest in given if digest is not None}
    check_evidence(body, unsigned)
    return extend(unsigned, EVIDENCE_REFS, body)


def read_evidence(fields: Json) -> dict[str, str]:
    """The digests of "input", "output" and "error" that are present. Raises Fault on a bad one."""
    body = fields.get("ext", {}).get(EVIDENCE_REFS, {})
    check_evidence(body, fields)
    return {name: body[member] for name, member in MEMBERS.items() if body.get(member)}


def check_evidence(body: Json, event: Json) -> None:
    """The handler. No schema is published, so other members pass, and null stands for absent."""
    for member in MEMBERS.values():
        digest = body.get(member)
        if digest is not None and not jep.is_digest(digest):
            raise schema_fault(EVIDENCE_REFS, f"needs a digest as {member}")
