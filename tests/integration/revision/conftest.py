import pytest

from tests.support.revision.registry import Registry
from tests.support.revision.space import Space


@pytest.fixture
def space(sandbox, namespace):
    return Space(sandbox, namespace)


@pytest.fixture(scope="module")
def running_registry(tmp_path_factory):
    with Registry(tmp_path_factory.mktemp("registry")) as registry:
        yield registry


@pytest.fixture
def registry(running_registry):
    running_registry.reset()
    return running_registry
