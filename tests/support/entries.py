"""Small signed entries for tests of storage."""

import jep
from jep.ledger import Entry, read


def entries(ledger, count=1, evidence=()):
    key = ledger.signer("agent:a")
    events = (jep.sign(jep.judgment("agent:a", {"number": n}), key) for n in range(count))
    return [Entry(event.json, key.public, evidence) for event in events]


def copies_of(location, entry):
    with read(location) as view:
        return sum(data == entry.data for _, data, _ in view.entries())
