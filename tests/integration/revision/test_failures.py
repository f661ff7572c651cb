"""A Revision says why it is not Ready, and recovers when the cause goes."""

import pytest

from oarlock.objects import condition
from oarlock.testing import eventually
from oarlock.v1.controller_pb2 import OUTCOME_RETRY
from tests.support.revision.builders import DEADLINE, conditions_of, container, on_node, scale
from tests.support.revision.space import SERVING, bare_pod, installed, message


def test_a_failing_pull_shows_at_once_and_fails_at_the_deadline(space):
    space.add(annotations=on_node(image_pull="fail", back_off="1s"))
    waiting = space.wait_message("ImagePullBackOff")
    assert conditions_of(waiting) == dict.fromkeys(SERVING, "Unknown/Deploying")
    assert space.wait_quiet().requeue_after.ToSeconds() in range(1, 601)

    space.annotate({DEADLINE: "1s"})
    space.wait(Ready="False/ImagePullBackOff", ResourcesAvailable="False/ImagePullBackOff")
    assert "(ImagePullBackOff)" in space.explain()
    space.tell_pods(image_pull=None)
    space.wait(**SERVING)


def test_an_unscheduled_pod_waits_until_the_deadline_and_runs_when_room_appears(space):
    space.add(nodeSelector={f"example.com/{space.name}": "yes"})
    assert conditions_of(space.wait_message("Unschedulable"))["Ready"] == "Unknown/Deploying"
    space.annotate({DEADLINE: "1s"})
    failed = space.wait(Ready="False/Unschedulable")
    assert failed["status"]["desiredReplicas"] == 1

    def label(value):
        patch = {"metadata": {"labels": {f"example.com/{space.name}": value}}}
        space.api.patch("Node", "node-1", "", patch)

    label("yes")
    try:
        space.wait(**SERVING)
    finally:
        label(None)


def test_a_crash_loop_ends_readiness_and_one_old_kill_does_not(space):
    first = space.run()
    space.tell_pods(crash_loop="3", back_off="1s", termination_message="no database")
    crashing = space.wait(Ready="False/ExitCode3", ContainerHealthy="False/ExitCode3")
    assert message(crashing).endswith("exiting with code 3: no database")
    assert crashing["status"]["actualReplicas"] == 0
    space.delete("Pod", space.pods()[0]["metadata"]["name"])
    space.wait(**SERVING)

    space.tell_pods(crash="OOMKilled", back_off="1s")

    def restarted():
        (status,) = space.pods()[0]["status"]["containerStatuses"]
        return status["ready"] and status["lastState"]["terminated"]["reason"] == "OOMKilled"

    eventually(restarted)
    space.wait_quiet()
    assert space.wait(**SERVING)["status"]["annotations"] == first["status"]["annotations"]


def test_an_init_container_that_keeps_exiting_is_named(space):
    node = on_node(crash_loop="7", container="init-container", back_off="1s")
    space.add(annotations=node, initContainers=[container()])
    assert "init-container" in message(space.wait(ContainerHealthy="False/ExitCode7"))


def test_first_readiness_needs_every_pod_and_later_one_is_enough(space):
    space.add(annotations=scale(min_scale=3) | on_node(ready_after="never"))
    eventually(lambda: len(space.pods()) == 3)
    first, *others = (pod["metadata"]["name"] for pod in space.pods())

    def tell(names, ready_after):
        for name in names:
            patch = {"metadata": {"annotations": on_node(ready_after=ready_after)}}
            space.patch("Pod", name, patch)

    tell([first], "0s")
    assert conditions_of(space.wait_message("1 of 3 needed"))["Ready"] == "Unknown/Deploying"
    tell(others, "0s")
    ready = space.wait(**SERVING)

    tell(others, "never")
    eventually(lambda: space.get()["status"]["actualReplicas"] == 1)
    assert condition(space.get(), "Ready") == condition(ready, "Ready")
    tell([first], "never")
    space.wait(**dict.fromkeys(SERVING, "Unknown/Updating"))


def test_pods_that_never_turn_ready_pass_the_progress_deadline(space):
    space.add(annotations={DEADLINE: "1s"} | on_node(ready_after="never"))
    failed = space.wait(Ready="False/ProgressDeadlineExceeded")
    assert failed["status"]["desiredReplicas"] == 1
    space.tell_pods(ready_after="0s")
    space.wait(**SERVING)


@pytest.mark.slow
def test_with_no_better_cause_the_wait_times_out_once(space):
    space.run(annotations={DEADLINE: "1s"})
    eventually(
        lambda: conditions_of(space.deployment())["Progressing"] == "True/NewReplicaSetAvailable"
    )
    space.tell_pods(ready_after="never")
    space.wait(Ready="Unknown/Updating")
    space.wait(Ready="False/ServiceTimeout")
    space.wait_quiet()
    space.tell_pods(ready_after="0s")
    space.wait(**SERVING)
    events = [("Normal", "RevisionReady", 1), ("Warning", "RevisionFailed", 1)]
    eventually(lambda: space.events() == events)


def test_refused_pods_outrank_the_deadline(space):
    space.limit({"pods": "0"})
    space.wait_refused(bare_pod())
    space.add(annotations={DEADLINE: "1s"})
    eventually(
        lambda: conditions_of(space.deployment())["Progressing"] == "False/ProgressDeadlineExceeded"
    )
    space.wait(Ready="False/FailedCreate")
    space.wait_quiet()
    assert "exceeded quota" in message(space.get())
    space.delete("ResourceQuota", "limit")
    space.wait(**SERVING)


def test_a_webhook_outage_that_blocks_new_pods_takes_nothing_down(space):
    ready = space.run()
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}
    hook = {
        "name": "away.example.com",
        "clientConfig": {"url": f"{space.api.server}/no-webhook-here"},
        "rules": [rule | {"operations": ["CREATE"]}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": space.name}},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    outage = {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": space.name},
        "webhooks": [hook],
    }
    with installed(space.api, outage):
        space.wait_refused(bare_pod())
        space.annotate(scale(min_scale=2))
        eventually(lambda: condition(space.deployment(), "ReplicaFailure"))
        space.wait_quiet()
        status = space.get()["status"]
        assert status["conditions"] == ready["status"]["conditions"]
        assert (status["actualReplicas"], status["desiredReplicas"]) == (1, 2)
    space.wait_replicas(2)


def test_a_child_that_the_server_rejects_is_reported_with_its_message(space):
    space.add(containers=[container(resources={"requests": {"cpu": "2"}, "limits": {"cpu": "1"}})])
    refused = space.wait(Ready="False/FailedCreate", ResourcesAvailable="False/FailedCreate")
    assert "create the Deployment web-deployment" in message(refused)
    assert "less than or equal to cpu limit" in space.explain()
    space.wait_quiet(outcome=OUTCOME_RETRY)


def test_a_revision_is_not_ready_while_one_child_is_refused(space):
    space.limit({"count/horizontalpodautoscalers.autoscaling": "0"})
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "none"}
    hpa = {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler"}
    spec = {"scaleTargetRef": target, "maxReplicas": 1}
    space.wait_refused(hpa | {"metadata": {"name": "probe"}, "spec": spec})
    space.add(annotations=scale(max_scale=2))
    space.wait_replicas(1)
    assert "exceeded quota" in message(refused := space.wait(Ready="False/FailedCreate"))
    assert "oarlock.dev/was-ready" not in refused["status"]["annotations"]
    space.delete("ResourceQuota", "limit")
    space.wait(**SERVING)
