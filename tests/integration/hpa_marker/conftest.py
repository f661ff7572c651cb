import pytest

from tests.integration.hpa_marker.helpers import Targets


@pytest.fixture
def targets(sandbox, namespace):
    return Targets(sandbox, namespace)
