"""HJS: evidence references, behavior records, manifests and archive receipts for JEP events.

    unsigned = hjs.bind_record(jep.judgment(who, what), hjs.behavior_record(who, "decision"))
    jep.validate(jep.sign(unsigned, key), keys, extensions=hjs.HANDLERS)

A valid receipt shows that digests and structure agree, and nothing about truth or liability.
"""

from hjs.archive import archive_receipt, bundle, validate_bundle, validate_event, validate_receipt
from hjs.common import Result
from hjs.evidence import (
    EVIDENCE_REFS,
    attach_evidence,
    error_digest,
    input_digest,
    output_digest,
    read_evidence,
)
from hjs.extensions import HANDLERS, digests
from hjs.manifests import manifest, validate_manifest
from hjs.privacy import PRIVACY, RETENTION, attach_privacy, attach_retention, private_who
from hjs.records import (
    RECEIPT,
    behavior_record,
    bind_record,
    check_record,
    record_digest,
    validate_record,
)

__all__ = [
    "EVIDENCE_REFS",
    "HANDLERS",
    "PRIVACY",
    "RECEIPT",
    "RETENTION",
    "Result",
    "archive_receipt",
    "attach_evidence",
    "attach_privacy",
    "attach_retention",
    "behavior_record",
    "bind_record",
    "bundle",
    "check_record",
    "digests",
    "error_digest",
    "input_digest",
    "manifest",
    "output_digest",
    "private_who",
    "read_evidence",
    "record_digest",
    "validate_bundle",
    "validate_event",
    "validate_manifest",
    "validate_receipt",
    "validate_record",
]
