"""Traces of any size and shape, for the benchmarks to work on."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import jac
import jep
from benchmarks.core import JWKS, KEY, WHO
from jep.canonical import Json

Shape = Literal["bushy", "deep", "wide"]

ENGAGEMENT_SIZE = 100


def unsigned(number: int, note: str = "") -> Json:
    engagement, rank = divmod(number, ENGAGEMENT_SIZE)
    what = {
        "claim": note or "Rückerstattung geprüft, 金额已核对",
        "engagement": f"order-{engagement}",
        "status": "failed" if rank == ENGAGEMENT_SIZE - 1 else "success",
        "amount": 1249.95 + number,
        "scores": [0.12, 0.5, 3.25],
    }
    return jep.judgment(WHO, what)


def events(count: int, shape: Shape = "bushy", note: str = "") -> Iterator[jep.Event]:
    """Events of about 800 bytes: many small trees, one long path, or one root with all below it."""
    family: list[jep.Event] = []
    for number in range(count):
        rank = number % ENGAGEMENT_SIZE
        if shape == "bushy":
            family = family if rank else []
            parents = family[rank // 3 : rank // 3 + 1]
        else:
            parents = family = family[-1:] if shape == "deep" else family[:1]
        event = jep.sign(jac.attach(unsigned(number, note), *parents), KEY)
        family.append(event)
        yield event


def write_trace(path: Path, count: int, shape: Shape = "bushy", note: str = "") -> Path:
    with path.open("wb") as file:
        file.writelines(event.json + b"\n" for event in events(count, shape, note))
    return path


def write_keys(folder: Path) -> Path:
    (path := folder / "keys.json").write_text(json.dumps(JWKS))
    return path
