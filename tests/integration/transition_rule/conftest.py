import pytest

from tests.integration.transition_rule.helpers import Space
from tests.unit.transition_rule.approval_server import ApprovalServer


@pytest.fixture
def space(sandbox, namespace):
    return Space(sandbox, namespace)


@pytest.fixture
def guarded(space):
    space.opt_in()
    return space


@pytest.fixture
def server():
    with ApprovalServer() as running:
        yield running
