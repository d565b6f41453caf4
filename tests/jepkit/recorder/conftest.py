import pytest


@pytest.fixture
def look(recorder):
    @recorder.trace("reader", side_effect="read_only")
    def look(value=None):
        return value

    return look
