"""Beside other software, a boosted pod is admitted, and ends, as the same pod with no boost."""

import contextlib
from http import HTTPStatus

import pytest

from oarlock.objects import condition
from oarlock.testing import ApiError, consistently, eventually
from oarlock_cpu_boost.model.marks import MARK
from tests.support.cpu_boost.builders import boost, container, cpu_of, marks_of, percent, pod, quota
from tests.support.cpu_boost.namespace import (
    BOOSTED,
    KIND,
    NAME,
    ORIGINAL,
    deployment,
    in_parallel,
    marked,
    on_node,
    resources,
    starting,
    temporary_namespaces,
)
from tests.support.faults.admission_neighbours import limit_policy, resizing_webhook, sets

UNSELECTED = {"app": "plain"}
EQUAL = "64Mi/64Mi"
MEMORY = {"memory": "64Mi"}


def cpu(request=None, limit=None):
    sides = {"requests": request, "limits": limit}
    return {side: {"cpu": amount} for side, amount in sides.items() if amount}


def assert_ends_as_its_twin(ns, name):
    twin = ns.pod(f"{name}-twin")
    ns.wait_reverted(name, cpu_of(twin))
    assert resources(ns.pod(name)) == resources(twin), name


SET_BY_OTHERS = {
    "request": (container("100m/1"), cpu("900m"), "900m/1"),
    "no-limit": (container("100m/none"), cpu("900m"), "900m/none"),
    "lower": (container("100m/1"), cpu("50m"), "50m/1"),
    "limit": (container("100m/1"), cpu(limit="3"), "100m/3"),
    "both": (container("100m/1"), cpu("900m", "9"), "900m/9"),
    "guaranteed": (container("1/1", EQUAL), cpu("3", "3"), "3/3"),
    "memory": (container("100m/1", "32Mi/none"), {"requests": MEMORY}, "100m/1"),
}


def test_what_a_later_webhook_sets_stays(sandbox, ns):
    ns.add_boost(boost())
    with resizing_webhook(sandbox, ns.name):
        for name, (one, values, end) in SET_BY_OTHERS.items():
            asking = {"annotations": sets(**values)}
            assert marks_of(ns.create(pod(one, name=name, **asking)))
            twin = ns.create(pod(one, name=f"{name}-twin", labels=UNSELECTED, **asking))
            assert cpu_of(twin) == end
    for name in SET_BY_OTHERS:
        assert_ends_as_its_twin(ns, name)


def test_a_resize_during_the_boost_stays(ns):
    ns.add_boost(boost())
    for name, (one, _, _) in SET_BY_OTHERS.items():
        assert marks_of(ns.create(starting(one, name=name)))
        ns.create(starting(one, name=f"{name}-twin", labels=UNSELECTED))
    for name, (_, values, end) in SET_BY_OTHERS.items():
        ns.resize(values, name)
        assert cpu_of(ns.resize(values, f"{name}-twin")) == end
        ns.make_ready(name)
    for name in SET_BY_OTHERS:
        assert_ends_as_its_twin(ns, name)


def test_values_that_only_the_boost_made_possible_strand_no_pod(sandbox, ns):
    """With no boost, these would have been refused or of another QoS class."""
    ns.add_boost(boost())
    ns.create(starting(name="above"))
    ns.resize(cpu("1200m"), "above")
    ns.create(starting(container(memory=EQUAL), name="equal"))
    ns.resize(cpu("1"), "equal")
    with resizing_webhook(sandbox, ns.name):
        asking = sets(requests={"cpu": "1500m"})
        admitted = ns.create(pod(container(memory=EQUAL), name="classed", annotations=asking))
        assert admitted["status"]["qosClass"] == "Guaranteed"
    ns.api.delete(KIND, "web", ns.name)
    for name, end in {"above": "1200m/1200m", "equal": "1/1001m", "classed": "1500m/1500m"}.items():
        ns.wait_reverted(name, end)


def test_pods_marked_by_the_first_release_are_reverted(ns):
    text = (
        '{"state":"Active","timestamp":"2026-01-31T10:00:00.000000Z",'
        '"initCPURequests":{"app":"500m"},"initCPULimits":{"app":"1"}}'
    )
    ns.add_boost(boost())
    for name, boosted in {"raised": BOOSTED, "unlimited": "750m/none", "edited": "2/3"}.items():
        ns.create(marked(text, container(boosted), name=name))
        ns.wait_reverted(name)


def refusal(ns):
    return condition(ns.boost(), "PodsRefused")


def test_pods_that_a_policy_refuses_when_boosted_run_unboosted(sandbox, ns):
    ns.add_boost(boost())
    with limit_policy(sandbox, ns.name, 1):
        ns.create(deployment("plain", container("800m/800m"), 2, UNSELECTED))
        ns.create(deployment("web", container("800m/800m"), 2))
        assert ns.wait_replicas("web", 2) == ns.wait_replicas("plain", 2)
        assert not ns.api.list("Pod", ns.name, labels=MARK)

        message = eventually(lambda: refusal(ns))["message"]
        assert "ReplicaSet web-" in message
        assert "app from 800m/800m to 1200m/1200m" in message
        assert "CPU limits are capped at 1" in message
        assert ns.wait_event("PodsRefused")["message"] == message
        assert message in sandbox.trigger(NAME, ns.key(kind=KIND)).summary

        # Pods that the policy lets through are still boosted, and an edit starts afresh.
        assert cpu_of(ns.create(starting(container("400m/400m")))) == "600m/600m"
        ns.edit_boost({"spec": {"resourcePolicy": {"containerPolicies": [percent(25)]}}})
        assert not refusal(ns)
        ns.scale("web", 3)
        assert ns.wait_replicas("web", 3) == ["1/1", "800m/800m", "800m/800m"]


@pytest.mark.slow
def test_a_pod_with_no_controller_is_admitted_when_it_is_tried_again(sandbox, ns):
    def attempt():
        with contextlib.suppress(ApiError):
            return ns.create(pod())
        return None

    ns.add_boost(boost())
    with limit_policy(sandbox, ns.name, 1):
        assert cpu_of(eventually(attempt)) == ORIGINAL
        assert "never appeared" in ns.api.warnings[0]
        assert "oarlock.dev/max-cpu" in eventually(lambda: refusal(ns))["message"]


@pytest.mark.slow
def test_the_boost_is_not_blamed_for_pods_that_are_refused_anyway(sandbox, ns):
    withheld = []

    def attempt():
        with pytest.raises(ApiError, match="capped"):
            ns.create(pod(container("2/2")))
        withheld.append("never appeared" in "".join(ns.api.warnings))
        return withheld[-2:] == [True, False]

    ns.add_boost(boost())
    with limit_policy(sandbox, ns.name, 1):
        eventually(attempt)
    assert not refusal(ns)


@pytest.mark.slow
def test_a_policy_is_found_again_after_a_restart(sandbox, ns):
    ns.add_boost(boost())
    with limit_policy(sandbox, ns.name, 1):
        ns.create(deployment("web", container("800m/800m"), 3))
        assert ns.wait_replicas("web", 3) == ["800m/800m"] * 3
        eventually(lambda: refusal(ns))
        sandbox.restart(NAME)
        ns.scale("web", 5)
        assert ns.wait_replicas("web", 5) == ["800m/800m"] * 5


@pytest.fixture
def plain(sandbox):
    """A second namespace, for the same objects with no boost."""
    with temporary_namespaces(sandbox, 1) as (ns,):
        yield ns


def test_a_boost_leaves_room_in_the_quota_for_the_other_replicas(ns, plain):
    ns.add_boost(boost(percent(300)))
    for each in (ns, plain):
        each.add_constraint(quota({"requests.cpu": "3"}))
    alone = ns.create(pod(container("400m/none")), dry_run=True)
    assert cpu_of(alone) == "1600m/none"

    for each in (ns, plain):
        each.create(deployment("web", container("400m/none"), 5))
    assert ns.wait_replicas("web", 5) == plain.wait_replicas("web", 5)
    # No pod is boosted, so each has one write: the patch that says it is counted as skipped.
    expected = sorted((p["metadata"]["name"], "patch", "") for p in ns.wait_counted())

    def writes():
        taken = (each for each in ns.writes(resource="pods") if each.code != HTTPStatus.CONFLICT)
        return sorted((each.name, each.verb, each.subresource) for each in taken)

    eventually(lambda: writes() == expected)
    assert not ns.api.list("Event", ns.name, fields="reason=FailedCreate")


def test_boosts_give_their_room_to_a_pod_that_needs_it(ns):
    ns.add_constraint(quota({"requests.cpu": "3"}))
    ns.add_boost(boost(percent(300)))
    ns.create(deployment("web", container("400m/none"), 1))
    assert ns.wait_replicas("web", 1) == ["1600m/none"]
    name = ns.api.list("Pod", ns.name)[0]["metadata"]["name"]
    ns.wait_running(name)

    with pytest.raises(ApiError, match="exceeded quota"):  # as it would be with no boost
        ns.create(pod(container("2700m/none"), name="huge", labels=UNSELECTED))
    consistently(lambda: ns.is_boosted(name, "1600m/none"), 0.5)

    ns.create(deployment("plain", container("1300m/none"), 2, UNSELECTED))
    assert ns.wait_replicas("plain", 2) == ["1300m/none"] * 2
    ns.wait_reverted(name, "400m/none")
    assert "ResourceQuota quota" in ns.wait_event("BoostReverted", name)["message"]


@pytest.mark.slow
def test_deployments_that_start_together_all_fit_in_the_quota(ns):
    ns.add_constraint(quota({"requests.cpu": "3200m"}))
    ns.add_boost(boost(percent(300)))
    names = [f"web-{index}" for index in range(4)]
    in_parallel(lambda name: ns.create(deployment(name, container("400m/none"), 2)), names)
    eventually(lambda: [cpu_of(p) for p in ns.api.list("Pod", ns.name)] == ["400m/none"] * 8)


@pytest.mark.slow
def test_a_boost_that_fits_on_no_node_is_ended(sandbox, ns):
    never_ready = on_node(ready_after="never")
    with sandbox.changed(NAME, {"unschedulable-grace": "1s"}):
        ns.add_boost(boost(percent(10**7)))
        elsewhere = ns.create(pod(name="elsewhere", nodeSelector={"no": "such-node"}))
        assert cpu_of(ns.create(pod(container("1/none"), annotations=never_ready))) != "1/none"
        ns.wait_for_condition("PodScheduled")
        ns.wait_reverted(cpu="1/none")
        assert "no node has room" in ns.wait_event("BoostReverted")["message"]
        assert not sandbox.trigger(NAME, ns.key("elsewhere")).changed
        assert ns.is_boosted("elsewhere", cpu_of(elsewhere))


def test_a_costly_pattern_is_refused_and_a_costly_pod_is_left_alone(ns):
    costly = [percent(50, rf"{index}\pL{{300}}") for index in range(500)]
    with pytest.raises(ApiError, match="too costly") as error:
        ns.create(boost(*costly))
    assert error.value.code == 422
    with pytest.raises(ApiError, match="hold-after"):
        ns.create(boost(hold_after="1" * 100_000))

    ns.add_boost(boost(percent(50, "^[a-z0-9-]{1,63}$")))
    crowd = pod(*(container(name=f"app-{index}") for index in range(2000)))
    assert not marks_of(ns.create(crowd, dry_run=True))
    assert "over 64 containers" in ns.api.warnings[0]
    assert cpu_of(ns.create(pod())) == BOOSTED
