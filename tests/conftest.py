from pathlib import Path

import pytest
from hypothesis import settings

from tests.support import require

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """No test sees the real key folder."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("JEPKIT_HOME", str(folder))
    return folder


@pytest.fixture(scope="session")
def shared():
    """The outside data beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    require((folder / "traces").is_dir(), "the outside data in ../shared")
    return folder
