"""A Revision from creation to deletion."""

from pathlib import Path

import grpc
import pytest

from oarlock.objects import controller_of
from oarlock.testing import eventually
from oarlock.v1.controller_pb2 import OUTCOME_DONE, OUTCOME_TERMINAL
from tests.support.revision.builders import (
    HPA_CLASS,
    IMAGE,
    ROUTING_STATE,
    STATE,
    conditions_of,
    container,
    on_node,
    pod_of,
    revision,
    scale,
)
from tests.support.revision.space import ACCOUNT, CHILDREN, HPA, NAME, SERVING, message

EXAMPLE = Path(__file__).parents[3] / "deploy/examples/revision.yaml"


def test_the_example_turns_ready_for_kubectl(sandbox, space):
    def kubectl(*arguments):
        return sandbox.kubectl("-n", space.name, *arguments).stdout

    kubectl("apply", "-f", str(EXAMPLE))
    kubectl("wait", "--for=condition=Ready", "--timeout=90s", "ksvc/hello")
    heading, row = kubectl("get", "revisions", "-o", "wide").splitlines()
    assert heading.split()[:4] == ["NAME", "READY", "REASON", "ACTUAL"]
    assert row.split()[:4] == ["hello-00001", "True", "2", "2"]
    assert "hello-00001-service" in row

    children, uid = space.children("hello-00001"), space.get(name="hello-00001")["metadata"]["uid"]
    names = [child["metadata"]["name"] for child in children.values()]
    assert names == [f"hello-00001-{part}" for part in ("deployment", "service", "autoscaler")]
    assert {controller_of(child)["uid"] for child in children.values()} == {uid}
    assert (children[HPA]["spec"]["minReplicas"], children[HPA]["spec"]["maxReplicas"]) == (2, 5)
    assert space.explain("hello-00001") == "hello-00001 is Ready, with 2 of 2 pods"

    kubectl("delete", "-f", str(EXAMPLE))
    eventually(lambda: not space.children("hello-00001"))


def test_a_plain_revision_takes_few_writes_and_no_reads(sandbox, space):
    space.add(annotations=on_node(ready_after="never"))
    space.wait(Ready="Unknown/Deploying", Active="Unknown/Deploying")
    space.tell_pods(ready_after="0s")
    ready = space.wait(**SERVING)
    assert "oarlock.dev/waiting-since" not in ready["status"]["annotations"]
    eventually(lambda: space.events() == [("Normal", "RevisionReady", 1)])
    space.wait_quiet()

    def landed():
        return sorted((w.verb, w.resource) for w in space.writes() if w.code < 300)

    creations = [("create", name) for name in ("deployments", "events", "services")]
    eventually(lambda: landed()[:3] == creations)
    # Deploying and Ready; and ContainerCreating, and its end, if the service happens to see them.
    assert landed()[3:] in [[("patch", "revisions")] * count for count in (2, 3, 4)]
    requests = sandbox.audit.requests(account=ACCOUNT, namespace=space.name)
    assert [request for request in requests if request.verb in ("get", "list")] == []
    assert space.get()["metadata"]["generation"] == 1


def test_the_initial_scale_gives_way_to_the_floor(space):
    space.run(annotations=scale(initial_scale=3))
    space.wait_replicas(1)
    assert space.deployment()["metadata"]["generation"] == 2  # made with 3, and lowered once
    space.annotate(scale(min_scale=2))
    space.wait_replicas(2)


def test_reserve_and_back_never_alters_the_pod_template(space):
    space.run(annotations=scale(max_scale=3), labels={ROUTING_STATE: "active"})
    space.wait(Autoscaled="False/MetricUnsupported")
    template = space.deployment()["spec"]["template"]

    def route(state, at):
        stamp = {"serving.knative.dev/routingStateModified": at}
        metadata = {"labels": {ROUTING_STATE: state}, "annotations": stamp}
        space.patch("Revision", "web", {"metadata": metadata})

    route("reserve", "2026-01-31T10:00:00Z")
    space.wait(**SERVING | {"Active": "False/NoTraffic", "Autoscaled": None})
    space.wait_replicas(0)
    assert list(space.children()) == ["Deployment", "Service"]
    assert space.deployment()["spec"]["template"] == template
    assert space.explain() == "web is Ready, and in reserve with no pods"
    space.wait_quiet()

    route("active", "2026-01-31T11:00:00Z")
    space.wait(**SERVING)
    assert tuple(space.children()) == CHILDREN
    assert space.deployment()["spec"]["template"] == template
    eventually(lambda: space.events() == [("Normal", "RevisionReady", 1)])


def test_a_revision_born_in_reserve_does_not_claim_to_be_ready(space):
    space.add(annotations={STATE: "Reserve"})
    space.wait(
        Ready="Unknown/Inactive", ContainerHealthy="Unknown/Inactive", Active="False/NoTraffic"
    )
    assert space.deployment()["spec"]["replicas"] == 0


def test_retiring_deletes_the_children_and_can_be_undone(space):
    before = space.run(annotations=scale(class_=HPA_CLASS))["status"]
    space.annotate({STATE: "Retired", **scale(min_scale="invalid, which does not matter")})
    inactive = dict.fromkeys(("Ready", "ResourcesAvailable", "Active"), "False/Inactive")
    status = space.wait(**inactive)["status"]
    assert space.children() == {}
    assert status["containerStatuses"] == before["containerStatuses"]
    assert "oarlock.dev/service-name" not in status["annotations"]
    space.wait_quiet()

    space.annotate({STATE: "Active", **scale(min_scale=1)})
    space.wait(**SERVING)
    assert tuple(space.children()) == CHILDREN


def test_an_invalid_revision_names_the_field_and_can_be_corrected(space):
    space.add(containers=[container(env=[{"name": "PORT", "value": "80"}])])
    refused = space.wait(Ready="False/InvalidSpec", ResourcesAvailable="False/InvalidSpec")
    assert message(refused) == "spec.containers[0].env[0].name: PORT is reserved"
    assert space.explain() == f"web is not Ready: {message(refused)} (InvalidSpec)"
    space.wait_quiet(outcome=OUTCOME_TERMINAL)
    assert space.children() == {}

    space.patch("Revision", "web", {"spec": {"containers": [container()]}})
    assert space.wait(**SERVING)["status"]["observedGeneration"] == 2


def test_an_edited_spec_is_refused_and_the_pods_run_on(space):
    space.run()
    space.patch("Revision", "web", {"spec": {"containers": [container(image="other")]}})
    assert "spec: is immutable" in message(space.wait(Ready="False/InvalidSpec", Active="True"))
    # With its status lost, the Deployment still tells which spec was accepted.
    space.patch("Revision", "web", {"status": None}, subresource="status")
    space.wait(Ready="False/InvalidSpec")
    assert pod_of(space.deployment())["containers"][0]["image"] == IMAGE

    space.patch("Revision", "web", {"spec": {"containers": [container()]}})
    space.wait(**SERVING)
    assert space.deployment()["metadata"]["generation"] == 1


def test_the_longest_name_runs_and_a_longer_one_is_refused(space):
    name = "a" * 63
    status = space.run(name, annotations=scale(max_scale=2))["status"]
    names = [child["metadata"]["name"] for child in space.children(name).values()]
    assert [len(each) for each in names] == [63] * 3
    assert status["annotations"]["oarlock.dev/service-name"] == names[1]

    space.add("a" * 253)
    assert message(space.wait("a" * 253, Ready="False/InvalidSpec")).startswith("metadata.name")


def test_a_revision_that_is_absent_or_being_deleted_is_left_alone(sandbox, space):
    with pytest.raises(grpc.RpcError) as refusal:
        sandbox.reconcile(NAME, "no key")
    assert refusal.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    result = sandbox.trigger(NAME, space.key())
    assert (result.outcome, result.summary) == (OUTCOME_DONE, "web does not exist")

    space.run()
    space.patch("Revision", "web", {"metadata": {"finalizers": ["example.com/hold"]}})
    space.delete("Revision", "web")
    eventually(lambda: sandbox.trigger(NAME, space.key()).summary == "web is being deleted")
    space.delete("Service", "web-service")
    assert not sandbox.reconcile(NAME, space.key()).changed
    assert (list(space.children()), conditions_of(space.get())) == (["Deployment"], SERVING)
    space.patch("Revision", "web", {"metadata": {"finalizers": None}})


def test_a_preview_lists_the_writes_and_makes_none(sandbox, space):
    space.create(revision(annotations={"oarlock.dev/paused": "to look first"}))
    result = sandbox.reconcile(NAME, space.key(), dry_run=True)
    assert [(action.verb, action.object.partition("/")[2]) for action in result.actions] == [
        ("create", "Deployment.apps/web-deployment"),
        ("create", "Service/web-service"),
        ("patch", "Revision.serving.knative.dev/web"),
    ]
    assert (space.children(), space.get().get("status")) == ({}, None)
