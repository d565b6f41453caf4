"""The viewer's pages as one file."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from jep.errors import JepError
from jep.result import Status
from jepkit.event_types import DECISION
from jepkit.viewer import pages
from jepkit.viewer.pages import Page
from jepkit.viewer.rendering import PLACES, render
from jepkit.viewer.watch import Watch

LATEST = 200


def snapshot(watch: Watch) -> tuple[str, Status]:
    """The HTML, which holds no evidence, and the status that `verify` gave."""
    with watch.reading() as reading:
        front = pages.front(reading, pages.Query({}), LATEST)
        listed = front["log"]["events"] if front["log"] else []
        findings = reading.verdict.findings
        faulted = (at for group in findings.all.groups for at in group.positions[:PLACES])
        wanted = {each[name] for each in listed for name in ("position", "start")}
        wanted.update([*faulted, findings.first_bad])
        events, decisions = dict[int, Page](), dict[int, Page]()
        if source := reading.source:
            for position in sorted(filter(None, wanted)):
                with suppress(JepError):  # a finding may name an event that is gone
                    events[position] = page = pages.event(source, findings, position)
                    if page["detail"]["summary"]["type"] == DECISION or page["decision"]:
                        first = page["decision"] or position
                        if first not in decisions:
                            decisions[first] = pages.decision(source, findings, first)
        explained = {
            position: page["decision"]
            for position, page in events.items()
            if page["decision"] in decisions
        }
        html = render(
            "snapshot",
            reading=reading,
            live=False,
            up_to=None,
            href=partial(_href, events, explained | {first: first for first in decisions}),
            pages={"front": front, "totals": pages.totals(reading)},
            events=events,
            decisions=decisions,
        )
    return html, findings.status


def is_snapshot(path: Path) -> bool:
    with path.open("rb") as file:
        return b'<meta name="generator" content="jepkit">' in file.read(512)


def _href(
    events: dict[int, Page], explained: dict[int, int], page: str, position: int | None = None
) -> str | None:
    """None for what the file leaves out."""
    if page == "events":
        return f"#event-{position}" if position in events else None
    if page == "decisions":
        return f"#decision-{explained[position]}" if position in explained else None
    return f"#{page or 'verdict'}"
