"""Sealed evidence: salted, encrypted values that an event names only by digest.

In clear, an item is one line of JSON, `{"salt":"…","value":…}`, whose SHA-256 the event signs.
Between the two members stand its caveats, such as `"redacted":true`. The format is specified in
spec_notes/recorded-events.md.
"""

import hmac
import os
import re
from collections.abc import Iterable
from hashlib import sha256
from typing import Any, Literal, get_args

from jep.errors import Fault

EXTENSION = "x-jepkit.evidence.v1"
Classification = Literal["public", "internal", "confidential", "restricted"]  # least secret first
CLASSIFICATIONS: tuple[Classification, ...] = get_args(Classification)
CAVEATS = ("inexact", "redacted", "truncated")  # the ways in which a value is not the original

_NONCE_BYTES = 12
_SALT_BYTES = 16
_DIGEST = re.compile(r"sha256:[0-9a-f]{64}")
_SEAL = re.compile(r"[0-9a-f]{32}")
_SUBJECT = re.compile(r"hmac-sha256:[0-9a-f]{64}")


def seal_of(ciphertext: bytes) -> str:
    """The fingerprint by which an auditor without the key sees swapped or edited ciphertext."""
    return sha256(ciphertext).hexdigest()[:32]


def subject_digest(key: bytes, subject: str) -> str:
    """How events name the person or thing that evidence is about. Guessing it needs the key."""
    return "hmac-sha256:" + hmac.digest(key, subject.encode(errors="surrogatepass"), "sha256").hex()


class Vault:
    """Seals and opens evidence with AES-256-GCM under one 32-byte key."""

    def __init__(self, key: bytes) -> None:
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        if len(key) != 32:
            raise ValueError(f"an evidence key has 32 bytes, not {len(key)}")
        self._cipher = AESGCM(key)

    def seal(
        self, name: str, value: bytes, caveats: Iterable[str] = (), *, content: bool = True
    ) -> tuple[dict[str, Any], bytes]:
        """Seal `value`, one line of JSON, and return the event's item and the ciphertext.

        Without `content` the digest still covers the value, but the ciphertext leaves it out.
        """
        random = os.urandom(_NONCE_BYTES + _SALT_BYTES)
        nonce = random[:_NONCE_BYTES]
        head = f'{{"salt":"{random[_NONCE_BYTES:].hex()}"'
        for caveat in caveats:
            head += f',"{caveat}":true'
        line = b'%b,"value":%b}' % (head.encode(), value)
        digest = "sha256:" + sha256(line).hexdigest()
        kept = line if content else head.encode() + b"}"
        ciphertext = nonce + self._cipher.encrypt(nonce, kept, digest.encode())
        item: dict[str, Any] = {"name": name, "digest": digest, "seal": seal_of(ciphertext)}
        if not content:
            item["content"] = False
        return item, ciphertext

    def open(self, item: dict[str, Any], ciphertext: bytes) -> bytes:
        """The line of JSON that `item` names. It has no `value` if the item has no content.

        Raises Fault if the ciphertext or the line is not the one that the event signed, and an
        indeterminate Fault if this is not the key that sealed it.
        """
        from cryptography.exceptions import InvalidTag

        name = item["name"]
        if seal_of(ciphertext) != item["seal"]:
            raise Fault("ERR_DIGEST_MISMATCH", f"evidence {name!r} is not what its event sealed")
        nonce, body = ciphertext[:_NONCE_BYTES], ciphertext[_NONCE_BYTES:]
        try:
            line = self._cipher.decrypt(nonce, body, item["digest"].encode())
        except (InvalidTag, ValueError):
            message = f"evidence {name!r} does not open with this key"
            raise Fault("ERR_KEY_UNRESOLVED", message, indeterminate=True) from None
        if item.get("content", True) and "sha256:" + sha256(line).hexdigest() != item["digest"]:
            raise Fault("ERR_DIGEST_MISMATCH", f"evidence {name!r} does not match its digest")
        return line


def check(body: dict[str, Any], event: dict[str, Any]) -> None:
    """The extension's handler. Raises Fault unless `body` has the specified shape."""
    if body.get("classification") not in CLASSIFICATIONS:
        raise _malformed(f"classification must be one of {', '.join(CLASSIFICATIONS)}")
    if "subject" in body and not _is(_SUBJECT, body["subject"]):
        raise _malformed("subject must be an hmac-sha256 digest")
    if type(body.get("expires_at", 0)) is not int:
        raise _malformed("expires_at must be an integer")
    items = body.get("items")
    if not isinstance(items, list):
        raise _malformed("items must be an array")
    for slot, item in enumerate(items):
        if not (
            isinstance(item, dict)
            and isinstance(item.get("name"), str)
            and _is(_DIGEST, item.get("digest"))
            and _is(_SEAL, item.get("seal"))
            and isinstance(item.get("content", True), bool)
        ):
            raise _malformed(f"item {slot} needs a name, a sha256 digest and a seal of 32 digits")


HANDLERS = {EXTENSION: check}


def sealed_items(event: dict[str, Any]) -> list[dict[str, Any]]:
    """The event's sealed evidence by slot; nothing if the extension is absent or malformed."""
    if (body := event.get("ext", {}).get(EXTENSION)) is None:
        return []
    try:
        check(body, event)
    except Fault:
        return []
    items: list[dict[str, Any]] = body["items"]
    return items


def _is(pattern: re.Pattern[str], value: object) -> bool:
    return isinstance(value, str) and pattern.fullmatch(value) is not None


def _malformed(problem: str) -> Fault:
    return Fault("ERR_EXTENSION_SCHEMA_INVALID", f"{EXTENSION}: {problem}")
