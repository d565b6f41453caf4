"""Small signed events, and the events of the real traces, for tests of JAC and HJS."""

import json

import jep

KEY = jep.SigningKey.generate(kid="a#1")
OTHER_KEY = jep.SigningKey.generate(kid="a#2")
KEYS = jep.Keys({key.kid: key.public_jwk() for key in (KEY, OTHER_KEY)})
NOWHERE = jep.digest(b"nothing has this hash")

_WHAT = {
    "J": {"claim": "ok"},
    "D": {"delegatee": "b", "scope": "all"},
    "T": {"termination_scope": "all"},
    "V": {"verification_scope": "syntax", "result": "pass"},
}


def draft(id, verb="J", **members):
    return {
        "jep": "1",
        "id": id,
        "verb": verb,
        "who": "a",
        "when": 1,
        "what": _WHAT[verb],
    } | members


def signed(id, verb="J", key=KEY, **members):
    return jep.sign(draft(id, verb, **members), key)


def trace_events(path):
    """The events of a trace file, unwrapped and not verified."""
    lines = (json.loads(line) for line in path.read_bytes().split(b"\n") if line)
    return [jep.Event(jep.canonicalize(line.get("event", line))) for line in lines]


def sheet_examples(path):
    """The JSON blocks of a Markdown file."""
    blocks = path.read_text(encoding="utf-8").split("```json\n")[1:]
    return [json.loads(block.split("```")[0]) for block in blocks]
