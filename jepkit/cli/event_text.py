"""An event's summary as a row of a list, or as a sheet of facts."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat

from jep.canonical import Json
from jepkit.cli.layout import clipped, paragraph, table
from jepkit.cli.stats_text import money
from jepkit.review.summary import Summary
from jepkit.text import moment, printable

_EFFECTS = {"mutates": "mutates", "external_call": "external"}
_SAID = {"type", "action", "status", "engagement", "side_effect", "duration_us", "error_type"}
_SAID |= {"phase", "topic", "error", "input_digest", "output_digest", "error_digest"}


def name_of(event: Summary) -> str:
    return f"{_actor(event)} {clipped(event['action'] or '?', 26)}"


def rows(
    events: Sequence[Summary],
    notes: Iterable[str] | None = None,
    guides: Iterable[str] | None = None,
    timed: bool = False,
) -> Iterator[str]:
    """With `timed`, the date stands above each day's rows."""
    cells, days = [], []
    for event, note, guide in zip(events, notes or repeat(""), guides or repeat(""), strict=False):
        day, _, time = moment(event["when"]).partition(" ") if event["when"] else ("", "", "")
        days.append(day if timed and "-" in day[1:] else "")
        actor, action = _actor(event), clipped(event["action"] or "?", 26)
        cells.append(
            [
                str(event["position"]),
                time[:8] if days[-1] else "",
                *((f"{guide}{actor} {action}", "") if guides else (actor, action)),
                _outcome(event),
                ", ".join(filter(None, [*_remarks(event), note])),
            ]
        )
    above = ""
    for day, line in zip(days, table(cells, "><<<<<"), strict=True):
        if day and day != above:
            yield f"{(above := day)} UTC"
        yield line


def facts(event: Summary, fields: Json | None) -> Iterator[str]:
    yield f"Event {event['position']}: {name_of(event)}"
    if event["verdict"] == "invalid":
        yield "INVALID: what follows is what the entry says, and must not be believed."
    duration, when = event["duration_us"], event["when"]
    other = f", started at {event['start']}" if event["start"] else ""
    other += f", ended at {event['end']}" if event["end"] else ""
    stated = {
        "actor": event["actor"],
        "verb": event["verb"],
        "type": event["type"],
        "action": event["action"],
        "status": event["status"] and event["status"] + other,
        "error": ": ".join(filter(None, [event["error_type"], event["error_message"]])),
        "side effect": event["side_effect"],
        "engagement": event["engagement"],
        "claimed time": None if when is None else moment(when),
        "duration": None if duration is None else f"{duration / 1000:,.3f} ms",
        "id": event["id"],
        "hash": event["hash"],
    }
    yield from _pairs((name, value) for name, value in stated.items() if value)
    what = (fields or {}).get("what")
    members = what.items() if isinstance(what, dict) else [("what", what)] * (what is not None)
    if rest := [(name, value) for name, value in members if name not in _SAID]:
        yield from ("", "It also states")
        yield from _pairs(rest)


def _pairs(pairs: Iterable[tuple[str, object]]) -> Iterator[str]:
    for name, value in pairs:
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        label = f"{printable(name):13} "
        if len(text) > 2000:
            text = text[:2000] + "… (--json has the rest)"
        lines = paragraph(label + text, " " * 14) if " " in text else [label + text]
        yield from (f"  {line}" for line in lines)


def _actor(event: Summary) -> str:
    return "(ledger)" if event["own"] else clipped(event["actor"] or "?", 20)


def _outcome(event: Summary) -> str:
    if event["verdict"] == "invalid":
        return "INVALID"
    status = event["status"] or ""
    return status.upper() if status in ("failed", "unfinished") else status


def _remarks(event: Summary) -> Iterator[str]:
    if event["verdict"] == "invalid":
        return
    if event["error_type"]:
        yield clipped(event["error_type"], 30)
    if usage := event["usage"]:
        yield clipped(usage["model"] or "", 24)
        yield "" if usage["cost"] is None else f"cost {money(usage['cost'])}"
        yield "escalated" * usage["escalated"]
    else:
        yield _EFFECTS.get(event["side_effect"] or "", "")
    if event["document"]:
        yield clipped(event["document"], 20)
    if event["detail"]:
        yield clipped(event["detail"], 34)
