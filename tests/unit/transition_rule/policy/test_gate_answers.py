"""What the guard and gRPC answer when time passes during a request, and whom they ask first."""

from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from oarlock.v1 import transition_pb2 as pb
from oarlock_transition_rule.api.batcher import BatchResult
from oarlock_transition_rule.api.router import RequestRouter
from oarlock_transition_rule.api.verdicts import transition_of
from oarlock_transition_rule.decide.plan import Evaluation, Snapshot
from tests.support.transition_rule.builders import budget, policy
from tests.support.transition_rule.gates import (
    approval,
    between,
    freeze,
    stored_approval,
    window,
)
from tests.support.transition_rule.simulation import START, Simulation


class Replica:
    """A router whose evaluations are simulated, and each take `delay` seconds."""

    def __init__(self, *rules_of_policies, delay=0):
        self.now, self.delay, self.approvals, self.asked = START, delay, [], []
        self.sims = {
            name: Simulation(*rules, build=policy, name=name).add("a", staged=False)
            for name, rules in zip(("db", "later"), rules_of_policies, strict=False)
        }
        self.pod = self.sims["db"].pods["a"]
        self.pod["metadata"]["namespace"] = "shop"

    async def request(self, seconds=600):
        service = SimpleNamespace(kube=self, clock=lambda: datetime.fromtimestamp(self.now, UTC))
        first = self.sims["db"]
        router = RequestRouter(service, first.environment, self, self)
        rule_sets = [sim.rule_set for sim in self.sims.values()]
        verdicts = await router.request(rule_sets, self.pod, first.request("a", seconds), "test")
        return transition_of(self.pod, "PreCheck", verdicts)

    async def submit(self, key, change, caller):
        sim = self.sims[key.name]
        sim.now, sim.approvals = self.now, self.approvals
        sim.run(change)
        self.asked.append(key.name)
        self.now += self.delay
        snapshot = Snapshot(sim.rule_set, sim.ledger, [self.pod])
        return BatchResult(Evaluation(snapshot, sim.plan, sim.obj, sim.now))

    async def repeat(self, *arguments):
        return []

    async def list(self, *arguments, **options):
        return self.approvals


ENDING_SOON = {
    "a window": (window(between(START, START + 5)), "window: closed, and no period lies ahead"),
    "a freeze": (freeze(between(START + 5, START + 60)), "frozen until 2027-01-15 08:01 UTC"),
    "an approval": (approval("5s"), "the approval by ana has expired; needs approval"),
}


@pytest.mark.parametrize(("rule", "reason"), ENDING_SOON.values(), ids=ENDING_SOON)
async def test_a_pass_ends_with_its_rule_even_while_a_later_policy_is_asked(rule, reason):
    for delay in (2, 3):
        replica = Replica([rule], [budget(1)], delay=delay)
        replica.approvals.append(stored_approval(replica.pod, START))
        answer = await replica.request()
        assert answer.expires_at.seconds == START + 5
        assert answer.verdict == (pb.VERDICT_PASSED if delay == 2 else pb.VERDICT_BLOCKED)
    assert reason in answer.message
    assert not answer.states[0].detail.passed


async def test_the_earliest_end_counts_and_only_for_rules_that_apply():
    others = {"filter": {"labelSelector": {"matchLabels": {"app": "other"}}}}
    adjoining = window(between(START, START + 20), between(START + 20, START + 90))
    replica = Replica([freeze(between(START + 5, START + 9), **others), adjoining])
    assert (await replica.request(30)).expires_at.seconds == START + 30
    assert (await replica.request(600)).expires_at.seconds == START + 90


@pytest.mark.parametrize("rule", [window(between(START + 60, START + 90)), approval()])
async def test_no_slot_is_taken_while_a_later_policy_waits_for_a_time_or_a_person(rule):
    replica = Replica([budget(1)], [rule])
    assert (await replica.request()).message.startswith("DisruptionPolicy later, rule")
    assert replica.asked == ["later"]

    replica.now += 60
    replica.approvals.append(stored_approval(replica.pod, START, policy="later"))
    assert (await replica.request()).in_stage_and_passed
    assert replica.asked == ["later", "db", "later"]
