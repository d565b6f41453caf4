import pytest

from jepkit import Recorder


@pytest.fixture(autouse=True)
def no_langsmith(monkeypatch):
    for prefix in ("LANGSMITH", "LANGCHAIN"):
        monkeypatch.setenv(f"{prefix}_TRACING_V2", "false")
        monkeypatch.delenv(f"{prefix}_TRACING", raising=False)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "audit.db"


@pytest.fixture
def recorder(path):
    with Recorder(path, sync=False) as recorder:
        yield recorder
