"""The plan of a drain beside the real one. `OARLOCK_DRAIN_SEEDS=100-200` tries other layouts."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from oarlock.testing import eventually
from oarlock.v1 import transition_pb2 as pb
from oarlock_transition_rule.model.names import GUARD_LABEL
from tests.support.transition_rule.drains.layouts import random_layout
from tests.support.transition_rule.drains.real_drain import POD_BUDGET, RealDrain
from tests.support.transition_rule.space import NAME, Space, refusal

pytestmark = pytest.mark.slow

SEEDS = range(*map(int, os.environ.get("OARLOCK_DRAIN_SEEDS", "0-32").split("-")))


@pytest.fixture(scope="module")
def sandbox(module_sandbox_factory):
    """With no gateway, slots are given only as pods ask, so the order is the test's own."""
    settings = {NAME: {"surge": True}}
    return module_sandbox_factory(services=[NAME], gateways=0, settings=settings, tracing=False)


def source(hold):
    return POD_BUDGET if hold.kind == POD_BUDGET[0] else (hold.kind, hold.name, hold.rule)


def opt_in(space):
    """`Space.opt_in` goes by a metric, which the other layouts' evictions raise too."""
    space.api.patch("Namespace", space.name, "", {"metadata": {"labels": {GUARD_LABEL: "enabled"}}})
    eventually(lambda: refusal(space.evict, "absent") and space.requests(name="absent"))


def plan_without_a_write(space, nodes):
    since = time.time()
    request = pb.PlanDrainRequest(nodes=nodes, namespace=space.name)
    plan = space.transitions().PlanDrain(request, timeout=120)
    # A request is logged just after its answer, so wait for one that is later than the plan's.
    later = time.time()
    refusal(space.evict, "absent")
    eventually(lambda: space.requests(later, name="absent"))
    writes = space.sandbox.audit.writes(since, account=f"oarlock-{NAME}", namespace=space.name)
    assert writes == []
    return plan


def assert_agrees(plan, real):
    """The real drain does not wait for a time, so a pod that would must still be there."""
    assert not plan.gaps
    waves = {}
    for pod in plan.pods:
        if pod.wave and not pod.HasField("not_before"):
            waves.setdefault(pod.wave, set()).add(pod.name)
    assert list(waves.values()) == real.waves

    waits_for_a_time = " until " in str(plan.pods)
    for pod in plan.pods:
        refusals = real.refusals[pod.name]
        holds = {source(hold) for hold in (*pod.waits, pod.blocker) if hold.kind}
        assert (pod.outcome == pb.DRAIN_OUTCOME_AT_ONCE) == (not refusals), pod
        if waits_for_a_time and pod.wave not in waves:
            assert holds >= set(refusals), pod
            continue
        assert holds == set(refusals), pod
        if pod.outcome == pb.DRAIN_OUTCOME_BLOCKS:
            assert source(pod.blocker) == refusals[-1], pod


@pytest.mark.timeout(900)
def test_the_waves_and_the_refusals_are_those_of_real_evictions(sandbox, server):
    def compare(seed):
        space = Space(sandbox, f"drain-{seed}")
        sandbox.cluster.create_namespace(space.name)
        real = RealDrain(space)
        layout = random_layout(seed, server.serve(real.answer_as_approval_server, f"/{seed}"))
        try:
            real.set_up(layout)
            opt_in(space)
            plan = plan_without_a_write(space, layout.drained)
            assert server.calls(f"/{seed}") == []
            real.run()
            assert_agrees(plan, real)
        except Exception as error:
            error.add_note(f"seed {seed}: {layout}")
            raise
        return plan

    with ThreadPoolExecutor(4) as pool:
        futures = [pool.submit(compare, seed) for seed in SEEDS]
    if errors := [error for future in futures if (error := future.exception())]:
        raise ExceptionGroup("plans that differ from their drains", errors)

    # The layouts must reach what the comparison is about.
    plans = [future.result() for future in futures]
    pods = [pod for plan in plans for pod in plan.pods]
    holds = [hold for pod in pods for hold in (*pod.waits, pod.blocker) if hold.kind]
    assert {plan.verdict for plan in plans} == {pb.DRAIN_VERDICT_ENDS, pb.DRAIN_VERDICT_BLOCKED}
    assert max(plan.waves for plan in plans) >= 4
    assert any(pod.wave and pod.HasField("not_before") for pod in pods)
    assert any("cooling down" in hold.reason for hold in holds)
    assert len({hold.kind for hold in holds}) == 3
    assert {hold.cause for hold in holds} >= set(pb.DrainCause.values()) - {
        pb.DRAIN_CAUSE_UNSPECIFIED,
        pb.DRAIN_CAUSE_PAUSE,
    }
