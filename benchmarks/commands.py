"""Every command at each size, start-up included: python -m benchmarks.commands [SIZE...].

Commands that read everything stand beside the reference validator or the signatures alone.
Commands that read little stand beside themselves at the smallest size, or a bare interpreter.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count, islice
from pathlib import Path

import psutil
from jep_conformance import jep_validate_07 as reference

import jep
from benchmarks import samples
from benchmarks.core import JWKS, KEY
from benchmarks.harness import costs, faster, race, workspace
from jep import jws
from jep.ledger import read
from jep.ledger.timestamp import client, load_certificates
from jepkit import ApprovalRequired, Recorder
from jepkit.demo.authority import throwaway_authority

SIZES = (1000, 100_000, 1_000_000)
LARGEST_SHAPE = 100_000  # `tree` holds its whole answer in memory
EXAMPLES = Path(__file__).parents[1] / "examples"


class Bench:
    """Runs commands in one folder, in which `keys.json` has the samples' key."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self.folder = folder
        samples.write_keys(folder)

    def run(self, command: str, into: str = os.devnull) -> None:
        with self._start(command, into):
            pass

    def best(self, command: str, rounds: int = 3) -> float:
        return race(lambda: self.run(command), rounds=rounds)[0]

    def weigh(self, command: str) -> tuple[float, float]:
        """Seconds, and the most megabytes resident in the command and its workers together."""
        start, peak = time.perf_counter(), 0
        with self._start(command, os.devnull) as process:
            family = [psutil.Process(process.pid)]
            for tick in count():
                with suppress(subprocess.TimeoutExpired):
                    process.wait(0.05)
                    break
                with suppress(psutil.Error):
                    if tick < 10 or tick % 20 == 0:
                        family[1:] = family[0].children()
                    peak = max(peak, sum(each.memory_info().rss for each in family))
        return time.perf_counter() - start, peak / 1e6

    @contextmanager
    def _start(self, command: str, into: str) -> Iterator[subprocess.Popen[bytes]]:
        arguments = [sys.executable, "-m", "jepkit", *command.split()]
        environment = os.environ | {"PYTHONPATH": str(EXAMPLES)}
        errors = self.folder / "errors"
        with (
            (self.folder / into).open("wb") as out,
            errors.open("wb") as err,
            subprocess.Popen(
                arguments, cwd=self.folder, env=environment, stdout=out, stderr=err
            ) as process,
        ):
            yield process
        if status := process.returncode:
            raise RuntimeError(f"jepkit {command} exited with {status}: {errors.read_text()}")


def start_up(code: str = "") -> float:
    return race(lambda: subprocess.run([sys.executable, "-c", code], check=True), rounds=9)[0]


def per_event(trace: Path, most: int = 5000) -> tuple[float, float]:
    """Seconds an event for the reference validator, which keeps no state, and for libsodium."""
    with trace.open("rb") as file:
        lines = list(islice(file, most))
    event = jep.Event(lines[-1].strip())
    _, message, signature = jws.split(event.fields["sig"], event.payload)

    def peer() -> None:
        for line in lines:
            result = reference.validate_event(reference.parse_json(line.decode()), keys=JWKS)
            assert result["status"] == "valid"

    [bare] = race(lambda: KEY.public.verifies(message, signature), calls=50)
    return race(peer, rounds=3)[0] / len(lines), bare


def whole(bench: Bench, size: int, label: str, trace: Path, everything: bool) -> None:
    """The commands that read every event."""
    peer, bare = (seconds * size for seconds in per_event(trace, 5000 if size > 1000 else 200))
    peer += start_up(f"import {reference.__name__}")
    for name, command in {
        "verify a trace": f"verify {trace} --keys keys.json",
        "append": f"append a.db {trace} --keys keys.json",
        "verify a ledger": "verify a.db",
    }.items():
        seconds, memory = bench.weigh(command)
        faster(f"{name}, {label}", seconds, "reference validator", peer, memory=memory)
    others = {"export": "export a.db export", "review": "review a.db"}
    if size <= LARGEST_SHAPE:
        others["tree"] = "tree a.db"
    if everything:
        others |= {
            "verify an export": "verify export",
            "stats": "stats a.db",
            "trace --file": f"trace a.db --file {jep.digest(b'a document')}",
            "report": "report a.db -o report.html",
            "backup or copy": "backup a.db backup.db",
            "erase": "erase a.db --expired",
        }
    for name, command in others.items():
        seconds, memory = bench.weigh(command)
        costs(f"{name}, {label}", seconds, "its signatures alone", bare, memory=memory)
    shutil.rmtree(bench.folder / "export")
    (bench.folder / "backup.db").unlink(missing_ok=True)


def little(bench: Bench, size: int, tsa: str) -> dict[str, float]:
    """The commands whose cost should not depend on the ledger's size."""
    for example in ("false_claim", "bank_change"):
        command = [sys.executable, EXAMPLES / f"{example}.py", "a.db"]
        subprocess.run(command, cwd=bench.folder, check=True, stdout=subprocess.DEVNULL)
    bench.run("head a.db", into="head")
    bench.run(f"prove a.db {size // 2} --bundle", into="bundle.json")
    with read(bench.folder / "a.db") as view:
        middle = jep.Event(view.entry(size // 2))
    commands = {
        "head": "head a.db",
        "keys": "keys a.db",
        "show": f"show a.db {middle.hash[7:19]}",
        "filtered log": "log a.db --engagement order-7 --status failed",
        "log": "log a.db --limit 50",
        "prove": f"prove a.db {size // 2}",
        "verify a bundle": "verify bundle.json",
        "trace": f"trace a.db {size // 2}",
        "explain": "explain a.db",
        "config": "config a.db",
        "replay": "replay a.db --rule false_claim:edit_again --agent editor",
        "anchor": f"anchor a.db --tsa {tsa} --tsa-root ../root.pem",
        "rotate": "rotate a.db clerk",
    }
    timed = {name: bench.best(command) for name, command in commands.items()}
    with _witness(bench) as options:
        timed["cosign"] = bench.best(f"cosign a.db {options}")
    return timed | {"revoke": bench.best("revoke a.db editor", rounds=1)}


@contextmanager
def _witness(bench: Bench) -> Iterator[str]:
    bench.run("keys a.db --vkey", into="vkey")
    vkey = (bench.folder / "vkey").read_text().strip()
    command = [sys.executable, "-m", "jepkit", "witness", "w", "--log", vkey, "--port", "0"]
    with subprocess.Popen([*command, "--json"], cwd=bench.folder, stdout=subprocess.PIPE) as server:
        assert server.stdout
        told = json.loads(b"".join(iter(server.stdout.readline, b"}\n")) + b"}")
        try:
            yield f"--witness-url {told['url']} --witness {told['vkey']}"
        finally:
            server.terminate()


def sizeless(bench: Bench, interpreter: float, tsa: str) -> None:
    bench.run("keygen --kid agent:planner#2 --out key.jwk")
    unsigned = (jep.canonicalize(samples.unsigned(number)) + b"\n" for number in range(20_000))
    (bench.folder / "unsigned.jsonl").write_bytes(b"".join(unsigned))
    [bare] = race(lambda: KEY.sign(bytes(1000)), calls=100)
    ours = bench.best("sign --key key.jwk unsigned.jsonl")
    costs("sign, 20,000 events", ours, "its signatures alone", 20_000 * bare)
    roots = load_certificates((bench.folder.parent / "root.pem").read_bytes())
    (bench.folder / "token").write_bytes(client.request(b"", tsa, roots)[0])
    _ask_for_approval(bench)
    for command in (
        "keygen --kid a#1 --out new.jwk",
        f"timestamp token --digest {jep.digest(b'')[7:]} --tsa-root ../root.pem",
        "approve request --key alice.jwk --yes",
        "conformance",
        "demo",
    ):
        seconds = bench.best(command, rounds=1)
        costs(command.split()[0], seconds, "a bare interpreter", interpreter)


def _ask_for_approval(bench: Bench) -> None:
    bench.run("keygen --kid alice#1 --out alice.jwk", into="approvers")
    with Recorder(bench.folder / "gated.db", approvers=bench.folder / "approvers") as recorder:
        try:
            recorder.trace("billing", "refund", requires_approval=True)(lambda cents: None)(2500)
        except ApprovalRequired as pending:
            (bench.folder / "request").write_text(pending.request)


def main(*sizes: int) -> None:
    sizes = sizes or SIZES
    interpreter = start_up()
    with workspace() as folder, throwaway_authority() as authority:
        (folder / "root.pem").write_bytes(authority.root_pem)
        sizeless(Bench(folder / "sizeless"), interpreter, authority.url)
        smallest: dict[str, float] = {}
        for size in sizes:
            bench = Bench(folder / "sized")
            whole(bench, size, f"{size:,}", samples.write_trace(bench.folder / "t", size), True)
            timed = little(bench, size, authority.url)
            for name, seconds in timed.items():
                if smallest:
                    costs(f"{name}, {size:,}", seconds, f"at {sizes[0]:,}", smallest[name], 2)
                else:
                    limit = 20 if name == "head" else 0
                    costs(f"{name}, {size:,}", seconds, "a bare interpreter", interpreter, limit)
            smallest = smallest or timed
            shutil.rmtree(bench.folder)
        size = min(max(sizes), LARGEST_SHAPE)
        cases = [(size, "deep", ""), (size, "wide", ""), (1000, "bushy", "é" * 50_000)]
        for events, shape, note in cases:
            bench = Bench(folder / "shaped")
            trace = samples.write_trace(bench.folder / "t", events, shape, note)
            whole(bench, events, f"{events:,} {'of 100 KB' if note else shape}", trace, False)
            shutil.rmtree(bench.folder)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
