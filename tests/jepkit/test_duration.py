from datetime import timedelta

import pytest

from jepkit.duration import seconds


@pytest.mark.parametrize(
    ("given", "expected"),
    [("10m", 600), ("30d", 2592000), ("1h30m", 5400), (" 1.5 s ", 1.5), (90, 90), ("0s", 0)],
)
def test_durations(given, expected):
    assert seconds(given) == expected == seconds(timedelta(seconds=expected))


@pytest.mark.parametrize("given", ["", "10", "m", "-1h", "1M", "9" * 400 + "d", float("nan"), True])
def test_what_is_no_duration(given):
    with pytest.raises(ValueError, match="such as 10m"):
        seconds(given)
