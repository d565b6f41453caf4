"""The values of `what.type` that writers and readers of an actor's events share."""

# Specified in spec_notes/recorded-events.md.
CALL = "jepkit.call"
DECISION = "jepkit.decision"
READ = "jepkit.read"
MODEL = "jepkit.model"
HANDOFF = "jepkit.handoff"
GAP = "jepkit.gap"

# Specified in spec_notes/controls.md, and the last in spec_notes/approvals.md.
POLICY = "jepkit.policy"
CONFIGURATION = "jepkit.configuration"
ACTIVATION = "jepkit.activation"
PROPOSAL = "jepkit.proposal"
REVIEW = "jepkit.review"
TRANSITION = "jepkit.transition"
CLAIM = "jepkit.claim"
PUBLICATION = "jepkit.publication"
ESCALATION = "jepkit.escalation"
REFUSAL = "jepkit.refusal"
