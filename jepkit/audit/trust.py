"""Whose word an auditor has for a ledger's key. Keys found in the ledger itself are nobody's."""

from jep.keys import Keys
from jep.ledger.home import Home
from jep.ledger.statements import ORIGIN_PREFIX


def trusted_keys(origin: str, given: Keys) -> tuple[Keys, str]:
    """The keys to judge a ledger by, and where they come from.

    An auditor who names a ledger's key means that ledger, so nothing local then stands in.
    """
    if any(key.kid.startswith(ORIGIN_PREFIX) or key.belongs_to(origin) for key in given):
        return given, "--keys"
    return Home(origin).trusted(), "JEPKIT_HOME"
