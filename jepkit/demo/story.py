"""The whole story, told by running the real commands."""

import os
import shutil
import sqlite3
import subprocess
import sys
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from jep.errors import JepError
from jepkit.demo.authority import throwaway_authority

_RECORD = "from jepkit.demo.agent import Path, run; run(Path('audit.db'))"
_CHECK = "--keys keys.json --expect head.checkpoint --tsa-root tsa-root.pem"


class Story:
    """Everything stays in `folder`, private keys too. `say` prints lines."""

    def __init__(self, folder: Path, say: Callable[..., None]) -> None:
        self._folder = folder.absolute()
        self._say = say
        self._home = "operator-keys"

    def tell(self) -> None:
        self._say("1. Three agents pay an invoice. Each call is signed into audit.db.")
        self._python("-c", _RECORD)
        self._jepkit("log audit.db")

        self._say("", "2. The money went to the wrong account. What led to that?")
        self._jepkit("review audit.db")

        self._say(
            "",
            "3. The operator has the ledger's head timestamped. This authority is a throwaway on",
            "   loopback, so its timestamp proves nothing about time.",
        )
        with throwaway_authority() as authority:
            (self._folder / "tsa-root.pem").write_bytes(authority.root_pem)
            self._jepkit(f"anchor audit.db --tsa {authority.url} --tsa-root tsa-root.pem")

        self._say("", "4. An auditor, who holds no private key, checks an export.")
        self._jepkit("keys audit.db", into="keys.json")
        self._jepkit("head audit.db", into="head.checkpoint")
        self._jepkit("export audit.db export")
        self._home = "auditor-has-no-keys"
        self._jepkit(f"verify export {_CHECK}")

        position = self._hide_a_failure()
        self._say("", f"5. In a copy, someone turns the failure at {position} into a success.")
        self._jepkit(f"verify edited.db {_CHECK}", status=1)
        self._say("", f"The edit was caught, at record {position}.")

    def _hide_a_failure(self) -> int:
        copy = shutil.copy(self._folder / "audit.db", self._folder / "edited.db")
        with closing(sqlite3.connect(copy)) as database, database:
            rows = database.execute("SELECT position, event FROM entries").fetchall()
            position, event = next(row for row in rows if b'"failed"' in row[1])
            edited = event.replace(b'"failed"', b'"success"')
            database.execute("UPDATE entries SET event = ? WHERE position = ?", (edited, position))
        return int(position)

    def _jepkit(self, command: str, *, into: str | None = None, status: int = 0) -> None:
        self._say("", f"$ jepkit {command}" + (f" > {into}" if into else ""))
        output = self._python("-m", "jepkit", *command.split(), status=status)
        if into:
            (self._folder / into).write_bytes(output)
        else:
            self._say(*output.decode().splitlines())

    def _python(self, *arguments: str, status: int = 0) -> bytes:
        environment = os.environ | {"JEPKIT_HOME": str(self._folder / self._home), "no_proxy": "*"}
        done = subprocess.run(
            [sys.executable, *arguments], cwd=self._folder, env=environment, capture_output=True
        )
        if done.returncode != status:
            said = (done.stderr or done.stdout).decode(errors="replace").strip()
            raise JepError(f"the demo stopped: {said[-400:]}")
        return done.stdout
