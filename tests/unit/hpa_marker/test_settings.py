import pytest
from pydantic import ValidationError

from oarlock_hpa_marker.settings import MarkerSettings


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"label": "not a key"}, "is not a label key"),
        ({"mode": "some"}, "propagated"),
        ({"discovery_period": "0s"}, "1 second"),
    ],
)
def test_a_bad_setting_is_refused_with_its_cause(settings, words):
    with pytest.raises(ValidationError, match=words):
        MarkerSettings(**settings)
