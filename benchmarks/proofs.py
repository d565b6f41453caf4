"""What a proof costs as a ledger grows: python -m benchmarks.proofs [SMALL [LARGE]]."""

import itertools
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import jep
from benchmarks.harness import costs, jepkit, race, workspace
from jep.ledger import Entry, Ledger, read
from jepkit.proofs import bundle
from jepkit.proofs.prover import Prover

BATCH = 5000


def build(path: Path, size: int) -> None:
    with Ledger(path, sync=False) as ledger:
        key, held = ledger.signer("agent"), ledger.head().size
        while held < size:
            numbers = range(held, min(held + BATCH, size))
            events = (jep.sign(jep.judgment("agent", {"order": n}), key) for n in numbers)
            held = ledger.append([Entry(event.json, key.public) for event in events])


def contenders(path: Path, size: int, stack: ExitStack) -> dict[str, Callable[[], object]]:
    """Positions are random, so that a large ledger does not run on a few cached pages."""
    chance = random.Random(0)
    positions: Iterator[int] = (chance.randint(1, size) for _ in itertools.count())
    view = stack.enter_context(read(path))

    def opening() -> bytes:
        with read(path) as fresh:
            return Prover(fresh).inclusion(next(positions)).encode()

    prover = Prover(view)
    return {
        "jepkit prove": lambda: jepkit("prove", path, next(positions)),
        "open and prove": opening,
        "proof, ledger open": lambda: prover.inclusion(next(positions)).encode(),
        "bundle, ledger open": lambda: bundle.encode(prover.excerpt([next(positions)])),
    }


def main(small: int = 1000, large: int = 1_000_000) -> None:
    with workspace() as folder, ExitStack() as stack:
        sides = []
        for name, size in ("large.db", large), ("small.db", small):
            build(folder / name, size)
            sides.append(contenders(folder / name, size, stack))
        for name, calls in zip(sides[0], (1, 20, 20, 20), strict=True):
            ours, floor = race(*(side[name] for side in sides), calls=calls)
            costs(f"{name}, {large:,} entries", ours, f"at {small:,}", floor, 2)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
