"""A planner, a coder and a tester. The tests fail because the coder read an outdated page.

python examples/coding_agent.py audit.db
jepkit review audit.db
"""

import sys

from jepkit import Recorder

recorder = Recorder(sys.argv[1] if len(sys.argv) > 1 else "audit.db")

TICKET = b"Ticket 212: add VAT to invoice totals, at the current rate."
CACHED_PAGE = b"VAT rate: 19 percent"  # it has since become 21
workspace: dict[str, str] = {}


@recorder.trace(agent="coder", kind="tool", side_effect="external_call")
def fetch(url: str, api_key: str) -> bytes:
    raise TimeoutError(f"{url} did not answer (key {api_key})")  # the key is never stored


@recorder.trace(agent="coder", kind="tool", side_effect="mutates")
def write_file(path: str, text: str) -> int:
    workspace[path] = text
    return len(text)


@recorder.trace(agent="tester", side_effect="read_only")
def run_tests(path: str) -> str:
    total = round(100 * float(workspace[path].split()[-1]))
    if total != 121:
        raise AssertionError(f"total(100) is {total}, expected 121")
    return "1 passed"


with recorder.context(engagement="ticket-212"):
    with recorder.decision("planner", "plan") as plan:
        plan.read(TICKET, source="tracker://tickets/212")
        plan.asked("small-model", tier="cheap", input_tokens=310, output_tokens=42, cost=0.0004)
        plan.did(["look up the rate", "write invoice.py", "run the tests"])
        task = recorder.handoff("coder", "add VAT to totals")

    with recorder.context(task), recorder.decision("coder", "implement") as implementation:
        try:
            source = "https://tax.example/vat"
            page = fetch(source, "demo-key-5f2c81")
        except TimeoutError as outage:
            source, page = "cache://tax.example/vat", CACHED_PAGE
            implementation.depends_on(outage)
        implementation.read(page, source=source)
        implementation.asked(
            "large-model", tier="strong", input_tokens=1200, output_tokens=96, cost=0.012
        )
        rate = int(page.split()[2])
        write_file("invoice.py", f"def total(net): return net * {1 + rate / 100}")
        implementation.did({"rate": rate})

    with recorder.context(after=[implementation]):
        try:
            run_tests("invoice.py")
        except AssertionError as failure:
            print(f"The tests failed: {failure}")
