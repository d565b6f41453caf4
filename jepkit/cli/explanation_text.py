"""A decision as text: first what a reviewer asks first, then the rest of the envelope."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator

from jepkit.cli.configuration_text import policy_title, short, state_of
from jepkit.cli.layout import clipped, paragraph
from jepkit.review import explanation as shape
from jepkit.review.evidence import Evidence
from jepkit.review.explanation import Explanation
from jepkit.text import counted, moment

_LABEL = 14
_VALUE = 300
_PASSIVE = {"supersedes": "superseded", "corrects": "corrected", "appeals": "appealed"}


def explanation_lines(found: Explanation) -> Iterator[str]:
    when = moment(found["when"] or 0)
    yield from _field("Decision", [f"{found['action']} by {_by(found)}, {when}"])
    yield from _field("Risk", [_risk(found)])
    yield from _field("Reasons", _reasons(found), "none given")
    yield from _field("Sources", _inputs(found, "source"), "none cited")
    yield from _field(
        "Approver", map(_approval, found["rejections"] + found["approvals"]), "nobody"
    )
    yield from _field("", (f"Not checked: {each}." for each in found["unchecked"]))
    later = (
        f"{_PASSIVE.get(each['relation'] or '', 'followed')} by {each['action']} of {_by(each)}"
        for each in found["later"]
    )
    yield from _field("Later", later)
    yield from _field("LACKS", (f"{e['requirement']}: {e['message']}" for e in found["lacks"]))
    yield ""
    yield from _field("About", [_shown(found["about"])] if found["about"] else [], "not stated")
    if earlier := found["earlier"]:
        label = str(earlier["relation"]).capitalize()
        yield from _field(clipped(label, _LABEL - 1), [f"{earlier['action']} of {_by(earlier)}"])
    proposed = (f"by {_by(each)}: {_shown(each['proposal'])}" for each in found["proposals"])
    yield from _field("Proposed", proposed)
    yield from _field("Reviewed", map(_review, found["reviews"]))
    yield from _field("Policy", map(policy_title, found["policies"]))
    configuration = found["configuration"]
    models = Counter(each["model"] for each in found["models"])
    asked = [f"{model}, {counted(calls, 'call')}" for model, calls in models.items()]
    configured = configuration and configuration["model"]
    yield from _field("Model", asked or [f"{configured}, as configured"] * bool(configured))
    yield from _field("Rule", filter(None, [found["rule"]]))
    yield from _field("Configuration", [short(configuration["hash"])] if configuration else [])
    yield from _field("Tool calls", _calls(found["calls"]))
    setbacks = (f"{e['position']}: {e['action']} {e['detail']}" for e in found["setbacks"])
    yield from _field("Setbacks", setbacks)
    moves = (f"{e['position']}: {e['before']} → {e['after']}" for e in found["transitions"])
    yield from _field("States", moves)
    yield from _field("Claims", map(_claim, found["claims"]))
    yield from _field("Also read", _inputs(found, "authority", "execution", "outcome"))
    yield from _field("Outcome", map(_outcome, found["outcomes"]))
    yield from _field("Evidence", _evidence(found))


def _field(label: str, values: Iterable[str], otherwise: str = "") -> Iterator[str]:
    """A value that starts with a tab belongs to the one before it."""
    for value in list(values) or filter(None, [otherwise]):
        start = f"{label:{_LABEL}}" + "  " * value.startswith("\t")
        yield from paragraph(start + value.lstrip("\t"), " " * (_LABEL + 2))
        label = ""


def _risk(found: Explanation) -> str:
    if found["risk"] is None:
        return "not stated, so nothing is required of it"
    if found["lacks"]:
        return f"{found['risk']}, and it LACKS what this tier requires"
    complete = ", and it has all that this tier requires" * (found["status"] == "valid")
    return found["risk"] + complete


def _reasons(found: Explanation) -> Iterator[str]:
    for proposal in found["proposals"]:
        yield ", ".join(proposal["reasons"]) or "no code"
        if proposal["why"]:
            yield f"\twhy: {_shown(proposal['why'])}"


def _inputs(found: Explanation, *roles: str) -> Iterator[str]:
    for each in found["inputs"]:
        if each["role"] not in roles:
            continue
        facts = [clipped(each["digest"], 24)]
        facts += [f"version {each['version']}"] * (each["version"] is not None)
        facts += [f"evidence of {each['role']}"] * (each["role"] != "source")
        yield f"{each['position']}: {', '.join(facts)}"
        times = {"observed": each["observed_at"], "effective": each["effective_at"]}
        yield "\t" + ", ".join(f"{k} {moment(at)[:16]}" for k, at in times.items() if at) + " UTC"
        yield from _details(("from", each["source"]), ("says", each["content"]))


def _approval(approval: shape.Approval) -> str:
    vouched = "in --approvers" if approval["pinned"] else "listed on the operator's word"
    return (
        f"{approval['approver']} {approval['result']} the call at {approval['call']}, "
        f"signed at {approval['position']}; {vouched}"
    )


def _review(review: shape.Review) -> str:
    notes = f": {_shown(review['notes'])}" if review["notes"] else ""
    return f"{review['verdict']} by {review['reviewer']}, says {_by(review)}{notes}"


def _calls(calls: list[shape.ToolCall]) -> Iterator[str]:
    for call in calls:
        effect = (call["side_effect"] or "").replace("_", " ")
        facts = filter(None, [call["status"], effect, "approved" * call["approved"]])
        yield f"{call['position']}: {call['actor']} {call['action']} ({', '.join(facts)})"
        yield from _details(("with", call["input"]), ("gave", call["output"]))


def _claim(claim: shape.Claim) -> str:
    cites = f"cites {', '.join(map(str, claim['sources']))}" if claim["sources"] else "UNCITED"
    return f"{claim['position']} ({cites}): {_shown(claim['text'])}"


def _outcome(outcome: shape.Outcome) -> str:
    how = " ".join(filter(None, [outcome["status"], outcome["error_type"]]))
    result = f": {_shown(outcome['output'])}" if outcome["output"] else ""
    return f"{outcome['position']}: {outcome['action']} ({how}){result}"


def _evidence(found: Explanation) -> Iterator[str]:
    if not (evidence := found["evidence"]):
        return
    classes = Counter(each["evidence_class"] for each in evidence)
    yield ", ".join(f"{count:,} {name}" for name, count in sorted(classes.items()))
    until = found["expires_at"]
    kept = "no retention is set" if until is None else f"kept until {moment(until)[:10]}"
    yield f"{found['classification'] or 'not classified'}; {kept}"
    for each in evidence:
        if each["state"] in ("erased", "missing", "altered"):
            yield f"{each['name']} of {each['position']}: {state_of(each)}"
    if sealed := sum(state_of(each) == "sealed" for each in evidence):
        opened = any(each["opened"] for each in evidence)
        yield f"{sealed:,} sealed" + (" still" if opened else ", which --with-evidence opens")


def _details(*labelled: tuple[str, Evidence | None]) -> Iterator[str]:
    """What is merely sealed is counted under Evidence, and not repeated on every line."""
    for label, evidence in labelled:
        if evidence and state_of(evidence) != "sealed":
            yield f"\t{label} {_shown(evidence)}"


def _shown(evidence: Evidence | None) -> str:
    if evidence is None or not evidence["opened"]:
        return f"({state_of(evidence) if evidence else 'not recorded'})"
    caveats = f" ({', '.join(evidence['caveats'])})" * bool(evidence["caveats"])
    return clipped(json.dumps(evidence["value"], ensure_ascii=False), _VALUE) + caveats


def _by(stated: shape.Stated) -> str:
    return f"{stated['actor']} at {stated['position']}"
