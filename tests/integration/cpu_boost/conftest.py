import pytest

from tests.integration.cpu_boost.helpers import Space


@pytest.fixture
def space(sandbox, namespace):
    return Space(sandbox, namespace)
