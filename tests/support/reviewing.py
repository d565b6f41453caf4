"""Targets to review, and answers in a form that is short to compare."""

import subprocess
import sys
from pathlib import Path

import jac
import jep
from jepkit import review
from jepkit.audit import Options
from tests.support.chains import KEY, KEYS, draft

EXAMPLE = Path(__file__).parents[2] / "examples" / "coding_agent.py"
CACHED_PAGE = jep.digest(b"VAT rate: 19 percent")


def coding_agent(location):
    subprocess.run([sys.executable, EXAMPLE, location], check=True, capture_output=True)
    return location


def ask(target, command, *arguments, options=None, **named):
    with review.open(target, options) as source:
        return command(source, *arguments, **named)


def positions(events):
    return [event["position"] for event in events]


def codes(answer):
    return {(finding["position"], finding["code"]) for finding in answer["findings"]}


def call(id, *parents, relation="derived-from", **what):
    unsigned = draft(str(id), what={"action": str(id), "status": "success"} | what)
    jac.attach(unsigned, *parents, relation=relation)
    return jep.sign(unsigned, KEY)


def ask_trace(folder, events, command, *arguments, **named):
    path = folder / "trace.jsonl"
    path.write_bytes(b"\n".join(getattr(event, "json", event) for event in events))
    return ask(path, command, *arguments, options=Options(keys=KEYS), **named)
