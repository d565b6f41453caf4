"""JAC v0.5 and HJS, each by its own validation."""

from generator.core import KEYS, PLAIN
from generator.signing import NOWHERE, WHEN, canonical, digest, event, without
from generator.suite import VALID, indeterminate, invalid

CHAIN = "https://jac.org/chain"
ROOT = {"based_on_type": "chain-root", "relation": "chain-root"}
BREAK = {"based_on_type": "declared-break", "relation": "declared-break"}


def link(parent):
    return {"based_on": parent, "based_on_type": "jep-event", "relation": "derived-from"}


def fragment(*events):
    header = {"jac": "0.5", "type": "chain-fragment", "canonicalization": "rfc8785"}
    return header | {"event_count": len(events), "events": events, "fragment_hash": digest(events)}


def add_to(suite):
    for part in _links, _fragments, _receipts, _records:
        part(suite)


def _links(suite):
    def add(name, expected, subject):
        text = subject if isinstance(subject, str) else canonical(subject).decode()
        suite.add(f"jac/{name}", "jac.event", expected, values={"text": text})

    def critical(body):
        return event(ext={CHAIN: body}, ext_crit=[CHAIN])

    for name, body in ("root", ROOT), ("link", link(NOWHERE)), ("break", BREAK):
        add(name, VALID | {"warnings": []}, critical(body))
    advisory = VALID | {"warnings": ["WARN_JAC_CHAIN_NOT_CRITICAL"]}
    add("not-critical", advisory, event(ext={CHAIN: ROOT}))
    for name, code, subject in [
        ("not-i-json", "ERR_JAC_JSON", '{"what":"\\ud800"}'),
        ("not-an-object", "ERR_JAC_EVENT_TYPE", []),
        ("ext-not-an-object", "ERR_JAC_EXT_TYPE", event(ext=[])),
        ("critical-twice", "ERR_JAC_EXT_CRIT_TYPE", event(ext_crit=[CHAIN, CHAIN])),
        ("critical-absent", "ERR_JAC_CRITICAL_EXTENSION_MISSING", event(ext_crit=[CHAIN])),
        ("no-link", "ERR_JAC_CHAIN_EXTENSION_MISSING", PLAIN),
        ("unknown-member", "ERR_JAC_EXTENSION_SCHEMA", critical(ROOT | {"weight": 1})),
        ("half-a-root", "ERR_JAC_DECLARATION_MISMATCH", critical(ROOT | {"relation": "caused-by"})),
        ("no-parent", "ERR_JAC_PARENT_MISSING", critical(link(None))),
        ("root-with-parent", "ERR_JAC_ROOT_HAS_PARENT", critical(ROOT | {"based_on": NOWHERE})),
        ("short-digest", "ERR_JAC_PARENT_DIGEST_INVALID", critical(link("sha256:abcd"))),
    ]:
        add(name, invalid(code), subject)


def _fragments(suite):
    root = event(ext={CHAIN: ROOT})
    for name, expected, events in [
        ("events", VALID, [root]),
        ("no-events", invalid("ERR_JAC_FRAGMENT_INPUT"), []),
        ("an-event-without-link", invalid("ERR_JAC_FRAGMENT_INVALID"), [root, PLAIN]),
    ]:
        suite.add(f"jac/{name}", "jac.events", expected, values={"events": events})
    for name, expected, changes in [
        ("fragment", VALID, {}),
        ("fragment-hash", invalid("ERR_JAC_FRAGMENT_HASH"), {"fragment_hash": NOWHERE}),
        ("fragment-count", invalid("ERR_JAC_FRAGMENT_HASH"), {"event_count": 2}),
    ]:
        values = {"fragment": fragment(root) | changes}
        suite.add(f"jac/{name}", "jac.fragment", expected, values=values)


RECEIPT = {
    "hjs": "0.5",
    "type": "hjs.archive_receipt",
    "profile": "jep-profile:hjs-archive:0",
    "archive_actor": "archive",
    "jep_event_hash": digest(PLAIN),
    "receipt_time": WHEN,
    "archive_time": WHEN,
}
BUNDLE = {
    "hjs": "0.5",
    "type": "hjs.receipt_bundle",
    "jep_event": PLAIN,
    "archive_receipt": RECEIPT,
}


def _receipts(suite):
    for name, expected, changes in [
        ("receipt", VALID, {}),
        ("receipt-time-as-text", invalid("HJS_ERR_RECEIPT_SCHEMA"), {"receipt_time": "now"}),
        ("receipt-blank-actor", invalid("HJS_ERR_RECEIPT_INPUT"), {"archive_actor": " "}),
        (
            "receipt-other-event",
            invalid("HJS_ERR_EVENT_HASH_MISMATCH"),
            {"jep_event_hash": NOWHERE},
        ),
    ]:
        values = {"receipt": RECEIPT | changes, "event": PLAIN}
        suite.add(f"hjs/{name}", "hjs.receipt", expected, values=values)
    for name, expected, bundle in [
        ("bundle", VALID, BUNDLE),
        ("bundle-no-receipt", invalid("HJS_ERR_BUNDLE_SCHEMA"), without(BUNDLE, "archive_receipt")),
    ]:
        suite.add(f"hjs/{name}", "hjs.bundle", expected, values={"bundle": bundle})
    for name, expected, subject, signature in [
        ("event", VALID, PLAIN, PLAIN["sig"]),
        ("event-not-an-object", invalid("HJS_ERR_INPUT"), [], None),
        ("event-other-signature", invalid("HJS_ERR_SIGNATURE_MISMATCH"), PLAIN, event("e2")["sig"]),
    ]:
        values = {"event": subject, "signature": signature}
        suite.add(f"hjs/{name}", "hjs.event", expected, {"keys.json": KEYS}, values)


def _records(suite):
    asked = digest(b"asked")
    record = {
        "hjs_record": "1",
        "record_type": "behavior",
        "agent": {"id": "alice"},
        "action": {"type": "tool_call"},
        "created_at": WHEN,
        "evidence": {"inputs": [{"digest": asked}]},
    }
    binding = {
        "profile": "HJS-Core-1",
        "record_type": "hjs-behavior-record",
        "record_digest": digest(record),
    }
    bound = event(what=digest(record), ext={"https://hjs.org/receipt": binding})
    for name, expected, given, text in [
        ("record", VALID, record, "asked"),
        ("record-withheld", indeterminate("ERR_REF_UNRESOLVED"), None, "asked"),
        ("record-no-agent", invalid("HJS_ERR_RECORD_SCHEMA"), without(record, "agent"), "asked"),
        ("record-edited", invalid("ERR_DIGEST_MISMATCH"), record | {"created_at": 0}, "asked"),
        ("record-evidence-edited", invalid("ERR_DIGEST_MISMATCH"), record, "edited"),
    ]:
        values = {"event": bound, "record": given, "evidence": {asked: text}}
        suite.add(f"hjs/{name}", "hjs.record", expected, values=values)
    manifest = {
        "hjs_receipt": "1",
        "profile": "HJS-Core-1",
        "root_event": digest(PLAIN),
        "events": [{"event_hash": digest(PLAIN)}],
    }
    for name, expected, changes, material in [
        ("manifest", VALID, {}, PLAIN),
        ("manifest-event-edited", invalid("ERR_DIGEST_MISMATCH"), {}, PLAIN | {"when": 0}),
        ("manifest-root-unlisted", invalid("HJS_ERR_MANIFEST_SCHEMA"), {"events": []}, PLAIN),
    ]:
        values = {"manifest": manifest | changes, "material": {digest(PLAIN): material}}
        suite.add(f"hjs/{name}", "hjs.manifest", expected, values=values)
