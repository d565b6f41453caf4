"""The answers of `config` as text."""

from collections.abc import Iterator

from jepkit.cli.layout import clipped, paragraph, section, table
from jepkit.review.configurations import Difference, History, InForce, PolicyVersion, as_text
from jepkit.review.evidence import Evidence
from jepkit.text import moment

_HINT = "--with-evidence opens what is sealed, and the ledger records that."


def history_lines(history: History) -> Iterator[str]:
    if not history["activations"]:
        yield "No configuration was found. `recorder.configure(...)` pins one."
        return
    rows = [
        [
            str(each["position"]),
            moment(each["when"] or 0)[:16],
            clipped(each["actor"], 20),
            short(each["configuration"]["hash"]),
            "(first)" if each["changed"] is None else ", ".join(each["changed"]) or "(stored anew)",
        ]
        for each in history["activations"]
    ]
    yield from table([["Event", "From (UTC)", "Agent", "Hash", "Changed"], *rows], "><<<<")


def in_force_lines(found: InForce) -> Iterator[str]:
    configuration = found["configuration"]
    behind = f" behind event {found['event']}" if found["event"] else ""
    yield f"Configuration{behind}, stored at {configuration['position']}"
    yield f"  {configuration['hash']}"
    yield from section("Model", filter(None, [configuration["model"]]))
    yield from section("Rule", filter(None, [configuration["rule"]]))
    for name, part in configuration["parts"].items():
        yield from section(name.capitalize(), _content(part))
    for policy in configuration["policies"]:
        yield from section(f"Policy {policy_title(policy)}", _content(policy["content"]))
    parts = [*configuration["parts"].values(), *(p["content"] for p in configuration["policies"])]
    if any(state_of(part) == "sealed" for part in parts if part):
        yield from ("", _HINT)


def difference_lines(found: Difference) -> Iterator[str]:
    yield f"From {short(found['before']['hash'])} to {short(found['after']['hash'])}"
    if not found["changes"]:
        yield "They are the same."
    for change in found["changes"]:
        before, after, lines = change["before"], change["after"], change["lines"]
        said = [] if before == after else [f"- {before or '(none)'}", f"+ {after or '(none)'}"]
        if lines == []:
            lines = [] if said else paragraph("differs only in what redaction or a limit left out")
        elif lines is None:
            lines = [] if said else ["changed; its content is not open"]
        yield from section(change["part"][:1].upper() + change["part"][1:], [*said, *lines])
    if any(state_of(part) == "sealed" for part in found["after"]["parts"].values()):
        yield from ("", _HINT)


def policy_title(policy: PolicyVersion) -> str:
    return (
        f"{policy['name']}, version {policy['version']}, "
        f"owned by {policy['owner']}, effective {policy['effective']}"
    )


def short(hash: str) -> str:
    return hash.removeprefix("hmac-sha256:")[:12]


def state_of(evidence: Evidence) -> str:
    if evidence["erased_at"]:
        return f"erased at {evidence['erased_at']}"
    if evidence["opened"]:
        return "open"
    return "sealed" if evidence["state"] in ("at hand", "not supplied") else evidence["state"]


def _content(evidence: Evidence | None) -> list[str]:
    if evidence is None or not evidence["opened"]:
        return [f"({state_of(evidence) if evidence else 'no content is stored'})"]
    lines = [f"| {line}" for line in as_text(evidence["value"]).split("\n")]
    return lines + [f"({caveat})" for caveat in evidence["caveats"]]
