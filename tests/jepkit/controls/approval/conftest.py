import pytest

from tests.support.approvals import Shop


@pytest.fixture
def shop(tmp_path):
    shop = Shop(tmp_path / "audit.db")
    with shop.recorder:
        yield shop
