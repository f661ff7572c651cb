"""Revisions beside the replica guard, other autoscalers, webhooks, controllers and dead pods."""

import pytest

from oarlock.testing import eventually
from tests.support.faults.admission_neighbours import mutating_webhook
from tests.support.hpa_marker.builders import hpa, reference, workload
from tests.support.hpa_marker.targets import Targets
from tests.support.revision.builders import DEADLINE, IMAGE, STATE, on_node, pod_of, scale
from tests.support.revision.space import NAME, SERVING, message

DEPLOYMENT = "web-deployment"
MIRRORED = "mirror.example/web:1"


@pytest.fixture
def targets(space):
    return Targets(space.sandbox, space.name)


def count(space):
    return space.deployment()["spec"]["replicas"]


def test_reserve_ends_the_pods_under_the_replica_guard(space, targets):
    space.run(annotations=scale(max_scale=3))
    targets.guard(DEPLOYMENT, 2)
    space.annotate({STATE: "Reserve"})
    space.wait_replicas(0)
    eventually(lambda: not space.pods())
    space.annotate({STATE: "Active"})
    space.wait_replicas(1)


@pytest.mark.slow
def test_someone_elses_hpa_keeps_its_count_until_the_revision_is_in_reserve(space, targets):
    space.run()
    theirs = hpa("theirs", reference(DEPLOYMENT))
    theirs["spec"]["minReplicas"] = 2
    space.create(theirs)  # with no metrics API, the real HPA still lifts the count to its minimum
    space.wait_replicas(2)
    space.wait_quiet()
    assert count(space) == 2

    targets.guard(DEPLOYMENT, 3)
    space.annotate({STATE: "Reserve"})
    space.wait_replicas(0)
    space.annotate({STATE: "Active"})
    space.wait(**SERVING)

    targets.scale(3, DEPLOYMENT)
    targets.delete("theirs")
    space.wait_replicas(1)


def test_another_autoscalers_zero_is_left_alone_but_our_own_is_undone(space, targets):
    space.run(annotations=scale(class_="keda.example"))
    targets.scale(0, DEPLOYMENT)
    space.wait(Ready="True", Active="False/ScaledToZero")
    space.wait_quiet()
    assert (count(space), space.explain()) == (0, "web is Ready, and scaled to zero")

    targets.scale(2, DEPLOYMENT)
    space.wait_replicas(2)
    space.annotate({STATE: "Reserve"})
    space.wait_replicas(0)
    space.annotate({STATE: "Active"})
    space.wait_replicas(1)

    space.wait(**SERVING)
    space.wait_quiet()
    targets.scale(0, DEPLOYMENT)
    space.wait(Active="False/ScaledToZero")


@pytest.mark.slow
@pytest.mark.parametrize("operations", [["CREATE"], ["CREATE", "UPDATE"]], ids="+".join)
def test_a_webhooks_image_outlasts_a_restart_and_our_other_writes(space, operations):
    patch = [{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": MIRRORED}]
    rule = {"apiGroups": ["apps"], "apiVersions": ["v1"], "resources": ["deployments"]}
    requests = rule | {"operations": operations}

    def image(deployment):
        return pod_of(deployment)["containers"][0]["image"]

    with mutating_webhook(space.sandbox, space.name, requests, lambda _: patch):
        eventually(
            lambda: image(space.api.create(workload(), space.name, dry_run=True)) == MIRRORED
        )
        space.run()
        space.sandbox.restart(NAME)
        space.wait_quiet()
        assert space.writes(resource="deployments", verb="patch") == []
        space.annotate(scale(min_scale=2))
        space.wait_replicas(2)
        assert image(space.deployment()) == MIRRORED

    edit = [patch[0] | {"value": "registry.example/by-hand"}]
    eventually(lambda: image(space.patch("Deployment", DEPLOYMENT, edit, type="json")) != MIRRORED)
    eventually(lambda: image(space.deployment()) == IMAGE)
    eventually(lambda: "oarlock.dev/overruled" not in space.get()["status"]["annotations"])


def test_a_controller_that_keeps_undoing_a_repair_is_named_and_not_raced(space):
    space.run()

    def undo():
        space.patch("Service", "web-service", {"spec": {"publishNotReadyAddresses": True}})
        return any(reason == "RepairDelayed" for _, reason, _ in space.events())

    eventually(undo)
    waiting = space.wait_quiet()
    assert "something keeps undoing it" in waiting.summary
    assert waiting.HasField("requeue_after")
    space.annotate(scale(min_scale=2))
    space.wait_replicas(2)


def test_a_dead_pod_is_no_cause_of_a_failure(space):
    space.add(annotations={DEADLINE: "1h"} | on_node(ready_after="never"))
    (first,) = eventually(space.pods)
    name = first["metadata"]["name"]
    space.tell_pods(crash_loop="3")
    space.wait(Ready="False/ExitCode3")

    # As a kubelet leaves a pod that it evicts in a crash loop.
    space.tell_pods(manual="true")

    def evicted():
        status = space.get("Pod", name)["status"] | {"phase": "Failed", "reason": "Evicted"}
        exit_ = {"terminated": {"exitCode": 3}}
        status["containerStatuses"][0] |= {"state": exit_, "lastState": exit_}
        return space.api.replace(space.get("Pod", name) | {"status": status}, subresource="status")

    eventually(evicted)
    eventually(lambda: len(space.pods()) == 2)
    assert name not in message(space.wait(Ready="Unknown/Deploying"))
