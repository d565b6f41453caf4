"""Reading a postgresql:// URL so that no part of its password can turn up in a message."""

import re
from contextlib import suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from jep.database import StoreError

_URL = re.compile(
    r"(?P<scheme>postgres(?:ql)?://)(?:(?P<user>[^@/?:]*)(?::[^@/?]*)?@)?"
    r"(?P<place>[^@?]*)(?:\?(?P<query>[^@]*))?"
)
_PRINTABLE = ("host=", "hostaddr=", "port=", "dbname=", "user=", "service=", "options=")
# libpq quotes these in its errors, so they must not hold a password that went astray.
_PLAUSIBLE = {"user": r"[^:=]*", "host": r"[^=]*", "port": r"[\d,]*", "dbname": r"[^:=]*"}
_STRAY = re.compile(r"password\s*=", re.IGNORECASE)


def parse(url: str) -> tuple[str, dict[str, Any]]:
    """The URL as it may be printed, and libpq's parameters. An error never quotes the URL."""
    if not url.startswith(("postgresql://", "postgres://")):
        raise StoreError(
            "a ledger's location is a file's path or a string that starts with postgresql://, "
            "and this is another kind of address (not shown, as it may hold a password)"
        )
    parameters = None
    with suppress(psycopg.Error, ValueError):  # their messages quote what they could not read
        parameters = conninfo_to_dict(url)
    parts = _URL.fullmatch(url)
    if parameters is None or parts is None or not _is_plausible(parameters):
        raise StoreError(
            "the postgresql:// URL is malformed (not shown, as it may hold a password). Write "
            "postgresql://USER:PASSWORD@HOST:PORT/DATABASE?NAME=VALUE with libpq's names, and "
            "percent-encode each @ / ? & = % and space in a value"
        )
    user = f"{parts['user']}@" if parts["user"] else ""
    query = "&".join(x for x in (parts["query"] or "").split("&") if x.startswith(_PRINTABLE))
    return f"{parts['scheme']}{user}{parts['place']}?{query}".removesuffix("?"), parameters


def _is_plausible(parameters: dict[str, Any]) -> bool:
    if any(_STRAY.search(value) for name, value in parameters.items() if "password" not in name):
        return False
    return all(re.fullmatch(form, parameters.get(name, "")) for name, form in _PLAUSIBLE.items())
