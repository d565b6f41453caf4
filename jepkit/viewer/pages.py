"""For each page, the answers that it shows."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, get_args

from hjs.sealed import Classification
from jep.errors import JepError
from jepkit import review
from jepkit.controls.approval.rule import REQUEST
from jepkit.event_types import DECISION
from jepkit.recorder.labels import SideEffect
from jepkit.review.admissions import Admissions
from jepkit.review.configurations import configuration
from jepkit.review.decisions import decision_of
from jepkit.review.explain import explain
from jepkit.review.listing import LIMIT
from jepkit.review.source import Source
from jepkit.viewer import drawing
from jepkit.viewer.findings import Findings
from jepkit.viewer.watch import Reading

Page = dict[str, Any]

ANCESTORS = 16
SIDE_EFFECTS = "any", *get_args(SideEffect)

_LABELS = ("actor", "engagement", "status", "side_effect", "type")
_TIMES = ("since", "until")
_POSITIONS = ("before", "after")


class Query:
    """The filters and paging of `log`. Raises `JepError` for a value that it would refuse."""

    def __init__(self, parameters: Mapping[str, str]) -> None:
        given = {name: value for name, value in parameters.items() if value}
        known = *_LABELS, *_TIMES, *_POSITIONS, "starts"
        for name, value in given.items():
            if name not in known:
                raise JepError(f"{name!r:.80} is no filter: there are {', '.join(known)}")
            if name == "side_effect" and value not in SIDE_EFFECTS:
                raise JepError(f"a side effect is one of {', '.join(SIDE_EFFECTS)}")
            if name in _POSITIONS and not (value.isdecimal() and len(value) < 19):
                raise JepError(f"{name} is a position, such as 120; not {value!r:.80}")
        self.before, self.after = (int(given.pop(n)) if n in given else None for n in _POSITIONS)
        self.given = given
        chosen: dict[str, Any] = {name: given.get(name) for name in _LABELS}
        chosen |= {name: review.moment_of(given[name]) for name in _TIMES if name in given}
        self.filter = review.Filter(**chosen)


def front(reading: Reading, query: Query, limit: int = LIMIT) -> Page:
    log = first_bad = None
    if source := reading.source:
        with suppress(JepError):  # the verdict matters most where events cannot be read
            log = review.log(
                source,
                query.filter,
                limit=limit,
                before=query.before,
                after=query.after,
                starts="starts" in query.given,
            )
            position = reading.verdict.findings.first_bad or 0
            if 0 < position <= source.size and (item := source.at(position)).data:
                first_bad = review.Shown(source).summary(item)
    return {"log": log, "query": query, "first_bad": first_bad}


def totals(reading: Reading) -> Page:
    hours = reading.verdict.stats and reading.verdict.stats["by_hour"]
    return {"timeline": drawing.timeline(hours) if hours else None}


def event(
    source: Source, findings: Findings, position: int, up_to: Classification | None = None
) -> Page:
    """With `up_to`, evidence is read, which a ledger records."""
    shown, item = review.Shown(source), source.named(position)
    incident = review.review(source, position, limit=ANCESTORS)
    nodes = [each for each in (incident["event"], *incident["ancestors"]) if each]
    edges = [edge for each in nodes for edge in each["parents"] if edge["gap"]]
    unfollowed = [edge["position"] for edge in edges if edge["position"]][:ANCESTORS]
    detail = review.show(source, position, evidence=up_to)
    start = source.at(detail["summary"]["start"] or item.position)
    page: Page = {"approvals": [], "configuration": None, "decision": None}
    if not item.faults and not item.bad:
        admissions, is_request = Admissions(shown), item.what.get("type") == REQUEST
        page["approvals"] = admissions.rejections(item) if is_request else admissions.of(start)
        with suppress(JepError):  # most events have none
            page["configuration"] = configuration(source, start.position)["configuration"]
    if any(each["type"] == DECISION for each in nodes):
        with suppress(JepError):
            page["decision"] = decision_of(review.Shown(source), item).position
    graph = drawing.graph(incident, [shown.summary(source.at(at)) for at in unfollowed])
    near = _positions([detail["summary"], [dot.event for dot in graph.dots]])
    return page | {
        "detail": detail,
        "incident": incident,
        "graph": graph,
        "findings": findings.around(near, detail, incident, shown.checked()),
    }


def decision(
    source: Source, findings: Findings, position: int, up_to: Classification | None = None
) -> Page:
    found = explain(source, position, evidence=up_to)
    return {"found": found, "findings": findings.around(_positions(found), found)}


def _positions(answer: object) -> Iterator[int]:
    """Those of the events that an answer names. An evidence's `value` is anyone's data."""
    if isinstance(answer, dict):
        if isinstance(position := answer.get("position"), int):
            yield position
        answer = [part for name, part in answer.items() if name != "value"]
    if isinstance(answer, list):
        for part in answer:
            yield from _positions(part)
