import os
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import settings

from jepkit import Recorder
from tests.support import require, stores

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """No test sees the real key folder."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("JEPKIT_HOME", str(folder))
    return folder


@pytest.fixture
def path(tmp_path):
    return tmp_path / "audit.db"


@pytest.fixture
def recorder(path):
    with Recorder(path, sync=False) as recorder:
        yield recorder


@pytest.fixture(scope="session")
def shared():
    """The outside data beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    require((folder / "traces").is_dir(), "the outside data in ../shared")
    return folder


@pytest.fixture(scope="session")
def postgres():
    """A superuser's URL: JEPKIT_TEST_POSTGRES, or else that of a server started for this run."""
    if url := os.environ.get("JEPKIT_TEST_POSTGRES"):
        yield url
    else:
        with stores.throwaway_server() as server:
            yield server.url


@pytest.fixture(params=["sqlite", "postgres"])
def store(request):
    return request.param


@pytest.fixture
def new_location(request, tmp_path_factory):
    """Makes empty places for ledgers: `new_location("sqlite")` or `new_location("postgres")`."""
    with ExitStack() as stack:

        def make(store):
            if store == "sqlite":
                return str(tmp_path_factory.mktemp("ledger") / "audit.db")
            return stack.enter_context(stores.new_schema(request.getfixturevalue("postgres")))

        yield make


@pytest.fixture
def location(store, new_location):
    """An empty place for a ledger. A test that takes it runs once on each store."""
    return new_location(store)
