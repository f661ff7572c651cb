import pytest

from tests.support.observer.endpoint import Endpoint
from tests.support.observer.observers import Observer, Pair


@pytest.fixture
def endpoint():
    with Endpoint() as server:
        yield server


@pytest.fixture
def observer(sandbox, namespace):
    """The sandbox's own, which other tests share."""
    shared = Observer(sandbox, "observer", namespace)
    shared.wait_synced()
    return shared


@pytest.fixture
def pair(sandbox, namespace, tmp_path):
    with Pair(sandbox, namespace, tmp_path) as private:
        yield private
