"""What cpu-boost tells a plan about the next pods of workloads."""

from types import SimpleNamespace

import pytest

from oarlock import POD, Key
from oarlock.objects import labels, merge
from oarlock.testing import Harness
from oarlock_cpu_boost.controller import CpuBoostController
from oarlock_cpu_boost.decide.refusals import RefusalTracker
from oarlock_cpu_boost.model.cpu import Amounts
from oarlock_cpu_boost.model.kinds import BOOST, CLUSTER_BOOST
from oarlock_cpu_boost.model.marks import MARK, Marks
from tests.support.cpu_boost.builders import (
    BAD_SELECTOR,
    boost,
    cluster_boost,
    container,
    cpu_of,
    exactly,
    fixed,
    limit_range,
    percent,
    pod,
    quota,
)
from tests.support.harness.planning import crds, remarks_of

WEB = Key("default", BOOST, "web")
RAISES = "would raise the CPU (request/limit) of its next pods: app from"
SKIPS = "would skip its next pods:"
NO_LONGER = "StartupCPUBoost web would no longer raise the CPU of its next pods"
OPT_OUT = {"oarlock.dev/cluster-boost": "false"}
PAUSED = {"oarlock.dev/paused": "for now"}


def workload(*containers, kind="Deployment", name="web", namespace="default", replicas=1, **more):
    made = pod(*containers, **more)
    del made["metadata"]["name"]
    spec = {"replicas": replicas, "template": {"metadata": made["metadata"], "spec": made["spec"]}}
    return {
        "apiVersion": "batch/v1" if kind.endswith("Job") else "apps/v1",
        "kind": kind,
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"jobTemplate": {"spec": spec}} if kind == "CronJob" else spec,
    }


def namespace(name, **metadata):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, **metadata}}


@pytest.fixture
def start():
    started = []

    def start(*objects, **settings):
        objects = [*crds("cpu-boost"), *objects]
        started.append(
            Harness(
                CpuBoostController, objects=objects, settings={"remove-limits": False} | settings
            )
        )
        started[0].converge()
        return started[0]

    yield start
    started[0].close()


def effects(forecast):
    return dict(remarks_of(forecast, "effect"))


def test_a_new_boost_shows_each_workload_that_it_would_raise(start):
    kinds = ("Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob")
    ended = {"status": {"conditions": [{"type": "Complete", "status": "True"}]}}
    h = start(
        *(workload(kind=kind) for kind in kinds),
        workload(kind="Job", name="ended") | ended,
        workload(name="unselected", labels={"app": "db"}),
        workload(name="elsewhere", namespace="other"),
    )

    forecast = h.plan(boost())

    raised = f"StartupCPUBoost web {RAISES} 500m/1 to 750m/1500m"
    assert effects(forecast) == {f"{kind}/web": raised for kind in kinds}
    assert {remark.reveals for remark in forecast.remarks} == {(WEB,)}
    assert [write.subresource for write in forecast.writes] == ["status"]


CASES = {
    "a request that comes from the limit": (
        [workload(container("none/1"))],
        f"{RAISES} 1/1 to 1500m/1500m",
    ),
    "CPU that comes from a LimitRange": (
        [workload(container("none/none")), limit_range(default="400m", defaultRequest="200m")],
        f"{RAISES} 200m/400m to 300m/600m",
    ),
    "a LimitRange's maximum": (
        [workload(), limit_range(max="1200m")],
        f"{RAISES} 500m/1 to 750m/1200m; container app gets 750m/1200m CPU, not 750m/1500m: "
        "the LimitRange range allows no more",
    ),
    "a quota that its replicas need": (
        [workload(replicas=4), quota({"requests.cpu": "2"})],
        f"{SKIPS} container app is not boosted: "
        "the ResourceQuota quota has no room for it and 3 more of its controller's pods",
    ),
    "no CPU": (
        [workload(container("none/none"))],
        f"{SKIPS} it has no policy for a container with CPU that can be resized in place",
    ),
    "paused pods": ([workload(annotations=PAUSED)], f"{SKIPS} the object is paused: for now"),
}


@pytest.mark.parametrize(("objects", "words"), CASES.values(), ids=CASES)
@pytest.mark.parametrize("new", ["boost", "workload"])
def test_it_decides_as_admission_does(start, new, objects, words):
    first, *rest = objects
    planned, existing = (boost(), first) if new == "boost" else (first, boost())

    forecast = start(existing, *rest).plan(planned)

    assert effects(forecast) == {"Deployment/web": f"StartupCPUBoost web {words}"}
    named = {key.kind.name for key in forecast.remarks[0].reveals} - {BOOST.name}
    assert named == {kind for kind in ("LimitRange", "ResourceQuota") if kind in words}


CHANGES = {
    "a higher percentage": (boost(percent(100)), f"StartupCPUBoost web {RAISES} 500m/1 to 1/2"),
    "a control group": (
        boost(control_percent="10"),
        f"StartupCPUBoost web {RAISES} 500m/1 to 750m/1500m; "
        "10% of them stay as they are, as the control group",
    ),
    "less than they have": (
        boost(fixed("100m")),
        f"StartupCPUBoost web {SKIPS} it comes to no more CPU than they have",
    ),
    "another selector": (boost(selector={"matchLabels": {"app": "db"}}), NO_LONGER),
    "another container": (
        boost(exactly("sidecar", percent(50))),
        f"StartupCPUBoost web {SKIPS} it has no policy for a container with CPU that can be "
        "resized in place",
    ),
    "a later boost": (
        boost(name="z"),
        f"StartupCPUBoost z {SKIPS} StartupCPUBoost web comes first",
    ),
    "a cluster boost": (
        cluster_boost(name="all"),
        f"ClusterStartupCPUBoost all {SKIPS} StartupCPUBoost web comes first",
    ),
    "only a label": (merge(boost(), {"metadata": {"labels": {"team": "a"}}}), None),
}


@pytest.mark.parametrize(("change", "words"), CHANGES.values(), ids=CHANGES)
def test_a_change_beside_a_boost_in_force(start, change, words):
    forecast = start(namespace("default"), boost(), workload()).plan(change)

    assert effects(forecast).get("Deployment/web") == words


def test_a_cluster_boost_speaks_of_the_namespaces_that_it_would_cover(start):
    prod = {"tier": "prod"}
    spaces = {"a": prod, "out": prod | OPT_OUT, "kube-system": prod, "dev": {}, "not-ours": prod}
    h = start(
        *(namespace(name, labels=given) for name, given in spaces.items()),
        namespace("paused", labels=prod, annotations=PAUSED),
        *(workload(name=name, namespace=name) for name in (*spaces, "paused")),
        namespaces="a,out,kube-system,dev,paused",
    )

    forecast = h.plan(cluster_boost(namespaces=prod))

    assert {name: text.split(" ", 2)[2] for name, text in effects(forecast).items()} == {
        "Deployment/a": f"{RAISES} 500m/1 to 750m/1500m",
        "Deployment/out": f"{SKIPS} its namespace opts out with oarlock.dev/cluster-boost",
        "Deployment/paused": f"{SKIPS} the namespace is paused: for now",
        "Deployment/kube-system": f"{SKIPS} no pod is boosted in the namespace kube-system",
    }


def test_a_new_workload_shows_a_cluster_boost_and_is_no_key_in_real_life(start):
    h = start(cluster_boost())
    objects = (namespace("new"), workload(namespace="new"))

    [remark] = h.plan(*objects).remarks

    assert remark.message == f"ClusterStartupCPUBoost web {RAISES} 500m/1 to 750m/1500m"
    assert remark.reveals == (Key("", CLUSTER_BOOST, "web"),)
    h.apply(*objects)
    assert h.converge() == []


def test_a_workload_is_planned_with_no_read_that_its_author_may_lack_the_right_to(start):
    h = start(boost(), cluster_boost(name="all"))

    [unselected] = h.plan(workload(labels={"app": "db"})).runs
    [selected] = h.plan(workload()).runs

    assert unselected.reads == []
    assert CLUSTER_BOOST not in {read.query.kind for read in selected.reads}


def test_a_boost_and_its_workload_in_one_plan(start):
    forecast = start().plan(boost(), workload())

    assert remarks_of(forecast, "effect") == [
        ("Deployment/web", f"StartupCPUBoost web {RAISES} 500m/1 to 750m/1500m")
    ]


def test_one_malformed_workload_hides_no_other(start):
    unchecked = workload(container("lots/none"), name="bad")

    said = effects(start(workload()).plan(boost(), unchecked))

    assert (RAISES in said["Deployment/web"], SKIPS in said["Deployment/bad"]) == (True, True)


@pytest.mark.parametrize("make", [boost, cluster_boost])
def test_the_next_boost_takes_the_place_of_a_deleted_one(start, make):
    other = make(percent(100), name="z")

    forecast = start(boost(), other, workload()).plan(delete=[WEB])

    assert effects(forecast) == {
        "Deployment/web": f"{NO_LONGER}; {other['kind']} z {RAISES} 500m/1 to 1/2"
    }


def test_a_deleted_boost_that_raised_nothing_also_makes_way(start):
    idle = boost(percent(50, "^sidecar$"))

    forecast = start(idle, cluster_boost(percent(100), name="z"), workload()).plan(delete=[WEB])

    assert effects(forecast) == {
        "Deployment/web": f"ClusterStartupCPUBoost z {RAISES} 500m/1 to 1/2"
    }


def test_a_boost_that_selects_nothing_says_so(start):
    nothing = "it would boost nothing: it selects the pods of no workload that exists"
    assert effects(start().plan(boost())) == {"StartupCPUBoost/web": nothing}


def test_a_service_that_only_observes_shows_what_an_unchanged_boost_would_do(start):
    h = start(boost(), workload(), **{"observe-only": True})

    forecast = h.plan(merge(boost(), {"metadata": {"labels": {"team": "a"}}}))

    assert RAISES in effects(forecast)["Deployment/web"]


def test_an_invalid_boost_is_refused(start):
    forecast = start(workload()).plan(boost(selector=BAD_SELECTOR))

    assert [(remark.type, remark.field) for remark in forecast.remarks] == [("refusal", "selector")]


def test_a_deleted_boosts_pod_is_reverted_once_and_nothing_is_remembered(start, monkeypatch):
    h = start(boost(), workload())
    marks = Marks(h.now, {"app": Amounts(500, 1000)}, boosted={"app": Amounts(750, 1500)})
    marked = {"labels": {"app": "web", MARK: "web"}, "annotations": {MARK: marks.encode()}}
    h.apply(pod(container("750m/1500m"), **marked))
    h.converge()
    monkeypatch.setattr(RefusalTracker, "note_reconciled", pytest.fail)
    counted = set(h.controller._counters)

    forecast = h.plan(boost(name="other", selector={"matchLabels": {"a": "b"}}), delete=[WEB])

    reverted = forecast.objects[Key("default", POD, "web")]
    assert (cpu_of(reverted), labels(reverted)) == ("500m/1", {"app": "web"})
    assert [write.subresource for write in forecast.writes].count("resize") == 1
    assert effects(forecast)["Deployment/web"] == NO_LONGER
    assert set(h.controller._counters) == counted


@pytest.mark.parametrize(
    "bad",
    [{"replicas": "3"}, {"template": {"spec": {"containers": ["app"]}}}],
    ids=["a count as text", "a container as text"],
)
def test_a_workload_of_the_wrong_shape_hides_no_other(start, bad):
    forecast = start(workload()).plan(boost(), merge(workload(name="bad"), {"spec": bad}))

    assert RAISES in effects(forecast)["Deployment/web"]
    assert "malformed" in dict(remarks_of(forecast, "end"))["Deployment/bad"]


def test_a_limit_range_that_no_server_has_filled_in_gives_the_request_too(start):
    unchecked = limit_range(default="400m")

    forecast = start(boost()).plan(workload(container("none/none")), unchecked)

    assert effects(forecast)["Deployment/web"].endswith("400m/400m to 600m/600m")


PROD, TEST = {"tier": "prod"}, {"tier": "test"}
NEW_LABELS = {
    "it joins": ({}, PROD, f"prod {RAISES} 500m/1 to 750m/1500m"),
    "it leaves": (PROD, {"tier": "dev"}, "prod would no longer raise the CPU of its next pods"),
    "it moves": (
        PROD,
        TEST,
        "prod would no longer raise the CPU of its next pods; "
        f"ClusterStartupCPUBoost test {RAISES} 500m/1 to 1/2",
    ),
    "it opts out": (
        PROD,
        PROD | OPT_OUT,
        f"prod {SKIPS} its namespace opts out with oarlock.dev/cluster-boost",
    ),
    "another label": (PROD, PROD | {"team": "a"}, None),
}


@pytest.mark.parametrize(("old", "new", "words"), NEW_LABELS.values(), ids=NEW_LABELS)
def test_a_namespaces_labels_move_its_workloads_between_cluster_boosts(start, old, new, words):
    h = start(
        namespace("default", labels=old),
        cluster_boost(name="prod", namespaces=PROD),
        cluster_boost(percent(100), name="test", namespaces=TEST),
        boost(selector={"matchLabels": {"app": "db"}}),
        workload(),
        workload(name="has-its-own", labels={"app": "db"}),
        workload(name="elsewhere", namespace="other"),
    )
    # Only a service that serves its webhooks has this mirror.
    stored = namespace("default", labels=old)
    h.controller.service.namespaces = SimpleNamespace(get=lambda *_: stored)

    forecast = h.plan(namespace("default", labels=new))

    expected = {"Deployment/web": f"ClusterStartupCPUBoost {words}"} if words else {}
    assert effects(forecast) == expected
    assert bool(forecast.runs[0].reads) == bool(words)
