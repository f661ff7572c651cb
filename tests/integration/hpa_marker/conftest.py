import pytest

from tests.support.hpa_marker.targets import Targets


@pytest.fixture
def targets(sandbox, namespace):
    return Targets(sandbox, namespace)
