"""The answers of `log`, `show`, `review`, `tree` and `trace` as text."""

import json
from collections.abc import Iterable, Iterator, Sequence

from jepkit.cli.event_text import facts, name_of, rows
from jepkit.cli.layout import clipped, paragraph, section, table
from jepkit.controls.scope import Declared
from jepkit.review.ancestry import Document, Gap, Node
from jepkit.review.evidence import Evidence
from jepkit.review.incident import Review
from jepkit.review.lineage import Basis, Reliance
from jepkit.review.listing import Log
from jepkit.review.outline import Branch, Tree
from jepkit.review.showing import Detail
from jepkit.review.summary import Summary
from jepkit.review.verdict import Checked
from jepkit.text import counted

_FINDINGS = 10
_PATH = 40
_INDENTS = 12


def verdict_lines(answer: Checked) -> Iterator[str]:
    if len(answer["files"]) > 1:
        starts = (f"{each['file']} starts at {each['first']}" for each in answer["files"])
        yield from section("Positions", starts)
    if answer["scope"]:
        scope = Declared(**answer["scope"])
        yield from section(f"Scope, as declared at {scope.position}", paragraph(str(scope)))
    yield ""
    counts = ", ".join(f"{n:,} {verdict}" for verdict, n in answer["checked"].items() if n)
    yield f"{answer['status'].upper()}. Events checked: {counts or 'none'}."
    places: dict[tuple[str, str], list[str]] = {}
    for finding in answer["findings"]:
        at = places.setdefault((finding["message"], finding["code"]), [])
        at += [str(finding["position"])] if finding["position"] else []
    for (message, code), at in list(places.items())[:_FINDINGS]:
        place = f"{_some(at)}: " if at else ""
        yield from (f"  {line}" for line in paragraph(f"{place}{message} [{code}]", "  "))
    if len(places) > _FINDINGS or answer["unlisted_findings"]:
        yield "  There are more findings, which `jepkit verify` lists."
    yield from paragraph(answer["notice"])


def log_lines(log: Log) -> Iterator[str]:
    yield from rows(log["events"], timed=True) if log["events"] else ["No event matches."]
    for option, position in (log["more"] or {}).items():
        yield ""
        yield f"More events match: use --{option} {position}, or --limit 0 for all."


def show_lines(detail: Detail) -> Iterator[str]:
    summary = detail["summary"]
    yield from facts(summary, detail["event"])
    relations = {edge["position"]: edge["relation"] for edge in summary["parents"]}
    notes = [relations.get(parent["position"]) or "" for parent in detail["parents"]]
    unseen = (
        edge["gap"] or f"{edge['kind']} {edge['hash'] or ''}"
        for edge in summary["parents"]
        if edge["gap"] or not edge["position"]
    )
    yield from section("Parents", [*rows(detail["parents"], notes), *unseen])
    more = ["and more, which `jepkit tree` lists"] * detail["more_children"]
    yield from section("Children", [*rows(detail["children"]), *more])
    yield from section("Evidence", _evidence(detail["evidence"], digests=True))


def review_lines(review: Review) -> Iterator[str]:
    if not (event := review["event"]):
        doubt = " among the events that can be believed" * (review["status"] == "invalid")
        yield f"No failure was found{doubt}."
        yield "A call that was killed has no end: `jepkit log --status unfinished` lists those."
        return
    earliest = review["earliest_failure"]
    failed = event["status"] == "failed" and event["verdict"] != "invalid"
    yield from section("Failed event" if failed else "Event", _headline(event))[1:]
    yield from section("Passed on by", rows(review["passed_on_by"]))
    if earliest and earliest["position"] != event["position"]:
        yield from section("Earliest failure that led to it", _headline(earliest))
    else:
        yield from ("", "No earlier failure was found among its ancestors.")
    nodes = {each["position"]: each for each in (event, *review["ancestors"])}
    path = [nodes[position] for position in review["path"]]
    if len(path) > _PATH:
        lines = list(rows(path[: _PATH // 2] + path[-_PATH // 2 :]))
        lines.insert(_PATH // 2, f"… {len(path) - _PATH:,} more, which --json lists")
    else:
        lines = list(rows(path))
    if aside := len(nodes) - len(path):
        lines.append(f"and {counted(aside, 'ancestor')} beside it, which `jepkit trace` lists")
    yield from section("Dependency path, oldest first", lines)
    yield from section("Documents that it stood on", _documents(review["documents"], nodes))
    yield from section("Gaps", _gaps(review["gaps"]) or ["None among its ancestors."])
    yield from section("Evidence", list(_evidence(review["evidence"])) or ["None is named."])
    yield from section("Boundary", paragraph(review["boundary"]))
    yield ""
    yield "Other failures, and killed calls: `jepkit log --status failed` or `unfinished`."


def tree_lines(tree: Tree) -> Iterator[str]:
    events = tree["events"]
    notes = [_further(branch) for branch in events]
    yield from rows(events, notes, _guides(events)) if events else ["There is no event."]
    if tree["more"]:
        yield from ("", "There are more events: raise --limit, or make it 0 for all.")


def basis_lines(basis: Basis) -> Iterator[str]:
    event, ancestors = basis["event"], basis["ancestors"]
    nodes = {each["position"]: each for each in (event, *ancestors)}
    yield from section("Event", _headline(event))[1:]
    if (cites := basis["cites"]) is None:
        documents = list(_documents(basis["documents"], nodes))
        yield from section("Documents that it stood on", documents or ["None was found."])
    else:
        others = [each for each in basis["documents"] if each not in cites]
        cited = list(_documents(cites, nodes))
        yield from section("Sources that the claim cites", cited or ["None was found."])
        yield from section("Read before, but not cited", _documents(others, nodes))
    yield from section("Ancestors, nearest first", rows(ancestors, map(_from, ancestors)))
    yield from section("Gaps", _gaps(basis["gaps"]))


def reliance_lines(reliance: Reliance) -> Iterator[str]:
    events, citing = reliance["events"], set(reliance["cited_by"])
    yield reliance["document"]
    if not events:
        yield "No event names this document. Its bytes must be exactly those that were read."
    # A call whose start relied on it is one row, that of its end.
    listed = [each for each in events if not each["end"] or each["position"] in citing]
    notes = ["names it" * (each["position"] in citing) for each in listed]
    yield from section("Relied on by", rows(listed, notes))


def _headline(event: Summary) -> Iterator[str]:
    yield from rows([event])
    if event["error_message"]:
        yield from paragraph(clipped(event["error_message"], 400))


def _documents(documents: list[Document], nodes: dict[int, Node]) -> Iterator[str]:
    for document in documents:
        yield document["digest"]
        yield f"  at {document['position']}: {name_of(nodes[document['position']])}"


def _gaps(gaps: list[Gap]) -> list[str]:
    return [
        line for gap in gaps for line in paragraph(f"{gap['position']}: {gap['message']}", "  ")
    ]


def _evidence(evidence: list[Evidence], digests: bool = False) -> Iterator[str]:
    cells = [
        [
            str(each["position"]),
            clipped(each["name"], 24),
            each["state"] + (f" at {each['erased_at']}" if each["erased_at"] else ""),
            ", ".join(filter(None, [each["classification"], *each["caveats"]])),
        ]
        for each in evidence
    ]
    for each, line in zip(evidence, table(cells, "><<<"), strict=True):
        yield line
        if digests:
            yield f"  {each['digest']}"
        if each["opened"]:
            value = each["value"]
            text = (
                value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
            )
            yield from (f"  | {part}" for part in text.split("\n"))
    if any(each["state"] == "at hand" and not each["opened"] for each in evidence):
        yield "`jepkit show --with-evidence` opens what is at hand, up to --classification."


def _guides(branches: Sequence[Branch]) -> Iterator[str]:
    """Beyond some depth a number stands for the lines, or a long path would fill a square."""
    last = {branch["under"]: branch["position"] for branch in branches}
    lines: list[str] = []
    for branch in branches:
        depth, is_last = branch["depth"], last[branch["under"]] == branch["position"]
        if depth > _INDENTS:
            yield f"{''.join(lines)}[{depth}] "
        else:
            del lines[max(depth - 1, 0) :]
            yield "".join(lines) + ("" if not depth else "└ " if is_last else "├ ")
            lines += ["  " if is_last else "│ "] * bool(depth)


def _further(branch: Branch) -> str:
    own = (branch["under"], branch["start"])
    edges = branch["parents"][branch["under"] is not None :]
    others = [
        str(e["position"]) for e in edges if not e["gap"] and e["position"] not in (None, *own)
    ]
    notes = [f"after {_some(others)}"] * bool(others)
    return "; ".join(notes + ["a link is broken"] * any(edge["gap"] for edge in branch["parents"]))


def _from(node: Node) -> str:
    parents = [str(edge["position"]) for edge in node["parents"] if edge["position"]]
    return f"after {_some(parents)}" if parents else ""


def _some(names: Iterable[str], most: int = 4) -> str:
    listed = list(names)
    return ", ".join(listed[:most]) + f" and {len(listed) - most:,} more" * (len(listed) > most)
