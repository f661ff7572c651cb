"""Several policies on the same pods, through the real guard and reconcile."""

import random
from datetime import UTC, datetime

import pytest
from prometheus_client import REGISTRY

from oarlock import POD, Key
from oarlock_transition_rule.model.ledger import read_ledger
from oarlock_transition_rule.model.names import POLICY, RULE_SET
from tests.support.transition_rule.builders import budget, label_check, policy, rule_set
from tests.support.transition_rule.gates import approval, between, stored_approval, window
from tests.support.transition_rule.model_cluster import HOME, ModelCluster
from tests.support.transition_rule.model_replica import ModelReplica, frozen
from tests.support.transition_rule.simulation import START

OPENS_SOON = window(between(START + 20, START + 3600))
SAFE = label_check()["labelCheck"]["requires"]["matchLabels"]


class Drain:
    def __init__(self, *rule_sets):
        self.now = START
        self.cluster = ModelCluster(lambda: datetime.fromtimestamp(self.now, UTC), random.Random(0))
        self.cluster.heal()
        for each in rule_sets:
            each["spec"]["selector"] = {"matchLabels": {"app": "db"}}
            self.cluster.add(each)

    async def start(self):
        self.replica = await ModelReplica(self.cluster).start()
        return self

    async def refusal(self, name):
        return await self.replica.refusal(self.cluster.find(POD, name))

    async def reconcile(self, name):
        assert await self.replica.reconcile(frozen(self.cluster), Key(HOME, POLICY, name))

    def approve(self, name, policy):
        self.cluster.add(stored_approval(self.cluster.find(POD, name), self.now, policy=policy))

    def slots(self, name, kind=POLICY):
        ledger = read_ledger(self.cluster.find(kind, name))
        return sum(len(entry.slots) for entry in ledger.entries) if ledger else 0


@pytest.mark.parametrize("gate", [OPENS_SOON, approval(), label_check()], ids=lambda r: r["name"])
async def test_two_pods_cannot_each_get_the_slot_that_the_other_needs(gate):
    drain = await Drain(policy(budget(1), name="a"), policy(gate, budget(1), name="b")).start()
    for name in ("db-0", "db-1"):
        assert (await drain.refusal(name)).startswith(f"DisruptionPolicy b, rule {gate['name']}")
    assert drain.slots("a") == 0

    drain.now += 20
    for name in ("db-0", "db-1"):
        drain.approve(name, "b")
        drain.cluster.change(drain.cluster.find(POD, name), {"metadata": {"labels": SAFE}})
    await drain.reconcile("b")
    assert await drain.refusal("db-1") == ""
    assert (await drain.refusal("db-0")).startswith("DisruptionPolicy a, rule budget")


async def test_one_of_two_approvals_brings_no_slot():
    drain = await Drain(policy(approval(), budget(1), name="a")).start()
    assert "--policy a" in await drain.refusal("db-0")
    drain.cluster.add(policy(approval(), name="b", selector={}))
    assert "--policy a" in await drain.refusal("db-0")  # no memo may stand in for this one

    drain.approve("db-0", "a")
    await drain.reconcile("a")
    assert "--policy b" in await drain.refusal("db-0")
    assert drain.slots("a") == 0
    drain.approve("db-0", "b")
    assert await drain.refusal("db-0") == ""


async def test_the_first_policy_serves_a_pod_as_soon_as_its_window_opens():
    drain = await Drain(policy(OPENS_SOON, budget(1), name="a"), policy(name="b")).start()
    assert "closed until" in await drain.refusal("db-0")
    drain.now += 20
    await drain.reconcile("a")
    assert drain.slots("a") == 1


async def test_a_rule_set_still_comes_first_and_its_ledger_gains_no_field():
    first = rule_set(budget(1), name="z", guard="eviction")
    drain = await Drain(first, policy(budget(1), name="a"), policy(approval(), name="b")).start()
    assert "--policy b" in await drain.refusal("db-0")
    assert (drain.slots("z", RULE_SET), drain.slots("a")) == (1, 0)
    assert not read_ledger(drain.cluster.find(RULE_SET, "z")).entries[0].must_ask_again


async def test_refusals_are_counted_by_the_type_of_the_rule():
    def counts():
        name, kind = "oarlock_transition_refusals_total", {"kind": POLICY.name}
        types = ("window", "approval", "availablePolicy")
        return [REGISTRY.get_sample_value(name, kind | {"type": each}) or 0 for each in types]

    drain = await Drain(policy(OPENS_SOON, approval(), budget(1))).start()
    before = counts()
    for _ in range(2):  # the second comes from a memo
        assert await drain.refusal("db-0")
    drain.now += 20
    assert await drain.refusal("db-0")
    drain.approve("db-0", "db")
    assert not await drain.refusal("db-0")
    assert [new - old for old, new in zip(before, counts(), strict=True)] == [2, 1, 0]
