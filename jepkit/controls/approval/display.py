"""A request as a person sees it. Nothing in it can pass for anything else."""

import json
from collections.abc import Iterator, Mapping

from jep.canonical import Json
from jepkit.text import moment, printable

_WIDTH = 64  # so that an 80-column terminal never wraps a value to the margin
_LONG = 20  # lines, beyond which the arguments do not fit on a screen


def lines(view: Json, edits: Mapping[str, object]) -> list[str]:
    """Text from the request stands only behind a `|`. What is being asked comes last, in sight."""
    shown = []
    for number, (name, value) in enumerate(view["arguments"].items(), 1):
        shown += [
            f"Argument {number} of {len(view['arguments'])}",
            *_quoted("name", name),
            *_quoted("type", view["types"][name]),
            *_quoted("was" if name in edits else "value", value),
        ]
        if name in edits:
            shown += _quoted("EDITED", edits[name])
    overflows = len(shown) > _LONG
    if overflows:
        shown.append(f"The arguments took {len(shown):,} lines. Read them from the top.")
    if view["redacted"]:
        shown.append("[REDACTED] hides what looked like a secret, and could be anything.")
        shown.append("The approval holds only for that same hidden value.")
    return [
        *(shown or ["The call has no arguments."]),
        "Call",
        *_quoted("tool", view["tool"]),
        *_quoted("agent", view["agent"]),
        *_quoted("ledger", view["ledger"]),
        f"It runs once, before {moment(view['expires_at'])}. People needed: {view['required']}.",
    ]


def _quoted(label: str, value: object) -> Iterator[str]:
    """In ASCII, where look-alike and invisible characters show, and then as it reads."""
    escaped = json.dumps(value, indent=1).replace("\x7f", "\\u007f")
    yield from _wrapped(label, escaped, _WIDTH)
    if not (readable := printable(json.dumps(value, ensure_ascii=False))).isascii():
        yield from _wrapped("reads", readable, _WIDTH // 2)  # a character may be two columns wide


def _wrapped(label: str, text: str, width: int) -> Iterator[str]:
    for line in text.split("\n"):
        for start in range(0, len(line), width):
            yield f"  {label:<6} | {line[start : start + width]}"
            label = ""
