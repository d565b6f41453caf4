"""The vectors are current, complete, and agreed by code other than ours."""

import json
import re
import shutil
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing, suppress
from pathlib import Path

import pytest

from jepkit import conformance
from tests.support import core, require
from tests.support.cli import jepkit

ROOT = Path(__file__).parents[3]
VECTORS = ROOT / "vectors"
CASES = json.loads((VECTORS / "manifest.json").read_bytes())["cases"]
CODE = r"(?:HJS_ERR|ERR|WARN)_[A-Z0-9_]+"

WITHOUT_VECTOR = {
    # These need a store or a witness that is running.
    "ERR_ACCEPTANCE_STATE_UNAVAILABLE",
    "ERR_WITNESS_FORK",
    "ERR_WITNESS_ROLLBACK",
    # These refuse a call or a command, and are no verdict on a file.
    "ERR_ALREADY_RUN",
    "ERR_ARGUMENTS_UNFIT",
    "ERR_CONFIGURATION_MISSING",
    "ERR_DECLINED",
    "ERR_ENVELOPE_INCOMPLETE",
    "ERR_RATE_LIMITED",
}


def emitted_codes():
    files = (
        path for name in ("jep", "jac", "hjs", "jepkit") for path in (ROOT / name).rglob("*.py")
    )
    return {code for path in files for code in re.findall(f'"({CODE})"', path.read_text("utf-8"))}


def data_in(folder):
    paths = [folder / "manifest.json", *filter(Path.is_file, (folder / "inputs").rglob("*"))]
    return {path.relative_to(folder): content_of(path) for path in paths}


def content_of(path):
    """A database's bytes depend on the version of SQLite, and its rows do not."""
    if (data := path.read_bytes()).startswith(b"SQLite"):
        with closing(sqlite3.connect(":memory:")) as db, suppress(sqlite3.DatabaseError):
            db.deserialize(data)
            return "".join(db.iterdump()).encode()
    return data


def test_all_pass_without_the_users_home(home):
    # Were this read, it would stop the case that has no trusted key.
    origin = (VECTORS / "inputs/ledger/honest.target/checkpoint").read_text("utf-8").split()[0]
    (trusted := home / "ledgers" / origin.replace("/", "-") / "trusted").mkdir(parents=True)
    (trusted / "key.json").write_text("not JSON")
    before = sorted(home.rglob("*"))
    outcomes = conformance.run()
    assert [outcome for outcome in outcomes if not outcome] == []
    assert (len(outcomes), sorted(home.rglob("*"))) == (len(CASES), before)


def test_the_committed_files_are_what_the_generator_writes(tmp_path):
    subprocess.run([sys.executable, VECTORS / "generate.py", tmp_path], check=True)
    fresh = data_in(tmp_path)
    assert fresh == data_in(VECTORS), "run vectors/generate.py"
    assert sum(map(len, fresh.values())) < 900_000


def test_every_code_has_a_vector():
    results = [case["expected"] for case in CASES]
    covered = {code for each in results for code in each["codes"] + each.get("warnings", [])}
    assert emitted_codes() - covered == WITHOUT_VECTOR, "see vectors/README.md"


def test_every_code_has_one_line_in_the_manual():
    rows = re.findall(
        rf"^\| `({CODE})` \| .+ \| .+ \|$", (ROOT / "docs/codes.md").read_text("utf-8"), re.M
    )
    assert sorted(rows) == sorted(emitted_codes())


@pytest.mark.parametrize(
    "case", [case for case in CASES if case["id"].startswith("core/")], ids=lambda case: case["id"]
)
def test_the_reference_validator_agrees(case):
    event, keys = ((VECTORS / case["files"][role]).read_bytes() for role in ("event", "keys"))
    if case["id"] == "core/not-utf8":
        with pytest.raises(UnicodeDecodeError):
            event.decode()
        return
    theirs, expected = core.reference_result(event, json.loads(keys)), case["expected"]
    codes = [error["code"] for error in theirs["errors"]]
    assert (theirs["status"], codes) == (expected["status"], expected["codes"])
    if steps := case.get("baseline"):
        assert core.reference.canonicalize(steps["unsigned"]).decode() == steps["payload"]
        assert steps["sig"].startswith(core.b64(steps["header"].encode()) + "..")
        assert (json.loads(event)["sig"], theirs["event_hash"]) == (
            steps["sig"],
            expected["event_hash"],
        )


def test_openssl_accepts_the_anchor():
    require(shutil.which("openssl"), "openssl")
    [files] = (case["files"] for case in CASES if case["id"] == "ledger/anchored")
    anchor = f"{files['target']}/anchors/1"
    inputs = "-data", f"{anchor}.checkpoint", "-in", f"{anchor}.tsr", "-CAfile", files["tsa_root"]
    assert subprocess.run(["openssl", "ts", "-verify", *inputs], cwd=VECTORS).returncode == 0


def manifest(*cases):
    return json.dumps({"jepkit_vectors": 1, "cases": cases})


def test_a_wrong_expectation_fails(tmp_path):
    case = next(case for case in CASES if case["id"] == "hjs/bundle")
    wrong = case | {"id": "wrong", "expected": {"status": "valid", "codes": ["HJS_ERR_INPUT"]}}
    (tmp_path / "manifest.json").write_text(manifest(case, wrong))
    report = jepkit("conformance", tmp_path, "--json", status=1).json
    assert [(each["id"], each["passed"]) for each in report["cases"]] == [
        ("hjs/bundle", True),
        ("wrong", False),
    ]


@pytest.mark.parametrize(
    "text",
    [
        None,
        "",
        '{"cases": [1]}',
        manifest(),
        manifest(1),
        manifest(CASES[0]),
        manifest(CASES[0] | {"files": {"event": __file__, "keys": __file__}}),
        manifest({"id": "x", "operation": "jac.events", "values": {"events": []}, "expected": {}}),
    ],
    ids=range(8),
)
def test_a_folder_without_usable_vectors_could_not_run(tmp_path, text):
    if text is not None:
        (tmp_path / "manifest.json").write_text(text)
    assert jepkit("conformance", tmp_path, status=2).out == ""


def test_a_wheel_carries_the_vectors(tmp_path):
    require(shutil.which("uv"), "uv")
    subprocess.run(["uv", "build", "-q", "--offline", "--wheel", "-o", tmp_path, ROOT], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(installed := tmp_path / "installed")
    assert data_in(installed / "jepkit/conformance/vectors") == data_in(VECTORS)
    assert f"{len(CASES)} of {len(CASES)} " in jepkit("conformance", cwd=installed).out
