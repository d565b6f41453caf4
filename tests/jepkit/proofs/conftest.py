import pytest

from tests.support.proofs import Firm


@pytest.fixture
def firm(tmp_path):
    """Positions: 1 genesis; 2 and 8 keys; 3 to 7 acme; 9 to 13 rival; 14 to 18 acme."""
    made = Firm(tmp_path)
    assert [made.work(name) for name in ("acme", "rival", "acme")] == [7, 13, 18]
    yield made
    made.recorder.close()
