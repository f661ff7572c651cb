import pytest

from tests.support.cpu_boost.namespace import BoostNamespace


@pytest.fixture
def ns(sandbox, namespace):
    return BoostNamespace(sandbox, namespace)
