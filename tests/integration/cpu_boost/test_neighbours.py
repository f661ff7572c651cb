"""Beside other software, a boosted pod is admitted, and ends, as the same pod with no boost."""

import contextlib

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
    marked,
    on_node,
    resources,
    spaces,
    starting,
    together,
)
from tests.support.faults.admission_neighbours import limit_policy, resizing_webhook, sets

UNSELECTED = {"app": "plain"}
EQUAL = "64Mi/64Mi"
MEMORY = {"memory": "64Mi"}


def cpu(request=None, limit=None):
    sides = {"requests": request, "limits": limit}
    return {side: {"cpu": amount} for side, amount in sides.items() if amount}


def assert_ends_as_its_twin(space, name):
    twin = space.pod(f"{name}-twin")
    space.wait_reverted(name, cpu_of(twin))
    assert resources(space.pod(name)) == resources(twin), name


SET_BY_OTHERS = {
    "request": (container("100m/1"), cpu("900m"), "900m/1"),
    "no-limit": (container("100m/none"), cpu("900m"), "900m/none"),
    "lower": (container("100m/1"), cpu("50m"), "50m/1"),
    "limit": (container("100m/1"), cpu(limit="3"), "100m/3"),
    "both": (container("100m/1"), cpu("900m", "9"), "900m/9"),
    "guaranteed": (container("1/1", EQUAL), cpu("3", "3"), "3/3"),
    "memory": (container("100m/1", "32Mi/none"), {"requests": MEMORY}, "100m/1"),
}


def test_what_a_later_webhook_sets_stays(sandbox, space):
    space.add_boost(boost())
    with resizing_webhook(sandbox, space.name):
        for name, (one, values, end) in SET_BY_OTHERS.items():
            asking = {"annotations": sets(**values)}
            assert marks_of(space.create(pod(one, name=name, **asking)))
            twin = space.create(pod(one, name=f"{name}-twin", labels=UNSELECTED, **asking))
            assert cpu_of(twin) == end
    for name in SET_BY_OTHERS:
        assert_ends_as_its_twin(space, name)


def test_a_resize_during_the_boost_stays(space):
    space.add_boost(boost())
    for name, (one, _, _) in SET_BY_OTHERS.items():
        assert marks_of(space.create(starting(one, name=name)))
        space.create(starting(one, name=f"{name}-twin", labels=UNSELECTED))
    for name, (_, values, end) in SET_BY_OTHERS.items():
        space.resize(values, name)
        assert cpu_of(space.resize(values, f"{name}-twin")) == end
        space.make_ready(name)
    for name in SET_BY_OTHERS:
        assert_ends_as_its_twin(space, name)


def test_values_that_only_the_boost_made_possible_strand_no_pod(sandbox, space):
    """With no boost, these would have been refused or of another QoS class."""
    space.add_boost(boost())
    space.create(starting(name="above"))
    space.resize(cpu("1200m"), "above")
    space.create(starting(container(memory=EQUAL), name="equal"))
    space.resize(cpu("1"), "equal")
    with resizing_webhook(sandbox, space.name):
        asking = sets(requests={"cpu": "1500m"})
        admitted = space.create(pod(container(memory=EQUAL), name="classed", annotations=asking))
        assert admitted["status"]["qosClass"] == "Guaranteed"
    space.api.delete(KIND, "web", space.name)
    for name, end in {"above": "1200m/1200m", "equal": "1/1001m", "classed": "1500m/1500m"}.items():
        space.wait_reverted(name, end)


def test_pods_marked_by_the_first_release_are_reverted(space):
    text = (
        '{"state":"Active","timestamp":"2026-01-31T10:00:00.000000Z",'
        '"initCPURequests":{"app":"500m"},"initCPULimits":{"app":"1"}}'
    )
    space.add_boost(boost())
    for name, boosted in {"raised": BOOSTED, "unlimited": "750m/none", "edited": "2/3"}.items():
        space.create(marked(text, container(boosted), name=name))
        space.wait_reverted(name)


def refusal(space):
    return condition(space.boost(), "PodsRefused")


def test_pods_that_a_policy_refuses_when_boosted_run_unboosted(sandbox, space):
    space.add_boost(boost())
    with limit_policy(sandbox, space.name, 1):
        space.create(deployment("plain", container("800m/800m"), 2, UNSELECTED))
        space.create(deployment("web", container("800m/800m"), 2))
        assert space.wait_replicas("web", 2) == space.wait_replicas("plain", 2)
        assert not space.api.list("Pod", space.name, labels=MARK)

        message = eventually(lambda: refusal(space))["message"]
        assert "ReplicaSet web-" in message
        assert "app from 800m/800m to 1200m/1200m" in message
        assert "CPU limits are capped at 1" in message
        assert space.wait_event("PodsRefused")["message"] == message
        assert message in sandbox.trigger(NAME, space.key(kind=KIND)).summary

        # Pods that the policy lets through are still boosted, and an edit starts afresh.
        assert cpu_of(space.create(starting(container("400m/400m")))) == "600m/600m"
        space.edit_boost({"spec": {"resourcePolicy": {"containerPolicies": [percent(25)]}}})
        assert not refusal(space)
        space.scale("web", 3)
        assert space.wait_replicas("web", 3) == ["1/1", "800m/800m", "800m/800m"]


@pytest.mark.slow
def test_a_pod_with_no_controller_is_admitted_when_it_is_tried_again(sandbox, space):
    def attempt():
        with contextlib.suppress(ApiError):
            return space.create(pod())
        return None

    space.add_boost(boost())
    with limit_policy(sandbox, space.name, 1):
        assert cpu_of(eventually(attempt)) == ORIGINAL
        assert "never appeared" in space.api.warnings[0]
        assert "oarlock.dev/max-cpu" in eventually(lambda: refusal(space))["message"]


@pytest.mark.slow
def test_the_boost_is_not_blamed_for_pods_that_are_refused_anyway(sandbox, space):
    withheld = []

    def attempt():
        with pytest.raises(ApiError, match="capped"):
            space.create(pod(container("2/2")))
        withheld.append("never appeared" in "".join(space.api.warnings))
        return withheld[-2:] == [True, False]

    space.add_boost(boost())
    with limit_policy(sandbox, space.name, 1):
        eventually(attempt)
    assert not refusal(space)


@pytest.mark.slow
def test_a_policy_is_found_again_after_a_restart(sandbox, space):
    space.add_boost(boost())
    with limit_policy(sandbox, space.name, 1):
        space.create(deployment("web", container("800m/800m"), 3))
        assert space.wait_replicas("web", 3) == ["800m/800m"] * 3
        eventually(lambda: refusal(space))
        sandbox.restart(NAME)
        space.scale("web", 5)
        assert space.wait_replicas("web", 5) == ["800m/800m"] * 5


@pytest.fixture
def plain(sandbox):
    """A second namespace, for the same objects with no boost."""
    with spaces(sandbox, 1) as (space,):
        yield space


def test_a_boost_leaves_room_in_the_quota_for_the_other_replicas(space, plain):
    space.add_boost(boost(percent(300)))
    for each in (space, plain):
        each.add_bound(quota({"requests.cpu": "3"}))
    alone = space.create(pod(container("400m/none")), dry_run=True)
    assert cpu_of(alone) == "1600m/none"

    for each in (space, plain):
        each.create(deployment("web", container("400m/none"), 5))
    assert space.wait_replicas("web", 5) == plain.wait_replicas("web", 5)
    assert not space.writes(resource="pods")
    assert not space.api.list("Event", space.name, fields="reason=FailedCreate")


def test_boosts_give_their_room_to_a_pod_that_needs_it(space):
    space.add_bound(quota({"requests.cpu": "3"}))
    space.add_boost(boost(percent(300)))
    space.create(deployment("web", container("400m/none"), 1))
    assert space.wait_replicas("web", 1) == ["1600m/none"]
    name = space.api.list("Pod", space.name)[0]["metadata"]["name"]
    space.wait_running(name)

    with pytest.raises(ApiError, match="exceeded quota"):  # as it would be with no boost
        space.create(pod(container("2700m/none"), name="huge", labels=UNSELECTED))
    consistently(lambda: space.is_boosted(name, "1600m/none"), 0.5)

    space.create(deployment("plain", container("1300m/none"), 2, UNSELECTED))
    assert space.wait_replicas("plain", 2) == ["1300m/none"] * 2
    space.wait_reverted(name, "400m/none")
    assert "ResourceQuota quota" in space.wait_event("BoostReverted", name)["message"]


@pytest.mark.slow
def test_deployments_that_start_together_all_fit_in_the_quota(space):
    space.add_bound(quota({"requests.cpu": "3200m"}))
    space.add_boost(boost(percent(300)))
    names = [f"web-{index}" for index in range(4)]
    together(lambda name: space.create(deployment(name, container("400m/none"), 2)), names)
    eventually(lambda: [cpu_of(p) for p in space.api.list("Pod", space.name)] == ["400m/none"] * 8)


@pytest.mark.slow
def test_a_boost_that_fits_on_no_node_is_ended(sandbox, space):
    never_ready = on_node(ready_after="never")
    with sandbox.changed(NAME, {"unschedulable-grace": "1s"}):
        space.add_boost(boost(percent(10**7)))
        elsewhere = space.create(pod(name="elsewhere", nodeSelector={"no": "such-node"}))
        assert cpu_of(space.create(pod(container("1/none"), annotations=never_ready))) != "1/none"
        space.wait_for_condition("PodScheduled")
        space.wait_reverted(cpu="1/none")
        assert "no node has room" in space.wait_event("BoostReverted")["message"]
        assert not sandbox.trigger(NAME, space.key("elsewhere")).changed
        assert space.is_boosted("elsewhere", cpu_of(elsewhere))


def test_a_costly_pattern_is_refused_and_a_costly_pod_is_left_alone(space):
    costly = [percent(50, rf"{index}\pL{{300}}") for index in range(500)]
    with pytest.raises(ApiError, match="too costly") as error:
        space.create(boost(*costly))
    assert error.value.code == 422
    with pytest.raises(ApiError, match="hold-after"):
        space.create(boost(hold_after="1" * 100_000))

    space.add_boost(boost(percent(50, "^[a-z0-9-]{1,63}$")))
    crowd = pod(*(container(name=f"app-{index}") for index in range(2000)))
    assert not marks_of(space.create(crowd, dry_run=True))
    assert "over 64 containers" in space.api.warnings[0]
    assert cpu_of(space.create(pod())) == BOOSTED
