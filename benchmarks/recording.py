"""What one traced read-only call costs, evidence included, beside two other JEP recorders."""

import argparse
import inspect
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pydoc_data.topics import topics

from agent_blackbox import AgentBlackbox
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from jep_agent import record
from jep_agent.core.chain import AuditChain

from benchmarks.harness import costs, faster, race, workspace
from jepkit import Recorder

CALLS = 500
LONG_ROUND = 2000  # calls: enough that no round escapes SQLite's emptying of its journal
THREADS = 8
GROWN = 100_000


def look_up(order, cents):
    return {"order": order, "cents": cents, "state": "paid"}


def many(function, calls=CALLS):
    for _ in range(calls):
        function("A-17", 2500)


def traced(recorder):
    function = recorder.trace(agent="billing", side_effect="read_only")(look_up)
    many(function, 1)  # makes the agent's key
    return function


def in_batch(recorder, function, calls=CALLS):
    with recorder.batch():
        many(function, calls)


def in_threads(function):
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(many, [function] * THREADS, [CALLS // THREADS] * THREADS))


def per_call(*contenders, rounds, calls=CALLS):
    return [seconds / calls for seconds in race(*contenders, rounds=rounds)]


def shapes_of_call(folder):
    """Calls that write two events, and large values, beside a peer that stores no value at all."""
    blackbox = AgentBlackbox(str(folder / "peer"))
    values = {
        "100 KB of prose": "".join(topics.values())[:100_000],
        "100 KB of code": inspect.getsource(argparse)[:100_000],
        "100 KB of rows": [{"order": f"A-{n}", "cents": n, "paid": True} for n in range(2400)],
    }
    with Recorder(folder / "shapes.db", sync=False) as recorder:
        peer, ours = blackbox.trace("billing")(look_up), traced(recorder)
        for name, value in values.items():
            we, they = race(partial(ours, value, 1), partial(peer, value, 1), calls=80)
            faster(f"read-only call, sync=False, {name}", we, "agent-blackbox-jep", they)
        mutating = recorder.trace(agent="billing", side_effect="mutates")(look_up)
        we, one = per_call(lambda: many(mutating), lambda: many(ours), rounds=5)
        costs("mutating call (two events), sync=False", we, "a read-only call", one)


def main():
    with workspace() as folder:
        blackbox = AgentBlackbox(str(folder / "blackbox")).trace("billing")(look_up)
        with (
            Recorder(folder / "unsynced.db", sync=False) as loose,
            Recorder(folder / "a.db") as safe,
        ):
            unsynced, synced = traced(loose), traced(safe)
            peer, alone, batched = per_call(
                lambda: many(blackbox, LONG_ROUND),
                lambda: many(unsynced, LONG_ROUND),
                lambda: in_batch(safe, synced, LONG_ROUND),
                rounds=9,
                calls=LONG_ROUND,
            )
            faster("read-only call, sync=False", alone, "agent-blackbox-jep", peer, 2)
            faster("read-only call in batch()", batched, "agent-blackbox-jep", peer, 3)

            chain = AuditChain("billing", Ed25519PrivateKey.generate(), str(folder / "sdk.jsonl"))
            [peer] = per_call(
                lambda: many(record(look_up, issuer="billing", chain=chain)), rounds=1
            )
            alone, shared = per_call(lambda: many(synced), lambda: in_threads(synced), rounds=3)
            faster(f"read-only call by default, {CALLS} calls", alone, "jep-agent-sdk", peer, 20)
            faster(f"the same from {THREADS} threads", shared, "one thread", alone)

            in_batch(loose, unsynced, GROWN)
            with Recorder(folder / "new.db", sync=False) as new:
                fresh = traced(new)
                large, small = per_call(lambda: many(unsynced), lambda: many(fresh), rounds=7)
            costs(f"a call after {GROWN:,} events", large, "in a new ledger", small, 1.25)
        shapes_of_call(folder)


if __name__ == "__main__":
    main()
