from datetime import timedelta

import pytest

from oarlock_cli.output.wording import short_duration


@pytest.mark.parametrize(
    ("seconds", "text"),
    [
        (0, "0s"),
        (0.00042, "0.4ms"),
        (0.25, "250ms"),
        (1.26, "1.3s"),
        (59.7, "1m"),
        (90, "1m30s"),
        (3700, "1h2m"),
        (86400 * 14 + 7200, "14d2h"),
    ],
)
def test_short_duration(seconds, text):
    assert short_duration(timedelta(seconds=seconds)) == text
