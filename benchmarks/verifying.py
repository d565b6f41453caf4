"""`verify` and `append` against their stated targets.

Set JEPKIT_BENCH_POSTGRES to the URL of an empty database to time appends there too.
"""

import os
import subprocess
import sys
import time
from functools import partial
from itertools import islice
from pathlib import Path

import jep
from benchmarks import samples
from benchmarks.commands import Bench
from benchmarks.core import KEY, KEYS, sample_event
from benchmarks.harness import costs, faster, race, workspace
from jep.ledger import Ledger
from jepkit.audit import Options
from jepkit.importing import append

_REFERENCE = """
import sys
from jep_conformance.jep_validate_07 import load_keys, parse_json, validate_event
keys = load_keys("keys.json")
with open(sys.argv[1], "rb") as lines:
    for line in lines:
        assert validate_event(parse_json(line.decode()), keys=keys)["status"] == "valid"
"""


def write_parts(folder: Path, *sizes: int) -> list[Path]:
    """One trace, cut into files of these sizes."""
    events, paths = samples.events(sum(sizes)), []
    for number, size in enumerate(sizes):
        paths.append(path := folder / f"part-{number}.jsonl")
        with path.open("wb") as file:
            file.writelines(event.json + b"\n" for event in islice(events, size))
    return paths


def against_the_reference(bench: Bench) -> None:
    """On the events of `core`, and on events with links, which the reference does not follow."""
    plain = bench.folder / "plain.jsonl"
    plain.write_bytes(b"".join(jep.sign(sample_event(n), KEY).json + b"\n" for n in range(50_000)))
    for name, trace in {
        "events": plain,
        "linked events": write_parts(bench.folder, 50_000)[0],
    }.items():
        ours = partial(bench.run, f"verify {trace} --keys keys.json")
        peer = partial(
            subprocess.check_call, [sys.executable, "-c", _REFERENCE, trace], cwd=bench.folder
        )
        we, they = race(ours, peer, rounds=3)
        faster(f"jepkit verify, 50,000 {name}", we, "reference validator", they, 5)


def watching(bench: Bench) -> None:
    old, new = write_parts(bench.folder, 198_000, 2000)
    bench.run(f"append a.db {old} --keys keys.json")
    bench.run("head a.db", into="head")
    bench.run(f"append a.db {new} --keys keys.json")
    since, full = race(
        lambda: bench.run("verify a.db --since head"), lambda: bench.run("verify a.db"), rounds=2
    )
    faster("verify --since, 1% of 200,000 new", since, "a full verify", full, 5)


def memory(bench: Bench) -> None:
    peaks = []
    for size in (8000, 80_000):
        [trace] = write_parts(bench.folder, size)
        commands = f"append {size}.db {trace} --keys keys.json", f"verify {size}.db"
        peaks.append([bench.weigh(each)[1] for each in (*commands, f"export {size}.db {size}")])
    for name, small, large in zip(("append", "verify", "export"), *peaks, strict=True):
        verdict = "met" if large - small < 40 else "MISSED"
        print(f"{name}: {small:.0f} MB at 8,000, {large:.0f} MB at 80,000 (limit +40: {verdict})")


def appending(bench: Bench, store: str, location: str | Path) -> None:
    """Each batch is verified, linked to those before, and synced."""
    parts = write_parts(bench.folder, *[10_000] * 10)
    options = Options(keys=KEYS, jobs=os.cpu_count() or 1)
    with Ledger(location) as ledger:
        start = time.perf_counter()
        for part in parts:
            assert append(ledger, part, options=options).added == 10_000
        each = (time.perf_counter() - start) / 100_000
    costs(f"append in batches of 10,000, {store}", each, "10,000 a second", 1e-4, 1)


def main() -> None:
    with workspace() as folder:
        for measure in (against_the_reference, watching, memory):
            measure(Bench(folder / measure.__name__))
        appending(Bench(folder / "sqlite"), "SQLite", folder / "batches.db")
        if url := os.environ.get("JEPKIT_BENCH_POSTGRES"):
            appending(Bench(folder / "postgres"), "PostgreSQL", url)


if __name__ == "__main__":
    main()
