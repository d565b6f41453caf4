"""Filling ledgers, and rewriting them behind jepkit's back."""

import jep
from jep.ledger import Checkpoint, Entry, checkpoint, read
from jep.ledger.home import Home
from jep.ledger.merkle import Edge, leaf_hash
from jep.ledger.state import State
from jepkit.audit import Options, verify
from tests.support.stores import sql


def entry(key, what=None, who=None, **members):
    unsigned = jep.judgment(who or key.kid.rpartition("#")[0], what or {"claim": "ok"}, **members)
    return Entry(jep.sign(unsigned, key).json, key.public)


def add(ledger, count=1, actor="agent", **members):
    """Append events in one commit. Returns the position of the last."""
    key = ledger.signer(actor)
    return ledger.append([entry(key, who=actor, **members) for _ in range(count)])


def events(location):
    return [row[0] for row in sql(location, "SELECT event FROM entries ORDER BY position")]


def head(location):
    return Checkpoint.parse(sql(location, "SELECT checkpoint FROM head")[0][0])


def registry(location):
    with read(location) as view:
        return State.read(view).registry


def ledger_keys(location):
    """What `jepkit keys` prints."""
    return jep.Keys.of(tenure.key for tenure in registry(location).succession)


def stolen_key(location, actor=None):
    """An actor's newest private key, or the ledger's."""
    known = registry(location)
    return Home(known.origin).private_key(known.keys_of(actor or known.origin)[-1])


def resigned(data, key, **changes):
    fields = jep.parse(data) | changes
    del fields["sig"]
    return jep.sign(fields, key).json


def rewrite(location, entries, key=None):
    """Store `entries` with fitting hashes. With the ledger's key, sign a fitting head as well.

    Kept heads that would give the rewrite away are dropped.
    """
    edge, values, roots = Edge(), [], set()
    for position, data in enumerate(entries, 1):
        values += position, data, edge.append(leaf_hash(data))
        roots.add(edge.root())
    sql(location, "DELETE FROM entries")
    sql(location, f"INSERT INTO entries VALUES {','.join(['(?, ?, ?)'] * len(entries))}", values)
    for id, note in sql(location, "SELECT id, checkpoint FROM kept_heads"):
        if Checkpoint.parse(note).root not in roots:
            sql(location, "DELETE FROM kept_heads WHERE id = ?", [id])
    if key:
        note = checkpoint.sign(head(location).origin, edge.size, edge.root(), key)
        sql(location, "UPDATE head SET checkpoint = ?", [note])


def audit(target, **options):
    return verify(target, options=Options(**options))


def codes(report):
    return {finding.code for finding in report.findings}
