"""The figures of pods whose start-up time is known, against what the pods themselves show."""

import math
import statistics
import time
from datetime import timedelta

import pytest

from oarlock.objects import condition, labels
from oarlock.testing import eventually
from oarlock.times import parse_time
from oarlock.v1 import boosts_pb2 as pb
from oarlock.v1.boosts_pb2_grpc import BoostServiceStub
from oarlock_cpu_boost.figures.store import shard_keys
from oarlock_cpu_boost.model.figures.record import CONTROL, read_record
from tests.support.cli.user import User
from tests.support.cpu_boost.builders import boost, cluster_boost, container, cpu_of, pod
from tests.support.cpu_boost.namespace import (
    KIND,
    NAME,
    ORIGINAL,
    BoostNamespace,
    deployment,
    starting,
)
from tests.support.faults.killer import killable

pytestmark = pytest.mark.slow

SYSTEM = "oarlock-system"
REPLICAS = (NAME, f"{NAME}-2")
EXTRA_CORES = 0.25


@pytest.fixture(scope="module")
def sandbox(module_sandbox_factory):
    return module_sandbox_factory(services=[NAME], replicas={NAME: 2}, tracing=False)


def reports(ns, replica=NAME):
    stub = ns.sandbox.stub(replica, BoostServiceStub)
    return stub.ListBoosts(pb.ListBoostsRequest(namespace=ns.name), timeout=60).boosts


def start_up(the_pod):
    started = the_pod["status"]["containerStatuses"][0]["state"]["running"]["startedAt"]
    ready = condition(the_pod, "Ready")["lastTransitionTime"]
    return (parse_time(ready) - parse_time(started)).total_seconds()


def assert_times(spread, pods, at_least):
    times = sorted(map(start_up, pods))
    p95 = times[math.ceil(len(times) * 0.95) - 1]
    assert spread == pb.Spread(
        samples=len(times), median_seconds=statistics.median(times), p95_seconds=p95
    )
    assert times[0] >= at_least - 1  # each of the two timestamps is cut to a whole second


def assert_cost(workload, boosted):
    """Each boost ended between Ready and the second that the API server noted for its resize."""
    lasted = []
    for each in boosted:
        managers = each["metadata"]["managedFields"]
        (resized,) = [m["time"] for m in managers if m.get("subresource") == "resize"]
        scheduled = parse_time(condition(each, "PodScheduled")["lastTransitionTime"])
        record = read_record(each)
        began = max(scheduled, record.admitted_at)
        ready = parse_time(condition(each, "Ready")["lastTransitionTime"])
        assert ready <= record.reverted_at < parse_time(resized) + timedelta(seconds=1)
        lasted.append((record.reverted_at - began).total_seconds())
    assert workload.lasted.samples == len(boosted)
    assert workload.lasted.median_seconds == pytest.approx(statistics.median(lasted), abs=0.1)
    assert workload.extra_core_seconds == pytest.approx(sum(lasted) * EXTRA_CORES, abs=0.01)


def test_the_report_the_metrics_and_why_agree_with_the_pods(sandbox, ns):
    since = time.time()
    ns.add_boost(boost(control_percent="50"))
    # A replica that started before the gateway learns of boosts late for its first few seconds.
    eventually(lambda: all(reports(ns, replica) for replica in REPLICAS))
    ns.create(deployment("shop", container(), 12))
    ns.create(pod(container("none/none"), name="no-cpu"))
    ns.create(pod(name="other", labels={"app": "other"}))
    ns.create(pod(name="dry"), dry_run=True)
    ns.wait_replicas("shop", 12)
    for each in ns.replicas("shop"):
        ns.tell_node(
            each["metadata"]["name"], ready_after="7s" if CONTROL in labels(each) else "2s"
        )
    ns.wait_counted()

    control = [each for each in ns.replicas("shop") if CONTROL in labels(each)]
    boosted = [each for each in ns.replicas("shop") if CONTROL not in labels(each)]
    (report,) = reports(ns)
    assert list(reports(ns, REPLICAS[1])) == [report]
    shop, bare = report.workloads
    assert (shop.kind, shop.name, shop.boosted, shop.control) == ("Deployment", "shop", 6, 6)
    assert (bare.kind, bare.boosted, bare.skipped) == ("Pod", 0, {"NoCPU": 1})
    assert_times(shop.boosted_ready, boosted, at_least=2)
    assert_times(shop.control_ready, control, at_least=7)
    assert_cost(shop, boosted)

    def metric(name, **more):
        own = {"namespace": ns.name, "boost": "web", "workload": "Deployment/shop", **more}
        return sum(sandbox.metrics(each).value(f"oarlock_boost_{name}", **own) for each in REPLICAS)

    assert metric("pods_total", outcome="control") == metric("duration_seconds_count") == 6
    assert metric("ready_seconds_sum", group="boosted") == sum(map(start_up, boosted))
    assert metric("extra_core_seconds_sum") == pytest.approx(shop.extra_core_seconds, abs=0.01)
    assert not any("shop-" in sandbox.metrics(each).text for each in REPLICAS)
    touched = sandbox.audit.writes(since, account=f"oarlock-{NAME}", resource="configmaps")
    assert {each.name for each in touched} <= {key.name for key in shard_keys(SYSTEM)}

    def why(name):
        return User.of(sandbox).sees("why", f"pod/{name}", "-n", ns.name)

    change = "app: request from 500m to 750m, limit from 1 to 1500m"
    said = why(boosted[0]["metadata"]["name"])
    assert f"boosted by StartupCPUBoost web Raised {change} State reverted" in said
    said = why(control[0]["metadata"]["name"])
    assert f"control group of StartupCPUBoost web Withheld {change}" in said
    assert "skipped by StartupCPUBoost web Because its matching containers have" in why("no-cpu")
    assert "no boost selects the pod; StartupCPUBoost web selects pods with app=web" in why("other")

    def config_maps():
        names = [each["metadata"]["name"] for each in sandbox.api.list("ConfigMap", SYSTEM)]
        return [name for name in names if "figures" in name]

    assert config_maps()
    ns.api.delete(KIND, "web", ns.name)
    eventually(lambda: metric("pods_total") == 0)
    eventually(lambda: not config_maps())
    ns.add_boost(boost())
    assert not eventually(lambda: reports(ns))[0].workloads


def test_a_boost_in_a_paused_namespace_is_inactive_and_not_said_to_match_nothing(sandbox, ns):
    ns.add_boost(boost())
    assert eventually(lambda: reports(ns))[0].findings
    paused = {"metadata": {"annotations": {"oarlock.dev/paused": "maintenance"}}}
    sandbox.api.patch("Namespace", ns.name, "", paused)
    eventually(lambda: reports(ns)[0].inactive == "the namespace is paused: maintenance")
    assert not reports(ns)[0].findings


def test_a_namespace_sees_only_its_own_part_of_a_cluster_boost(sandbox, ns):
    other = BoostNamespace(sandbox, sandbox.create_namespace())
    for each in (ns, other):
        sandbox.api.patch("Namespace", each.name, "", {"metadata": {"labels": {"figures": "yes"}}})
    ns.add_boost(boost(selector={"matchLabels": {"app": "none"}}))
    sandbox.api.create(cluster_boost(namespaces={"figures": "yes"}))
    for each in (ns, other):
        eventually(lambda each=each: cpu_of(each.create(pod(), dry_run=True)) != ORIGINAL)
        each.create(pod())
        each.wait_counted()

    cluster_wide, local = reports(ns)
    assert [(each.namespace, each.boosted) for each in cluster_wide.workloads] == [(ns.name, 1)]
    assert (local.kind, len(local.workloads)) == (KIND, 0)

    stub, seen = sandbox.stub(NAME, BoostServiceStub), []
    request = pb.ListBoostsRequest(name="web", page_size=1)
    while not seen or request.page_token:
        page = stub.ListBoosts(request, timeout=60)
        seen += page.boosts
        request.page_token = page.next_page_token
    assert {each.namespace for each in seen[0].workloads} == {ns.name, other.name}
    assert [each.namespace for each in seen].count(ns.name) == 1
    sandbox.api.delete("ClusterStartupCPUBoost", "web")


def test_the_figures_are_right_when_two_replicas_die_after_each_write(sandbox, ns):
    ns.add_boost(boost(control_percent="50"))
    with killable(sandbox, NAME) as killer:
        names = [f"web-{number}" for number in range(6)]
        for name in names:
            ns.create(starting(name=name))
        with killer.after_each_write(lambda write: "startupcpuboosts" not in write) as deaths:
            for name in names:
                ns.tell_node(name, ready_after="2s")
            pods = ns.wait_counted(timeout=400)
    assert any("/configmaps/" in death.write for death in deaths)
    assert any(death.write.endswith("/resize") for death in deaths)

    control = [each for each in pods if CONTROL in labels(each)]
    boosted = [each for each in pods if CONTROL not in labels(each)]
    (workload,) = reports(ns)[0].workloads
    assert (workload.boosted, workload.control) == (len(boosted), len(control))
    assert_times(workload.boosted_ready, boosted, at_least=2)
    assert_times(workload.control_ready, control, at_least=2)
    assert_cost(workload, boosted)
