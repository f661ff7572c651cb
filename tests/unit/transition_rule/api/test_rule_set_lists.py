"""Finding a namespace's rule sets, with and without the CRD of policies."""

import asyncio
from datetime import UTC, datetime

import pytest

from oarlock.errors import OarlockError
from oarlock.kube import Forbidden, Kube, NotFound
from oarlock.kube.errors import Unreachable
from oarlock.offline.kinds import without_crd
from oarlock.offline.store import Store
from oarlock.offline.transport import MemoryTransport
from oarlock_transition_rule.api.rule_set_lists import RuleSetLists
from oarlock_transition_rule.model.names import POLICY, RULE_SET
from tests.support.transition_rule.builders import policy, rule_set

pytestmark = pytest.mark.looptime

RULE_SETS = ["PodTransitionRule m", "PodTransitionRule z"]
BOTH = [*RULE_SETS, "DisruptionPolicy a", "DisruptionPolicy m"]
DISCOVERY = "/apis/oarlock.dev/v1alpha1"
POLICIES = f"{DISCOVERY}/namespaces/shop/disruptionpolicies"


class Cluster(MemoryTransport):
    def __init__(self):
        self.store = Store(lambda: datetime.now(UTC))
        super().__init__(self.store)
        self.errors, self.asked = {}, []
        self._lists = RuleSetLists(Kube(self, "test"), ())
        self.install(RULE_SET, rule_set(name="z"), rule_set(name="m"))

    def install(self, kind, *objects):
        self.store.kinds[kind] = without_crd(kind, namespaced=True)
        for obj in objects:
            obj["metadata"]["namespace"] = "shop"
            self.store.load(obj, "test")

    def install_policies(self):
        self.install(POLICY, policy(name="m"), policy(name="a"))

    async def request(self, method, path, **options):
        self.asked.append(path)
        if path in self.errors:
            raise self.errors[path]
        return await super().request(method, path, **options)

    async def found(self):
        return [str(each) for each in await self._lists.of("shop")]


async def test_a_missing_crd_is_asked_about_once_a_second_and_then_noticed():
    cluster = Cluster()
    for _ in range(50):
        assert await cluster.found() == RULE_SETS
    assert (cluster.asked.count(DISCOVERY), cluster.asked.count(POLICIES)) == (1, 0)

    cluster.install_policies()
    await asyncio.sleep(1.01)
    assert await cluster.found() == BOTH


async def test_a_crd_that_was_missing_is_not_taken_to_be_so_while_discovery_fails():
    cluster = Cluster()
    await cluster.found()
    cluster.install_policies()
    cluster.errors[DISCOVERY] = Unreachable("no answer")
    await asyncio.sleep(1.01)
    with pytest.raises(OarlockError):
        await cluster.found()


async def test_removing_the_crd_refuses_no_pod():
    cluster = Cluster()
    cluster.install_policies()
    assert await cluster.found() == BOTH
    del cluster.store.kinds[POLICY]
    await asyncio.sleep(1.01)
    assert await cluster.found() == RULE_SETS


@pytest.mark.parametrize("error", [Forbidden(403, {}), NotFound(404, {})])
async def test_policies_that_cannot_be_read_are_not_taken_to_be_absent(error):
    cluster = Cluster()
    cluster.install_policies()
    cluster.errors[POLICIES] = error
    with pytest.raises(type(error)):
        await cluster.found()
