"""A small firm's ledger with two engagements, and witnesses on loopback."""

import json
import threading
from contextlib import contextmanager

import jep
from jep.ledger import read
from jep.ledger.anchoring import anchor
from jep.ledger.checkpoint import parse_vkey, vkey
from jep.ledger.cosignature import witness_key
from jep.ledger.state import State
from jep.ledger.timestamp import load_certificates
from jep.ledger.witness.client import cosign
from jep.ledger.witness.server import Server
from jep.ledger.witness.state import Witness
from jepkit import Recorder, audit
from jepkit.demo.authority import throwaway_authority
from jepkit.proofs.prover import Prover


class Firm:
    """`keys` and `keys_file` hold the ledger's first public key alone."""

    def __init__(self, folder, location=None):
        self.folder, self.location = folder, location or folder / "audit.db"
        self.recorder = Recorder(self.location, sync=False)
        self.ledger = self.recorder.ledger
        self.keys = jep.Keys.of(self.registry().signers())
        self.keys_file = self.save("keys.json", json.dumps(self.keys.to_dict()).encode())
        self.roots = []

    def work(self, engagement):
        """Five events: a call that reads and pays. Returns the last position."""
        trace, agent = self.recorder.trace, f"clerk-of-{engagement}"

        @trace(agent, side_effect="read_only")
        def look_up(order):
            return f"{engagement}-balance"

        @trace(agent, side_effect="mutates")
        def pay(order):
            return f"{engagement}-paid"

        @trace(agent, engagement=engagement)
        def settle(order):
            look_up(order)
            pay(order)
            return f"{engagement}-settled"

        with self.recorder.context(engagement=engagement):
            settle(f"{engagement}-order")
        return self.ledger.head().size

    def registry(self):
        with read(self.location) as view:
            return State.read(view).registry

    @property
    def vkey(self):
        return vkey(self.ledger.origin, self.registry().succession[-1].key.raw)

    def entry(self, position):
        with read(self.location) as view:
            return view.entry(position)

    @contextmanager
    def prover(self):
        with read(self.location) as view:
            yield Prover(view)

    def anchor(self):
        with throwaway_authority() as authority:
            self.save("root.pem", authority.root_pem)
            self.roots += load_certificates(authority.root_pem)
            assert not anchor(self.ledger, [authority.url], self.roots).failures

    def cosign(self, name="witness"):
        """Returns the vkey of the witness, which is the same for the same name."""
        with witnessing(self.folder / name, self.vkey) as server:
            cosign(self.ledger, server.url, witness_key(server.witness.vkey))
            return server.witness.vkey

    def save(self, name, data):
        (self.folder / name).write_bytes(data)
        return self.folder / name

    def verify(self, target, event=None, **options):
        """As an auditor. Bytes are saved first, and `event` may be a position."""
        if isinstance(target, bytes):
            target = self.save("target", target)
        if event is not None:
            event = self.save("event", self.entry(event) if isinstance(event, int) else event)
        options = audit.Options(**{"keys": self.keys} | options)
        return audit.verify(target, options=options, event=event)


def codes(report):
    return {finding.code for finding in report.findings}


@contextmanager
def witnessing(folder, *logs, **settings):
    keys = list(map(parse_vkey, logs))
    with Witness(folder, keys) as witness, Server(witness, **settings) as server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
