import pytest

from jepkit import Recorder


@pytest.fixture
def path(tmp_path):
    return tmp_path / "audit.db"


@pytest.fixture
def recorder(path):
    with Recorder(path, sync=False) as recorder:
        yield recorder


@pytest.fixture
def look(recorder):
    @recorder.trace("reader", side_effect="read_only")
    def look(value=None):
        return value

    return look
