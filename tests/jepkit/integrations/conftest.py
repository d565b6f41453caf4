import pytest


@pytest.fixture(autouse=True)
def no_langsmith(monkeypatch):
    for prefix in ("LANGSMITH", "LANGCHAIN"):
        monkeypatch.setenv(f"{prefix}_TRACING_V2", "false")
        monkeypatch.delenv(f"{prefix}_TRACING", raising=False)
