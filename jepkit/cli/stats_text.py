"""Totals as text."""

from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

from jepkit.cli.layout import clipped, paragraph, table
from jepkit.review.totals import Spend, Stats
from jepkit.text import counted, moment

_ROWS = 15
_OUTCOMES = ("calls", "success", "failed", "cancelled", "unfinished")


def stats_lines(stats: Stats) -> Iterator[str]:
    calls, models, escalations = stats["calls"], stats["models"], stats["escalations"]
    outcomes = ", ".join(f"{n:,} {name}" for name, n in list(calls.items())[1:] if n)
    yield counted(calls["calls"], "call") + (f": {outcomes}" if outcomes else "")
    parts = [
        counted(stats["reads"], "document") + " read",
        counted(stats["handoffs"], "handoff"),
    ]
    if stats["own_events"]:
        parts.append(f"{stats['own_events']:,} in the ledger's own name")
    yield f"{counted(stats['events'], 'event')}, with {', '.join(parts)}"
    if loops := stats["exhausted_loops"]:
        yield f"{counted(loops, 'loop')} ran out of attempts and went to a person."
    if stats["dropped"]:
        yield f"{counted(stats['dropped'], 'span')} went unrecorded, as jepkit.gap events say."
    yield from _groups("Actor", stats["by_actor"])
    yield from _groups("Action", stats["by_action"])
    yield from _groups("Side effect", stats["by_side_effect"])
    failing = [
        {**hour, "name": moment(hour["start"])}
        for hour in reversed(stats["by_hour"])
        if hour["failed"]
    ]
    yield from _groups("Hour with failures", failing)
    yield from _spends("Model", stats["by_model"])
    yield from _spends("Tier", stats["by_tier"])
    if models["calls"] and models["unpriced"] == models["calls"]:
        yield from ("", f"{counted(models['calls'], 'model call')}, with no reported cost.")
    elif models["calls"]:
        yield ""
        cost = f"{counted(models['calls'], 'model call')} cost {money(models['cost'])}"
        unpriced = f"; {models['unpriced']:,} reported no cost" * bool(models["unpriced"])
        yield from paragraph(f"{cost}, as their providers reported{unpriced}.")
    if escalations["calls"]:
        cost = counted(escalations["calls"], "escalation")
        if escalations["unpriced"] < escalations["calls"]:
            cost += (
                f" cost {'at least ' * bool(escalations['unpriced'])}{money(escalations['cost'])}"
            )
        changed, unchanged = escalations["changed"], escalations["unchanged"]
        yield from paragraph(f"{cost}: {changed:,} changed the answer, {unchanged:,} did not.")


def money(amount: float) -> str:
    """Providers report no currency."""
    return f"{Decimal(f'{amount:.10g}'):,f}"


def _groups(title: str, groups: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    rows = [
        [_name(group["name"]), *(f"{group[outcome]:,}" for outcome in _OUTCOMES)]
        for group in groups[:_ROWS]
    ]
    if any(group["name"] is not None for group in groups):
        yield from _titled([title, *_OUTCOMES], rows, len(groups))


def _spends(title: str, spends: list[Spend]) -> Iterator[str]:
    rows = [
        [
            _name(spend["name"]),
            f"{spend['calls']:,}",
            *(
                "-" if n is None else f"{n:,}"
                for n in (spend["input_tokens"], spend["output_tokens"])
            ),
            money(spend["cost"]) if spend["unpriced"] < spend["calls"] else "-",
            f"{spend['unpriced']:,}",
        ]
        for spend in spends[:_ROWS]
    ]
    if any(spend["name"] is not None for spend in spends):
        heading = [title, "calls", "tokens in", "tokens out", "cost", "unpriced"]
        yield from _titled(heading, rows, len(spends))


def _titled(heading: list[str], rows: list[list[str]], total: int) -> Iterator[str]:
    heading[0] = heading[0].ljust(25)
    yield ""
    yield from table([heading, *rows], "<>>>>>")
    if total > len(rows):
        yield f"  and {total - len(rows):,} more, which --json lists"


def _name(name: str | None) -> str:
    return "  " + ("(not stated)" if name is None else clipped(name, 28))
