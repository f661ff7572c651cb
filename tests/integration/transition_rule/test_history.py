"""The record that the budget's promise is checked against."""

import pytest

from oarlock.testing import eventually
from tests.support.transition_rule.builders import budget, rule_set
from tests.support.transition_rule.history import History
from tests.support.transition_rule.space import NAME, Space


@pytest.mark.slow
def test_it_goes_on_after_the_api_server_restarts(sandbox_factory):
    sandbox = sandbox_factory(services=[NAME], tracing=False)
    space = Space(sandbox, sandbox.create_namespace())
    space.add_pods("a", "b", "c")
    space.add_rules(rule_set(budget(1)))
    with History(space) as history:
        sandbox.restart("kube-apiserver")
        assert eventually(history.finish) == 3
        eventually(lambda: space.request("a").in_stage_and_passed)
        assert history.finish() == 2
