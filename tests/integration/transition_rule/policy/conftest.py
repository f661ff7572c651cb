import pytest

from tests.support.transition_rule.space import POLICY, Space


@pytest.fixture
def guarded(sandbox, namespace):
    """A namespace whose evictions reach the guard, as its policies see it."""
    space = Space(sandbox, namespace, POLICY)
    space.opt_in()
    return space
