"""What several test modules share."""

import os

import pytest


def require(present, what):
    """Skip a test that needs something absent, except in CI, which must have everything."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
