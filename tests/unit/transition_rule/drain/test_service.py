"""PlanDrain on a cluster in memory: rights, modes, limits and cost."""

import asyncio
import itertools

import pytest

from oarlock import NAMESPACE, POD, times
from oarlock.errors import InvalidInput
from oarlock.offline.kinds import without_crd
from oarlock.offline.service import OfflineService
from oarlock.offline.store import Store
from oarlock.offline.transport import MemoryTransport
from oarlock.rpc.access import CALLER, Caller, PermissionDenied
from oarlock.rpc.handlers import status_code
from oarlock.util import time_slices
from oarlock.v1 import transition_pb2 as pb
from oarlock_cli.errors import exit_code
from oarlock_cli.plan.drain.report import report_of
from oarlock_transition_rule.api import drain_planner
from oarlock_transition_rule.controller import TransitionRuleController
from oarlock_transition_rule.model import names
from oarlock_transition_rule.settings import TransitionRuleSettings
from oarlock_transition_rule.store import drain_reads
from tests.support.transition_rule import builders as build
from tests.support.transition_rule.drains.played import READY, ready_node


class LoggingTransport(MemoryTransport):
    def __init__(self, store):
        super().__init__(store)
        self.log = []

    async def request(self, method, path, **options):
        self.log.append((method, path))
        await asyncio.sleep(0)
        return await super().request(method, path, **options)


class Limited(Caller):
    def __init__(self, *denied):
        """Pairs of a kind and a namespace."""
        self._denied = denied

    async def may_read(self, kind, namespace):
        return (kind, namespace) not in self._denied


class Cluster:
    """`shop` has a rule set that blocks its pod, and `blog` a budget that lets its pod go."""

    def __init__(self):
        self.store = Store(times.now)
        for kind in (names.RULE_SET, names.POLICY, names.POD_BUDGET):
            self.store.kinds[kind] = without_crd(kind, namespaced=True)
        for number in (1, 2):
            self.store.load(ready_node(number), "test")
        self.add_namespace("shop", build.rule_set(build.budget(0), guard="eviction"))
        self.add_namespace("blog", build.pod_budget(minAvailable=0))
        self.transport = LoggingTransport(self.store)

    def add_namespace(self, name, holder, node="node-1"):
        metadata = {"name": name, "labels": {names.GUARD_LABEL: "enabled"}}
        self.store.load({"apiVersion": "v1", "kind": NAMESPACE.name, "metadata": metadata}, "test")
        pod = build.pod("a") | {"status": {"phase": "Running", "conditions": [READY]}}
        pod["spec"]["nodeName"] = node
        for obj in (pod, holder):
            obj["metadata"]["namespace"] = name
            self.store.load(obj, "test")

    async def start(self, **settings):
        settings = TransitionRuleSettings(**settings)
        service = OfflineService(TransitionRuleController, settings, self.transport, times.now)
        controller = TransitionRuleController(service)
        await controller.start()
        (api,) = controller.apis()
        self._servicer = api.implementation
        return self

    async def plan(self, caller=None, **request):
        CALLER.set(caller or Caller())
        request = pb.PlanDrainRequest(**(request or {"nodes": ["node-1"]}))
        return await self._servicer.PlanDrain(request, None)


def outcomes(plan):
    name = pb.DrainOutcome.Name
    return {pod.namespace: name(pod.outcome).removeprefix("DRAIN_OUTCOME_") for pod in plan.pods}


def code_of(plan):
    report = report_of(pb.PlanDrainRequest(), plan, full=False)
    return exit_code(report.error) if report.error else int(report.failed)


CASES = {
    "every right": ({}, (), {"shop": "BLOCKS", "blog": "AT_ONCE"}, 1),
    "no pods there": ({}, [(POD, "shop")], {"blog": "AT_ONCE"}, 4),
    "no rule sets": ({}, [(names.RULE_SET, "shop")], {"shop": "UNCHECKED", "blog": "AT_ONCE"}, 4),
    "no budgets": ({}, [(names.POD_BUDGET, "blog")], {"shop": "BLOCKS", "blog": "UNCHECKED"}, 1),
    "no right that is needed": (
        {},
        [(names.POLICY, "shop"), (names.POD_BUDGET, "shop"), (names.NODE, "")],
        {"shop": "BLOCKS", "blog": "AT_ONCE"},
        1,
    ),
    "observing": ({"observe_only": True}, (), {"shop": "AT_ONCE", "blog": "AT_ONCE"}, 0),
    "another install's": ({"namespaces": ["x"]}, (), {"shop": "UNCHECKED", "blog": "AT_ONCE"}, 3),
    "its own namespace": (
        {"system_namespace": "shop"},
        (),
        {"shop": "AT_ONCE", "blog": "AT_ONCE"},
        0,
    ),
}


@pytest.mark.parametrize(("settings", "denied", "expected", "code"), CASES.values(), ids=CASES)
async def test_what_is_checked_and_how_the_command_ends(settings, denied, expected, code):
    cluster = await Cluster().start(**settings)
    plan = await cluster.plan(Limited(*denied))
    assert (outcomes(plan), code_of(plan)) == (expected, code)
    assert ("shop" in str(plan)) == ("shop" in expected)
    assert bool(plan.warnings) == (code == 0)
    assert {method for method, _ in cluster.transport.log} == {"GET"}


async def test_a_caller_who_may_not_list_nodes_learns_nothing_of_them():
    cluster, caller = await Cluster().start(), Limited((names.NODE, ""))
    assert "that was not checked" in str(await cluster.plan(caller, nodes=["node-9"]))
    with pytest.raises(PermissionDenied):
        await cluster.plan(caller, node_selector="a=b")


async def test_namespaces_with_no_pod_on_the_nodes_cost_nothing():
    cluster = await Cluster().start()
    cluster.add_namespace("far", build.pod_budget(maxUnavailable=0), "node-2")
    await cluster.plan()
    assert not [path for _, path in cluster.transport.log if "/far" in path]


@pytest.mark.parametrize(
    "request_",
    [
        {"namespace": "shop"},
        {"nodes": ["a"], "node_selector": "a=b"},
        {"nodes": ["a,spec.nodeName!=b"]},
        {"nodes": ["node-1"], "namespace": "a/b"},
        {"nodes": ["node-1"], "pod_selector": "a in ("},
    ],
)
async def test_a_malformed_request_is_refused(request_):
    with pytest.raises(InvalidInput):
        await (await Cluster().start()).plan(**request_)


@pytest.mark.parametrize(
    ("limit", "code"),
    [
        ("MOST_NODES", "INVALID_ARGUMENT"),
        ("MOST_PODS", "INVALID_ARGUMENT"),
        ("MOST_PLANS", "UNAVAILABLE"),
    ],
)
async def test_past_a_limit_the_plan_is_refused(monkeypatch, limit, code):
    monkeypatch.setattr(drain_planner, limit, 1)
    cluster = await Cluster().start()
    plans = [cluster.plan(nodes=["node-1", "node-2"]) for _ in range(2)]
    _, second = await asyncio.gather(*plans, return_exceptions=True)
    assert status_code(second).name == code


async def test_a_plan_that_is_cancelled_or_too_slow_makes_room_for_the_next(monkeypatch):
    playing = asyncio.Event()

    def play(_):
        while True:
            yield playing.set()

    monkeypatch.setattr(drain_planner, "MOST_PLANS", 1)
    cluster = await Cluster().start()
    with monkeypatch.context() as endless:
        endless.setattr(drain_planner.NamespaceDrain, "play", play)
        plan = asyncio.create_task(cluster.plan())
        await playing.wait()
        plan.cancel()
        await asyncio.wait([plan])
        endless.setattr(drain_planner, "MOST_SECONDS", 0.05)
        with pytest.raises(InvalidInput, match="plan fewer nodes"):
            await cluster.plan()
    assert (await cluster.plan()).verdict == pb.DRAIN_VERDICT_BLOCKED


async def test_a_namespace_that_is_too_large_is_not_checked(monkeypatch):
    monkeypatch.setattr(drain_reads, "MOST_NAMESPACE_PODS", 0)
    plan = await (await Cluster().start()).plan()
    assert (set(outcomes(plan).values()), code_of(plan)) == ({"UNCHECKED"}, 3)


async def test_other_work_runs_between_the_pieces_of_a_plan(monkeypatch):
    order = []

    def play(_):
        for _ in range(3):
            yield order.append("plan")

    async def admit():
        while True:
            await asyncio.sleep(0, order.append("other"))

    monkeypatch.setattr(time_slices, "SLICE_SECONDS", 0)
    monkeypatch.setattr(drain_planner.NamespaceDrain, "play", play)
    other = asyncio.create_task(admit())
    await (await Cluster().start()).plan(nodes=["node-1"], namespace="shop")
    other.cancel()
    assert [who for who, _ in itertools.groupby(order)].count("plan") == 3
