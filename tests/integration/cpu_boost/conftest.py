import pytest

from tests.support.cpu_boost.namespace import Space


@pytest.fixture
def space(sandbox, namespace):
    return Space(sandbox, namespace)
