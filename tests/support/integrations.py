"""What the tests of framework integrations share."""

import json

from tests.support.recording import written

SECRET = "tiger-lily-4821"  # nothing but its name gives it away
API_KEY = "sk-proj-Zx81kLmQ0aB7cD9eF2gH4iJ6"


def audited(path):
    """The events of a ledger that verifies, and has no secret in its events or evidence."""
    from jepkit.audit import verify

    report = verify(path)
    assert report.status == "valid", report.findings
    events = written(path)
    everything = json.dumps([(event.fields, event.evidence) for event in events])
    assert SECRET not in everything
    assert API_KEY not in everything
    return events


def starts(events, action=None):
    """The first event of each call, or of each with this action."""
    firsts = [e for e in events if "status" in e.what and "phase" not in e.what]
    return [e for e in firsts if action in (None, e.what["action"])]


def ends(events, action):
    lasts = [e for e in events if e.what.get("status", "started") != "started"]
    return [e for e in lasts if e.what["action"] == action]


def linked(events, event, relation):
    """The actions of an event's parents of one relation."""
    by_hash = {e.hash: e for e in events}
    return sorted(by_hash[h].what["action"] for h, r in event.parents.items() if r == relation)


def paths(events):
    """Each call as "outermost/…/action", sorted."""
    known = {}
    for event in starts(events):
        outer = [known[h] for h, r in event.parents.items() if r == "derived-from"]
        known[event.hash] = "/".join([*outer, event.what["action"]])
    return sorted(known.values())
