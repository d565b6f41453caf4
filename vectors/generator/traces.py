"""Several events together: links, order, wrappers and evidence."""

from generator.core import KEYS, PLAIN
from generator.jac_hjs import BREAK, BUNDLE, CHAIN, ROOT, fragment, link
from generator.signing import NOWHERE, digest, event, lines, named, pinned
from generator.suite import VALID, indeterminate, invalid


def add_to(suite):
    def add(name, expected, *records, evidence=None, **rules):
        files = {"target.jsonl": lines(*records), "keys.json": KEYS, "evidence.json": evidence}
        suite.add(f"trace/{name}", "verify", expected, files, rules and {"rules": rules})

    for part in _references, _order, _wrappers:
        part(add)


def _at(position, code):
    return invalid(code, first_bad=position)


def _references(add):
    root = event(ext={CHAIN: ROOT})
    child = event("e2", ref=pinned(root), ext={CHAIN: link(digest(root))})
    add("linked", VALID, root, child)
    add("fragment", VALID, fragment(root, child))
    add("parent-missing", indeterminate("ERR_REF_UNRESOLVED"), child)
    add("partial", VALID | {"warnings": ["ERR_REF_UNRESOLVED"]}, child, partial=True)
    add("declared-break", indeterminate("ERR_CHAIN_BREAK_DECLARED"), event(ext={CHAIN: BREAK}))
    add("parent-replaced", _at(2, "ERR_REF_HASH_MISMATCH"), PLAIN, child)
    alias = event("e2", ref=named("e9") | {"hash": digest(PLAIN)})
    add("pin-of-another-event", _at(2, "ERR_REF_IDENTITY_MISMATCH"), PLAIN, alias)
    unknown = event("e2", ref=named("e1") | {"hash": "blake3:" + "0" * 64})
    add("pin-not-sha256", indeterminate("ERR_HASH_ALG_UNSUPPORTED"), PLAIN, unknown)
    add("cycle", _at(1, "ERR_CYCLE_DETECTED"), event(ref=named("e2")), event("e2", ref=named("e1")))
    add("repeat", VALID | {"warnings": ["WARN_EVENT_REPEATED"]}, PLAIN, PLAIN)
    add("identity-reused", _at(2, "ERR_EVENT_ID_CONFLICT"), PLAIN, root)

    def with_parents(*parents):
        listed = [
            {"who": "alice", "id": each["id"], "hash": digest(each), "relation": "derived-from"}
            for each in parents
        ]
        ext = {CHAIN: link(digest(root)), "x-jepkit.parents.v1": {"parents": listed}}
        return root, child, event("e3", ext=ext)

    add("two-parents", VALID, *with_parents(root, child))
    add(
        "first-parent-differs",
        _at(3, "ERR_EXTENSION_VALIDATION_FAILED"),
        *with_parents(child, root),
    )


def _order(add):
    delegation = event("d", "D")
    use, end = event("use", ref=pinned(delegation)), event("t", "T", ref=pinned(delegation))
    add("use-then-termination", VALID, delegation, use, end)
    add("termination-then-use", _at(3, "ERR_TERMINATED_REFERENCE_REUSED"), delegation, end, use)
    order = {"previous": pinned(PLAIN)["value"], "artifact_hash": digest(PLAIN)}
    second = event("e2", ext={"jep-agent.chain": order})
    add("in-order", VALID, PLAIN, second)
    add("out-of-order", _at(1, "ERR_ORDER_BROKEN"), second, PLAIN)
    add("line-separator-in-text", VALID, event(what={"claim": "a\u2028b"}), delegation)
    add("torn-last-line", _at(2, "ERR_INVALID_JSON"), PLAIN, lines(second)[:80])


def _wrappers(add):
    output = digest(b"declined")
    failed = event(what={"status": "failed", "output_digest": output})
    wrapper = {"event": failed, "event_hash": digest(failed), "status": "failed"}
    add("wrapped", VALID, wrapper)
    add("wrapper-edited", _at(1, "ERR_WRAPPER_MISMATCH"), wrapper | {"status": "success"})
    add("bundle", VALID, BUNDLE)
    add("evidence", VALID, wrapper, evidence={output: "declined"})
    add("evidence-edited", _at(1, "ERR_DIGEST_MISMATCH"), wrapper, evidence={output: "paid"})
    relabelled = {digest(b"paid"): "paid"}
    add(
        "evidence-relabelled",
        indeterminate("ERR_EVIDENCE_UNACCOUNTED"),
        wrapper,
        evidence=relabelled,
    )
    add("absent-target", indeterminate("ERR_REF_UNRESOLVED"), event("v", "V", ref=NOWHERE))
