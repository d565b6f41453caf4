"""Making events: the one place where labels are redacted and evidence is sealed."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import jac
from hjs import sealed
from hjs.capture import Capture, Captured
from hjs.evidence import EVIDENCE_REFS, MEMBERS
from hjs.redaction import Redaction
from jep.canonical import Json, prepare
from jep.event import new_id
from jep.ledger import Ledger
from jepkit.recorder.journal import Journal
from jepkit.recorder.labels import DEFAULTS, Digested
from jepkit.recorder.record import Record

MAX_LABEL = 256  # characters
MAX_WHAT = 32 << 10  # characters of further `what` members

_HASH = re.compile(r"(hmac-)?sha256:[0-9a-f]{64}")

Sealed = tuple[Json, bytes]  # an item of the evidence extension, and its ciphertext


class Scribe:
    def __init__(self, ledger: Ledger, rules: Redaction, labels: dict[str, Any]) -> None:
        self.journal = Journal(ledger, rules)
        self.origin = ledger.origin
        self.rules = rules
        self.labels = DEFAULTS | labels
        self.stamps: dict[str, Json] = {}
        self.label = lru_cache(1024)(self._label)
        self._vault = sealed.Vault(ledger.secret("evidence"))
        self._subject_key = ledger.secret("subject")

    def members(self, what: Json, secrets: frozenset[str]) -> Json:
        """Members for `what`, fit to stand in clear and to be encoded as they are."""
        # A short secret would turn up by chance in digests, and its place would give it away.
        capture = Capture(self.rules, (secret for secret in secrets if len(secret) >= 8))
        members: Json = capture.take(dict(what), room=MAX_WHAT).value
        for name in ("config", "topic"):  # a user's pattern may match inside a hash by chance
            if name in members and _HASH.fullmatch(str(what[name])):
                members[name] = what[name]
        if not all(name.isascii() for name in members):  # RFC 8785 sorts others by UTF-16 unit
            raise ValueError("the names of an event's members must be ASCII")
        return {name: prepare(value) for name, value in members.items()}

    def subject(self, subject: str) -> str:
        if isinstance(subject, Digested):
            return str(subject)
        return sealed.subject_digest(self._subject_key, subject)

    def seal(self, name: str, value: Captured, labels: dict[str, Any]) -> Sealed:
        content = (labels.get("capture") or self.labels["capture"]) == "full"
        return self._vault.seal(self.label(name), value.json, value.caveats, content=content)

    def write(
        self,
        who: str,
        what: Json,
        when: float,
        labels: dict[str, Any],
        links: Sequence[tuple[jac.Parent, str]],
        evidence: Sequence[Sealed],
        verb: str = "J",
        earlier: Sequence[Sealed] = (),
    ) -> Record:
        """Queue an event. It names the digests of `earlier` evidence without holding it again."""
        labels = self.labels | labels if labels else self.labels
        if "engagement" in labels:
            what["engagement"] = self.label(labels["engagement"])
        if who in self.stamps:
            what = self.stamps[who] | what
        ext: Json = {}
        references = {
            MEMBERS[item["name"]]: item["digest"]
            for item, _ in (*earlier, *evidence)
            if item["name"] in MEMBERS
        }
        if references:
            ext[EVIDENCE_REFS] = references
        ciphertexts: Sequence[bytes] = ()
        if evidence:
            items, ciphertexts = zip(*evidence, strict=True)
            body = {"classification": labels["classification"], "items": items}
            if "subject" in labels:
                body["subject"] = self.subject(labels["subject"])
            if "retention" in labels:
                body["expires_at"] = int(when) + labels["retention"]
            ext[sealed.EXTENSION] = body
        unsigned = {
            "aud": self.origin,
            "ext": ext,
            "id": new_id(),
            "jep": "1",
            "verb": verb,
            "what": what,
            "when": int(when),
            "who": who,
        }
        return self.journal.add(Record(self.journal, unsigned, links, ciphertexts))

    def _label(self, text: str) -> str:
        label: str = Capture(self.rules).take(str(text), room=MAX_LABEL).value
        return label
