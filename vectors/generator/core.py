"""One event at a time: Core 0.7 (core/), what profiles add (profile/), and Core 0.6 (old/)."""

import json

import base58

from generator.signing import (
    ALICE,
    BOB,
    NOWHERE,
    WHEN,
    Key,
    b64,
    canonical,
    digest,
    draft,
    event,
    key_file,
    named,
    old_draft,
    pinned,
    sorted_json,
    without,
)
from generator.suite import VALID, indeterminate, invalid

KEYS = key_file(ALICE, BOB)
PLAIN = event()


def add_to(suite):
    suite.share("keys.json", KEYS)

    def add(id, expected, signed, keys=KEYS, baseline=None, **values):
        files = {"event.json": signed, "keys.json": keys}
        suite.add(id, "validate", expected, files, values, baseline=baseline)

    for part in _baseline, _text, _members, _signatures, _profiles, _old:
        part(add)


def _baseline(add):
    """With every intermediate value, as Conformance §4.5 asks."""
    drafts = {
        "judgment": draft(),
        "judgment-of-a-digest": draft(what=NOWHERE, aud="shop", ref=NOWHERE),
        "delegation": draft("e2", "D"),
        "termination": draft("e3", "T", ref=pinned(event("e2", "D"))),
        "verification": draft("e4", "V", ref=named("e1")),
        "unknown-extension": draft(ext={"x-example.v1": {"kept": {"nested": [None, True]}}}),
        "names-in-utf16-order": draft(what={"\ufb33": 1, "\U0001f600": 2, "é": 3, "z": 4}),
        "numbers": draft(what={"n": [1.0, -0.0, 1e-7, 0.000001, 1e21, 5e-324, 0.1 + 0.2]}),
        "large-double-as-digits": draft(what={"n": 1e20}),
        "text": draft(what={"claim": 'é\u2028\x85\x7f\x1f\n"\\/'}),
    }
    header = canonical({"alg": "Ed25519", "kid": ALICE.kid})
    for name, unsigned in drafts.items():
        signed = ALICE.sign(unsigned)
        steps = {
            "unsigned": unsigned,
            "payload": canonical(unsigned).decode(),
            "header": header.decode(),
            "encoded_header": b64(header),
            "sig": signed["sig"],
        }
        add(f"core/{name}", VALID | {"event_hash": digest(signed)}, signed, baseline=steps)
    respelled = json.dumps(ALICE.sign(drafts["numbers"]), indent=2).encode()
    add("core/respelled", VALID | {"event_hash": digest(ALICE.sign(drafts["numbers"]))}, respelled)


def _text(add):
    wire = canonical(event(what={"claim": "ok", "n": 1}))
    for name, code, old, new in [
        ("torn", "ERR_INVALID_JSON", b'"alice"}', b'"ali'),
        ("not-utf8", "ERR_INVALID_JSON", b'"ok"', b'"\xff"'),
        ("lone-surrogate", "ERR_INVALID_JSON", b'"ok"', b'"\\ud800"'),
        ("nan", "ERR_INVALID_JSON", b'"n":1', b'"n":NaN'),
        ("integer-that-no-double-holds", "ERR_INVALID_JSON", b'"n":1', b'"n":9007199254740993'),
        ("repeated-member", "ERR_DUPLICATE_MEMBER", b'"n":1', b'"n":2,"n":1'),
        ("repeated-escaped-member", "ERR_DUPLICATE_MEMBER", b'"n":1', b'"\\u006e":2,"n":1'),
        ("edited", "ERR_SIGNATURE_INVALID", b'"ok"', b'"no"'),
        ("nested-member-added", "ERR_SIGNATURE_INVALID", b'"n":1', b'"n":1,"z":0'),
    ]:
        add(f"core/{name}", invalid(code), wire.replace(old, new))


def _members(add):
    critical = {"ext_crit": ["x-example.v1"]}
    for name, code, unsigned in [
        ("version", "ERR_UNSUPPORTED_JEP_VERSION", draft(jep="2")),
        ("verb", "ERR_UNKNOWN_VERB", draft(verb="X")),
        ("no-who", "ERR_MISSING_REQUIRED_FIELD", without(draft(), "who")),
        ("termination-without-ref", "ERR_MISSING_REQUIRED_FIELD", draft(verb="T")),
        ("unknown-member", "ERR_INVALID_FIELD_TYPE", draft(note="x")),
        ("empty-what", "ERR_INVALID_FIELD_TYPE", draft(what={})),
        ("old-event", "ERR_INVALID_FIELD_TYPE", old_draft()),
        ("id-not-ascii", "ERR_EVENT_ID_INVALID", draft("é")),
        ("fractional-when", "ERR_INVALID_TIMESTAMP", draft(when=1.5)),
        ("critical-absent", "ERR_EXTENSION_SCHEMA_INVALID", draft(**critical)),
        (
            "critical-unknown",
            "ERR_UNKNOWN_CRITICAL_EXTENSION",
            draft(ext={"x-example.v1": {}}, **critical),
        ),
    ]:
        add(f"core/{name}", invalid(code), ALICE.sign(unsigned))


def _signatures(add):
    sig, malformed = PLAIN["sig"], invalid("ERR_SIGNATURE_CONTAINER_INVALID")
    add("core/unsigned", invalid("ERR_SIGNATURE_MISSING"), draft())
    add("core/attached-payload", malformed, PLAIN | {"sig": sig.replace("..", ".e30.")})
    add("core/spare-base64-bits", malformed, PLAIN | {"sig": sig[:-1] + chr(ord(sig[-1]) + 1)})
    add("core/alg-none", invalid("ERR_UNSUPPORTED_SIGNATURE_ALG"), ALICE.sign(draft(), alg="none"))
    add("core/other-key", invalid("ERR_SIGNATURE_INVALID"), BOB.sign(draft(), kid=ALICE.kid))
    add("core/unknown-key", indeterminate("ERR_KEY_UNRESOLVED"), event(key=Key("carol#1")))
    for_key_exchange = {ALICE.kid: ALICE.jwk | {"crv": "X25519"}}
    add("core/key-type", invalid("ERR_ALG_KEY_TYPE_MISMATCH"), PLAIN, for_key_exchange)
    # Under the neutral point as a key, this signature satisfies the equation for any message.
    neutral = b"\1" + bytes(31)
    forged = PLAIN | {"sig": f"{sig.partition('..')[0]}..{b64(neutral + bytes(32))}"}
    weak = {ALICE.kid: ALICE.jwk | {"x": b64(neutral)}}
    add("core/small-order-key", invalid("ERR_SIGNATURE_INVALID"), forged, weak)


def _profiles(add):
    def bound(name, expected, signed=PLAIN, key=ALICE, **stated):
        keys = {key.kid: key.jwk | stated} if stated else KEYS
        add(f"profile/{name}", expected, signed, keys, binding="required")

    nameless = Key("k")
    bound("own-key", VALID)
    bound("another-actors-key", invalid("ERR_KEY_NOT_BOUND_TO_ACTOR"), event(key=BOB))
    bound("listed-actor", VALID, event(key=nameless), nameless, actors=["alice"])
    bound(
        "no-owner", indeterminate("ERR_ACTOR_UNRESOLVED"), event(key=nameless), nameless, use="sig"
    )
    bound("expired-key", invalid("ERR_KEY_NOT_VALID_AT_EVENT_TIME"), exp=WHEN)
    bound("revoked-key", invalid("ERR_KEY_REVOKED"), revoked_at=WHEN)
    bound("key-revoked-later", indeterminate("ERR_KEY_REVOKED"), revoked_at=WHEN + 1)
    spelled = "z" + base58.b58encode(b"\xed\1" + ALICE.raw).decode()
    who = f"did:key:{spelled}"
    add("profile/did-key", VALID, ALICE.sign(draft(who=who), kid=f"{who}#{spelled}"), did_key=True)
    add("profile/audience", invalid("ERR_DOMAIN_REQUIREMENT_UNSATISFIED"), PLAIN, audience="shop")
    add("profile/fresh", VALID, PLAIN, max_age=300, now=WHEN + 300)
    add("profile/stale", invalid("ERR_EVENT_EXPIRED"), PLAIN, max_age=300, now=WHEN + 301)
    early = {"max_age": 300, "max_skew": 60, "now": WHEN - 61}
    add("profile/from-the-future", invalid("ERR_TIMESTAMP_OUT_OF_WINDOW"), PLAIN, **early)


def _old(add):
    add("old/judgment", VALID, ALICE.sign(old_draft()), core="0.6")
    signed = sorted_json(ALICE.sign(old_draft(what={"n": [1.0, 1e-7]}), sorted_json))
    expected = VALID | {"event_hash": digest(signed)}
    add("old/sorted-json", expected, signed, core="0.6", canonical="sorted-json")
    add("old/sorted-json-is-no-fallback", invalid("ERR_SIGNATURE_INVALID"), signed, core="0.6")
