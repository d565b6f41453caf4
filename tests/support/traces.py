"""Trace files, and verdicts on them without starting a process."""

import json

import jep
from jep.ledger.rules import Rules
from jepkit import audit
from tests.support.chains import KEYS


def write_trace(path, *records):
    """One a line: events, JSON values or bytes."""
    path.write_bytes(b"".join(_line(record) + b"\n" for record in records))
    return path


def _line(record):
    if isinstance(record, jep.Event):
        return record.json
    return record if isinstance(record, bytes) else json.dumps(record).encode()


def read_trace(path):
    return [json.loads(line) for line in path.read_bytes().split(b"\n") if line]


def options(keys=KEYS, evidence=(), jobs=1, **rules):
    """`keys` may be a folder, whose key files are then loaded."""
    if not isinstance(keys, jep.Keys):
        keys = jep.Keys.load(*sorted(keys.glob("keys*.json")))
    return audit.Options(keys=keys, evidence=evidence, jobs=jobs, rules=Rules(**rules))


def verify(*targets, **chosen):
    return audit.verify(*targets, options=options(**chosen))


def found(report):
    return [(finding.position, finding.code.removeprefix("ERR_")) for finding in report.findings]
