import pytest

from tests.support.puppet.widgets import PUPPET, Widgets


@pytest.fixture(scope="module")
def cluster(module_sandbox_factory):
    """A sandbox with a gateway and the puppet controller."""
    return module_sandbox_factory(**PUPPET)


@pytest.fixture
def widgets(cluster):
    widgets = Widgets(cluster)
    yield widgets
    cluster.api.request(
        "DELETE", f"/apis/test.oarlock.dev/v1/namespaces/{widgets.namespace}/widgets"
    )
