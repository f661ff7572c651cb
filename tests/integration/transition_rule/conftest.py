import pytest

from tests.support.transition_rule.approval_server import ApprovalServer
from tests.support.transition_rule.space import Space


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
