"""People who approve, and a recorder with a gated tool."""

import json

import pytest

import jep
from jepkit import ApprovalRefused, ApprovalRequired, Recorder
from jepkit.controls.approval.messages import Request

ALICE, BOB, MALLORY = (jep.SigningKey.generate(f"{n}#1") for n in ("alice", "bob", "mallory"))
APPROVERS = jep.Keys.of([ALICE.public, BOB.public])


def key_file(path, *keys):
    path.write_text(json.dumps({key.kid: key.public_jwk() for key in keys}))
    return path


def asked(tool, *args, **kwargs):
    """The request that a call raises with."""
    with pytest.raises(ApprovalRequired) as pending:
        tool(*args, **kwargs)
    assert type(pending.value) is ApprovalRequired, pending.value
    return pending.value.request


def answer(request, key=ALICE, **options):
    return Request.read(request).answer(key, **options)


class Shop:
    def __init__(self, location, approvers=APPROVERS, people=True, **options):
        self.location, self.paid = location, []
        self.recorder = Recorder(location, approvers=approvers, sync=False)

        @self.recorder.trace("billing", side_effect="mutates", requires_approval=people, **options)
        def refund(order, cents=100, api_key=None):
            self.paid.append((order, cents))
            return "done"

        self.refund = refund

    def ask(self, *args, key=None, **kwargs):
        with self.recorder.approval(key=key):
            return asked(self.refund, *args, **kwargs)

    def spend(self, tokens, *args, key=None, **kwargs):
        with self.recorder.approval(*[tokens] if isinstance(tokens, str) else tokens, key=key):
            return self.refund(*args, **kwargs)

    def refused(self, tokens, *args, **kwargs):
        before = len(self.paid)
        with pytest.raises(ApprovalRefused) as refusal:
            self.spend(tokens, *args, **kwargs)
        assert len(self.paid) == before
        return refusal.value
