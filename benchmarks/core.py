"""Signing, validation and acceptance, beside other implementations and bare libsodium."""

import json
from pathlib import Path

from agent_blackbox.jep import JEPEvent, Verb
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from jep_conformance import jep_validate_07 as reference
from nacl.bindings import crypto_sign, crypto_sign_open, crypto_sign_seed_keypair

import jep
from benchmarks.harness import costs, faster, race, workspace
from jep import jws
from jep.acceptance import SqliteState, accept
from jep.canonical import Json

WHO = "agent:planner"
SEED = bytes(32)
KEY = jep.SigningKey(SEED, f"{WHO}#1")
JWKS = {KEY.kid: KEY.public_jwk()}
KEYS = jep.Keys(JWKS)
STORED = 5000

_AUDIENCE = "audit.example"
_EVIDENCE = {"input_digest": jep.digest(b"input"), "output_digest": jep.digest(b"output")}


def sample_event(number: int = 0, note: str = "") -> Json:
    """An unsigned event with decimals and non-ASCII text, of about 800 bytes once signed."""
    what, ext = _content(number, note)
    return jep.judgment(WHO, what, aud=_AUDIENCE, ext=ext)


def _content(number: int, note: str) -> tuple[Json, Json]:
    what = {
        "claim": "Rückerstattung für Bestellung geprüft, 金额已核对",
        "order": number,
        "amount": 1249.95,
        "confidence": 0.87,
        "scores": [0.12, 0.5, 3.25],
        "approved": True,
        "model": {"name": "planner-large", "temperature": 0.2, "input_tokens": 1843},
        "note": note or "within the café's refund policy",
    }
    return what, {"https://hjs.org/evidence-refs": dict(_EVIDENCE)}


def signing(size: str, note: str, calls: int, target: float) -> None:
    peer_key = Ed25519PrivateKey.from_private_bytes(SEED)
    secret = crypto_sign_seed_keypair(SEED)[1]
    event = jep.sign(sample_event(note=note), KEY)
    _, message, _ = jws.split(event.fields["sig"], event.payload)

    def ours() -> jep.Event:
        return jep.sign(sample_event(note=note), KEY)

    def peer() -> str:  # unlike ours, it does not go on to write out the signed event
        what, ext = _content(0, note)
        return JEPEvent(Verb.JUDGMENT, WHO, 1, what, aud=_AUDIENCE, ext=ext).sign(peer_key, KEY.kid)

    we, they, floor = race(ours, peer, lambda: crypto_sign(message, secret), calls=calls, rounds=60)
    faster(f"build and sign, {size}", we, "agent-blackbox-jep", they, target)
    costs(f"build and sign, {size}", we, "libsodium alone", floor)


def validation(size: str, note: str, calls: int, target: float) -> None:
    event = jep.sign(sample_event(note=note), KEY)
    data = event.json
    _, message, signature = jws.split(event.fields["sig"], event.payload)
    signed = signature + message

    def ours() -> None:
        result = jep.validate(data, KEYS)
        assert result and result.event and result.event.hash  # the peer always takes the hash

    def peer() -> None:
        result = reference.validate_event(reference.parse_json(data.decode()), keys=JWKS)
        assert result["status"] == "valid"

    def bare() -> bytes:
        return crypto_sign_open(signed, KEY.public.raw)

    we, they, floor = race(ours, peer, bare, calls=calls, rounds=60)
    faster(f"validate, {size}", we, "reference validator", they, target)
    costs(f"validate, {size}", we, "libsodium alone", floor)


def acceptance(folder: Path) -> None:
    """Each call accepts a new event, and both sides sync it to disk."""
    calls, rounds = 3, 5
    events = [jep.sign(sample_event(number), KEY) for number in range(STORED + calls * rounds)]
    our_queue, peer_queue = iter(events[STORED:]), iter(events[STORED:])
    peer_state = folder / "reference.json"
    records = {
        reference._identity_key(event.fields): {
            "payload_digest": jep.digest(event.payload),
            "event_hash": event.hash,
            "accepted_at": 1,
        }
        for event in events[:STORED]
    }
    peer_state.write_text(json.dumps(records))

    def ours() -> None:
        assert accept(next(our_queue).json, KEYS, state).outcome == "accepted"

    def peer() -> None:
        event = reference.parse_json(next(peer_queue).json.decode())
        result = reference.validate_event(
            event, mode="acceptance", keys=JWKS, acceptance_state=peer_state
        )
        assert result["acceptance"]["outcome"] == "accepted"

    with SqliteState(folder / "acceptance.db", "benchmark", create=True) as state:
        with state.transaction() as transaction:
            for event in events[:STORED]:
                transaction.record(event.identity, jep.digest(event.payload))
        we, they = race(ours, peer, calls=calls, rounds=rounds)
    faster(f"accept, {STORED:,} identities stored", we, "reference validator", they, 10)


def main() -> None:
    small = f"{len(jep.sign(sample_event(), KEY).json)} bytes"
    large = "Zoë a vérifié la commande et l'a approuvée. ✓\n" * 1961
    signing(small, "", 30, 2.5)
    signing("100 KB value", large, 2, 0)
    validation(small, "", 30, 3)
    validation("100 KB value", large, 2, 0)
    with workspace() as folder:
        acceptance(folder)


if __name__ == "__main__":
    main()
