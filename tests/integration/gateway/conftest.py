import pytest

from tests.support.puppet.widgets import PUPPET, Widgets


@pytest.fixture(scope="module")
def stage(module_sandbox_factory):
    """A gateway and the puppet controller."""
    return module_sandbox_factory(**PUPPET)


@pytest.fixture
def widgets(stage):
    widgets = Widgets(stage)
    yield widgets
    stage.api.request("DELETE", f"/apis/test.oarlock.dev/v1/namespaces/{widgets.namespace}/widgets")
