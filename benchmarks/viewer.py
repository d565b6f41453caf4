"""What a page costs as a ledger grows: python -m benchmarks.viewer [SMALL [LARGE]]."""

import random
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import httpx

import jac
import jep
from benchmarks.harness import costs, duration, race, workspace
from jep.ledger import Entry, Ledger

BATCH = 5000
ENGAGEMENT_SIZE = 100


def build(path: Path, size: int) -> None:
    """Each engagement is one chain of calls, of which every tenth fails."""
    with Ledger(path, sync=False) as ledger:
        key, held = ledger.signer("agent"), ledger.head().size
        parents: list[jep.Event] = []
        while held < size:
            entries = []
            for number in range(held, min(held + BATCH, size)):
                engagement, rank = divmod(number, ENGAGEMENT_SIZE)
                what = {
                    "type": "jepkit.call",
                    "action": f"step-{rank}",
                    "engagement": f"order-{engagement}",
                    "status": "success" if rank % 10 else "failed",
                }
                unsigned = jac.attach(jep.judgment("agent", what), *(parents if rank else ()))
                parents = [jep.sign(unsigned, key)]
                entries.append(Entry(parents[0].json, key.public))
            held = ledger.append(entries)


def contenders(path: Path, size: int, stack: ExitStack) -> dict[str, Callable[[], object]]:
    """Positions are random, so that a large ledger does not run on a few cached pages."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "jepkit", "view", str(path)]
    viewer = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
    stack.callback(viewer.terminate)
    assert viewer.stdout
    address = viewer.stdout.readline().strip()
    print(f"first verification and totals, {size:,}: {duration(time.perf_counter() - start)}")
    client = stack.enter_context(httpx.Client(base_url=address, trust_env=False, timeout=60))
    chance = random.Random(0)

    def get(page: str) -> None:
        assert "<strong>Valid</strong>" in client.get(page).raise_for_status().text

    return {
        "front page": lambda: get(""),
        "page of failures": lambda: get("?status=failed"),
        "page of an engagement": lambda: get(
            f"?engagement=order-{chance.randrange(size // ENGAGEMENT_SIZE)}"
        ),
        "page of a period": lambda: get("?since=7d"),
        "earlier page": lambda: get(f"?before={chance.randint(100, size)}"),
        "event's page": lambda: get(f"events/{chance.randint(3, size)}"),
        "totals page": lambda: get("totals"),
    }


def main(small: int = 1000, large: int = 1_000_000) -> None:
    with workspace() as folder, ExitStack() as stack:
        ledgers = {folder / "large.db": large, folder / "small.db": small}
        for path, size in reversed(ledgers.items()):
            build(path, size)
        sides = [contenders(path, size, stack) for path, size in ledgers.items()]
        for name in sides[0]:
            ours, floor = race(*(side[name] for side in sides), calls=10)
            costs(f"{name}, {large:,} events", ours, f"at {small:,}", floor, 3)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
