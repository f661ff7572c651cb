"""Finding a namespace's rule sets, with and without the CRD of policies."""

import asyncio
import collections
from types import SimpleNamespace

import pytest

from oarlock.errors import NotServed
from oarlock.host.tasks import Tasks
from oarlock.kube import Forbidden, NotFound
from oarlock_transition_rule.api.rule_set_lists import RECHECK_SECONDS, RuleSetLists
from oarlock_transition_rule.model.names import POLICY, RULE_SET
from tests.support.transition_rule.builders import policy, rule_set

pytestmark = pytest.mark.looptime

RULE_SETS = ["PodTransitionRule m", "PodTransitionRule z"]
BOTH = [*RULE_SETS, "DisruptionPolicy a", "DisruptionPolicy m"]


class Cluster:
    def __init__(self):
        self.discovery = self
        self.has_policies, self.error = False, None
        self.asked = collections.Counter()

    async def serves(self, kind):
        self.asked[kind] += 1
        return self.has_policies

    async def list(self, kind, namespace):
        self.asked[kind] += 1
        if kind == RULE_SET:
            return [rule_set(name="z"), rule_set(name="m")]
        if self.error or not self.has_policies:
            raise self.error or NotServed("no such kind")
        return [policy(name="m"), policy(name="a")]


@pytest.fixture
def cluster():
    return Cluster()


@pytest.fixture
async def lists(cluster):
    tasks = Tasks()
    yield RuleSetLists(SimpleNamespace(kube=cluster, tasks=tasks), ())
    await tasks.close()


async def found(lists):
    return [str(each) for each in await lists.of("shop")]


async def test_without_the_crd_no_request_asks_about_it_and_it_is_noticed_later(cluster, lists):
    assert await found(lists) == RULE_SETS
    await asyncio.sleep(1)
    asked = cluster.asked[POLICY]
    for _ in range(50):
        assert await found(lists) == RULE_SETS
    assert cluster.asked[POLICY] == asked

    cluster.has_policies = True
    await asyncio.sleep(RECHECK_SECONDS)
    assert await found(lists) == BOTH


async def test_a_policy_that_the_replica_has_seen_counts_at_once(cluster, lists):
    await found(lists)
    await asyncio.sleep(1)
    cluster.has_policies = True
    lists.saw(POLICY)
    assert await found(lists) == BOTH


async def test_removing_the_crd_refuses_no_pod(cluster, lists):
    cluster.error = NotFound(404, {})
    assert await found(lists) == RULE_SETS


@pytest.mark.parametrize("error", [Forbidden(403, {}), NotFound(404, {})])
async def test_policies_that_cannot_be_read_are_not_taken_to_be_absent(cluster, lists, error):
    cluster.has_policies, cluster.error = True, error
    with pytest.raises(type(error)):
        await found(lists)
