"""The adapter and effect probe of the official conformance suite (protocol `jep-byoi/1`).

Run as `python -m jep.byoi adapter` or `python -m jep.byoi probe`. Each reads one JSON request from
standard input and writes one response. The effect is a row in the table `effects`.
"""

import json
import sqlite3
import sys
from contextlib import closing, suppress
from pathlib import Path

import jep
from jep.acceptance import SqliteState, accept
from jep.acceptance_state import SqliteTransaction
from jep.canonical import Json
from jep.jws import BASELINE
from jep.profile import CORE

_SUPPORTED = {"adapter_protocol": "jep-byoi/1", "profile": CORE.name, "signature_class": BASELINE}

# An outage takes the state's folder away, as when a volume is unmounted.
_MOUNTED, _DETACHED, _FILE = "mounted", "detached", "state.db"


def adapter(request: Json) -> Json:
    match request:
        case {"operation": "validate", "mode": "archival"}:
            result = jep.validate(request["event_json"], jep.Keys(request["keys"]))
            return {"result": result.to_dict()}
        case {"operation": "validate", "mode": "acceptance"}:
            return {"result": _deliver(request).to_dict()}
        case {"operation": "produce"}:
            key = jep.SigningKey.generate("byoi")
            event = jep.sign(request["unsigned_event"], key)
            return {"event_json": event.json.decode(), "keys": {key.kid: key.public_jwk()}}
        case {"operation": "set_state_availability"}:
            _set_availability(Path(request["state_dir"]), request["available"])
            return {"configured": True}
    return {"unsupported": "this operation or mode"}


def probe(request: Json) -> Json:
    """Counts committed effects with plain SQLite, also while their folder is detached."""
    if request["operation"] != "observe_effects":
        return {"unsupported": "this operation"}
    count = 0
    for path in Path(request["state_dir"]).resolve().glob(f"*/{_FILE}"):
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
            if database.execute("SELECT 1 FROM sqlite_master WHERE name = 'effects'").fetchall():
                query = "SELECT count(*) FROM effects WHERE domain = ?"
                count += database.execute(query, [request["acceptance_domain"]]).fetchone()[0]
    return {"effect_count": count}


def _deliver(request: Json) -> jep.Result:
    folder, domain = Path(request["state_dir"], _MOUNTED), request["acceptance_domain"]

    def effect(event: jep.Event, transaction: SqliteTransaction) -> None:
        # No constraint here: a repeated effect must show as a second row.
        transaction.execute("CREATE TABLE IF NOT EXISTS effects (domain TEXT, event_hash TEXT)")
        transaction.execute("INSERT INTO effects VALUES (?, ?)", (domain, event.hash))

    with suppress(FileExistsError):
        folder.mkdir()
    with SqliteState(folder / _FILE, domain, create=True) as state:
        return accept(request["event_json"], jep.Keys(request["keys"]), state, effect)


def _set_availability(root: Path, available: bool) -> None:
    mounted, detached = root / _MOUNTED, root / _DETACHED
    if available and detached.exists():
        mounted.unlink()
        detached.rename(mounted)
    elif not available and not detached.exists():
        mounted.mkdir(exist_ok=True)
        mounted.rename(detached)
        mounted.touch()  # so that no fresh state can be made in its place


def main(arguments: list[str]) -> int:
    if arguments not in (["adapter"], ["probe"]):
        print("usage: python -m jep.byoi adapter|probe < request.json", file=sys.stderr)
        return 2
    try:
        # Not the strict parser: `event_json` may hold lone surrogates, which are ours to judge.
        request = dict(json.load(sys.stdin.buffer))
        if other := [name for name, ours in _SUPPORTED.items() if request.get(name, ours) != ours]:
            response = {"unsupported": f"this {other[0]}"}
        else:
            response = adapter(request) if arguments == ["adapter"] else probe(request)
    except (jep.JepError, KeyError, OSError, TypeError, ValueError, sqlite3.Error) as error:
        print(f"cannot serve the request: {type(error).__name__}: {error}", file=sys.stderr)
        return 2
    print(json.dumps(response))
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
