"""Reading back what a recorder wrote, judged by the reference validator."""

import json
from dataclasses import dataclass

from jep_conformance import jep_validate_07

import jac
import jep
from hjs import sealed
from jep.ledger import read
from jep.ledger.home import Home
from jep.ledger.state import State


@dataclass
class Written:
    position: int
    hash: str
    fields: dict
    evidence: dict  # by name, each the parsed line

    @property
    def what(self):
        return self.fields["what"]

    @property
    def parents(self):
        """The hash of each parent, with its relation."""
        return {link.digest: link.relation for link in jac.links(self.fields) if link.digest}

    def value(self, name):
        return self.evidence[name]["value"]


def written(path):
    """The committed events of actors. Each must be valid, new, and follow its parents."""
    events, seen = [], set()
    with read(path) as view:
        registry = State.read(view).registry
        jwks = {key.kid: key.jwk() for key in registry.signers()}
        keys, vault = jep.Keys(jwks), sealed.Vault(Home(registry.origin).secret("evidence"))
        for position, data, _ in view.entries():
            if registry.is_own(data):
                continue
            fields = json.loads(data)
            assert jep_validate_07.validate_event(fields, keys=jwks)["status"] == "valid"
            assert jep.validate(data, keys, extensions=jac.HANDLERS | sealed.HANDLERS)
            items = fields["ext"].get(sealed.EXTENSION, {}).get("items", [])
            held = [ciphertext for *_, ciphertext in view.evidence(position, position)]
            evidence = {
                item["name"]: jep.parse(vault.open(item, ciphertext))
                for item, ciphertext in zip(items, held, strict=True)
            }
            event = Written(position, jep.digest(data), fields, evidence)
            assert event.hash not in seen
            assert event.parents.keys() <= seen
            seen.add(event.hash)
            events.append(event)
    return events


def outline(path):
    return [(event.what.get("action"), event.what.get("status")) for event in written(path)]
