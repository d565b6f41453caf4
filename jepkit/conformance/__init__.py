"""Running conformance vectors, in the format that vectors/README.md describes."""

import os
import tempfile
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import orjson

from jep.canonical import Json
from jep.errors import JepError
from jep.files import StrPath, read_text
from jepkit.conformance.operations import perform

FORMAT = 1
MANIFEST = "manifest.json"


class Outcome(NamedTuple):
    """Falsy unless the case passed."""

    id: str
    expected: Json
    actual: Json

    def __bool__(self) -> bool:
        return self.actual == self.expected


def own_vectors() -> Path:
    """A wheel holds them in this package; a checkout has them at its top."""
    here = Path(__file__).parent
    return here / "vectors" if (here / "vectors").is_dir() else here.parents[1] / "vectors"


def run(folder: StrPath | None = None) -> list[Outcome]:
    """Raises `JepError` if `folder` holds no vectors, or a case cannot be run."""
    root = Path(folder or own_vectors())
    cases = _cases(root / MANIFEST)
    # A case names all that it trusts, so the user's own keys must not stand in.
    with tempfile.TemporaryDirectory() as home, patch.dict(os.environ, JEPKIT_HOME=home):
        return [_run(case, root, number) for number, case in enumerate(cases, 1)]


def _cases(path: Path) -> list[Any]:
    try:
        manifest = orjson.loads(read_text(path))
    except orjson.JSONDecodeError as error:
        raise JepError(f"{path} is not JSON: {error}") from None
    if not isinstance(manifest, dict) or manifest.get("jepkit_vectors") != FORMAT:
        raise JepError(f'{path} is no manifest of ours: it lacks "jepkit_vectors": {FORMAT}')
    if not (isinstance(cases := manifest.get("cases"), list) and cases):
        raise JepError(f"{path} lists no cases")
    return cases


def _run(case: Any, root: Path, number: int) -> Outcome:
    place = f"case {number} of {root / MANIFEST}"
    try:
        files = {role: _inside(root, name) for role, name in case.get("files", {}).items()}
        result = perform(case["operation"], files, case.get("values", {}))
        expected = case["expected"]
        if not expected.keys() >= {"status", "codes"}:
            raise JepError("it must expect a status and codes")
        actual = {name: result[name] for name in expected}
        return Outcome(case["id"], expected, actual)
    except JepError as error:
        raise JepError(f"{place}: {error}") from None
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise JepError(f"{place} is malformed: {error!r}") from None


def _inside(root: Path, name: str) -> Path:
    path = (root / name).resolve()
    if not (path.is_relative_to(root.resolve()) and path.exists()):
        raise JepError(f"{name} is not in that folder")
    return path
