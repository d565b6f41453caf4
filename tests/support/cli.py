"""Running the command as a user would."""

import json
import os
import subprocess
import sys
from typing import NamedTuple


class Run(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def codes(self):
        return {finding["code"] for finding in self.json["findings"]}


def jepkit(*arguments, status=0, input=None, home=None, cwd=None):
    """Fails on a traceback, or on another exit status than `status`, unless that is None."""
    done = subprocess.run(
        [sys.executable, "-m", "jepkit", *map(str, arguments)],
        input=input.encode() if isinstance(input, str) else input or b"",
        capture_output=True,
        env=os.environ | ({"JEPKIT_HOME": str(home)} if home else {}),
        cwd=cwd,
    )
    run = Run(done.returncode, done.stdout.decode(errors="replace"), done.stderr.decode())
    assert "Traceback" not in run.err, run.err
    assert status in (None, run.status), run
    return run
