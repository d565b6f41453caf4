"""The cases. Each states its own result: nothing here runs a verifier."""
