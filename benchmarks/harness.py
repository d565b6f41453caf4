"""What the benchmarks share: a throwaway key folder, timing, and rows of ratios."""

import compileall
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def workspace() -> Iterator[Path]:
    """A temporary folder that also holds JEPKIT_HOME."""
    for package in ("jep", "jac", "hjs", "jepkit"):  # as an installer does, and did for the peers
        compileall.compile_dir(Path(__file__).parents[1] / package, quiet=1)
    with tempfile.TemporaryDirectory(prefix="jepkit-bench-") as folder:
        os.environ["JEPKIT_HOME"] = str(Path(folder, "home"))
        yield Path(folder)


def race(*contenders: Callable[[], object], calls: int = 1, rounds: int = 5) -> list[float]:
    """Seconds a call for each contender: its best round. They take turns, to share any noise."""
    best = [float("inf")] * len(contenders)
    for _ in range(rounds):
        for index, contender in enumerate(contenders):
            start = time.perf_counter()
            for _ in range(calls):
                contender()
            best[index] = min(best[index], (time.perf_counter() - start) / calls)
    return best


def jepkit(*arguments: object) -> bytes:
    """Run the command as a user would, start-up included."""
    command = [sys.executable, "-m", "jepkit", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


def duration(seconds: float) -> str:
    if seconds < 1e-3:
        return f"{seconds * 1e6:.1f} µs"
    return f"{seconds * 1e3:.1f} ms" if seconds < 1 else f"{seconds:.2f} s"


def faster(
    name: str, ours: float, peer_name: str, peer: float, target: float = 0, memory: float = 0
) -> None:
    """Print how many times as fast as a peer we are. `target` is the least that we aim for."""
    verdict = _verdict(f"target {target}x", peer / ours >= target) if target else ""
    _row(name, ours, peer_name, peer, f"{peer / ours:.1f}x as fast{verdict}", memory)


def costs(
    name: str, ours: float, floor_name: str, floor: float, limit: float = 0, memory: float = 0
) -> None:
    """Print our cost as a multiple of a floor. `limit` is the most that we allow."""
    verdict = _verdict(f"limit {limit}x", ours / floor <= limit) if limit else ""
    _row(name, ours, floor_name, floor, f"{ours / floor:.2f}x the cost{verdict}", memory)


def _verdict(aim: str, met: bool) -> str:
    return f" ({aim}: {'met' if met else 'MISSED'})"


def _row(name: str, ours: float, other_name: str, other: float, ratio: str, memory: float) -> None:
    times = f"{name:<46}{duration(ours):>10}  {other_name:<26}{duration(other):>10}"
    print(f"{times}  {ratio}" + (f", {memory:.0f} MB" if memory else ""), flush=True)
