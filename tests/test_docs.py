"""The manual's examples run as written, and its links and command list are true."""

import os
import re
import shutil
import subprocess
import sys
from itertools import groupby
from pathlib import Path

import pytest

from jepkit.demo.authority import throwaway_authority
from tests.support import require
from tests.support.cli import jepkit

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("spec_notes/*.md")]

# A loopback authority stands in for the default one, and --yes for a person at a terminal.
PRELUDE = """set -eu
python() { "$PYTHON" "$@"; }
jepkit() {
  case "$1" in
    anchor) "$PYTHON" -m jepkit "$@" --tsa "$TSA" --tsa-root root.pem ;;
    verify) "$PYTHON" -m jepkit "$@" --tsa-root root.pem ;;
    approve) "$PYTHON" -m jepkit "$@" --yes ;;
    *) "$PYTHON" -m jepkit "$@" ;;
  esac
}
"""


@pytest.mark.parametrize(
    ("page", "last_says"),
    [("README.md", "VALID: export"), ("docs/auditing.md", "VALID"), ("docs/library.md", "valid")],
)
def test_examples_run(page, last_says, tmp_path):
    assert last_says in run(blocks_of(page), tmp_path)


def test_the_first_approval_runs(tmp_path):
    keygen, (_, program), commands = blocks_of("docs/approvals.md")[:3]
    (tmp_path / "refund.py").write_text(program)
    assert "refunded A-17\nVALID" in run([keygen, commands], tmp_path)


def blocks_of(page):
    return re.findall(r"^```(python|sh)\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.M | re.S)


def run(blocks, tmp_path):
    """Neighbouring blocks of one language are one program. Returns what the last one printed."""
    require(bash := shutil.which("bash"), "bash")
    with throwaway_authority() as authority:
        (tmp_path / "root.pem").write_bytes(authority.root_pem)
        environment = os.environ | {"PYTHON": sys.executable, "TSA": authority.url}
        for language, group in groupby(blocks, key=lambda block: block[0]):
            code = "\n".join(text for _, text in group)
            command = (
                [sys.executable, "-c", code]
                if language == "python"
                else [bash, "-c", PRELUDE + code]
            )
            done = subprocess.run(
                command, cwd=tmp_path, env=environment, capture_output=True, text=True
            )
            assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


def test_the_reference_lists_every_command():
    offered = set(re.findall(r"^│ ([a-z]+) {2,}[A-Z]", jepkit("--help").out, re.M))
    listed = set(re.findall(r"^\| `([a-z]+)", (ROOT / "docs/commands.md").read_text("utf-8"), re.M))
    assert offered == listed
