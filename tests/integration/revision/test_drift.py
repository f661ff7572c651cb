"""Repairing children without fighting their other writers."""

import pytest

from oarlock.testing import eventually
from oarlock.v1.controller_pb2 import OUTCOME_RETRY
from tests.support.revision.builders import HPA_CLASS, IMAGE, STATE, container, pod_of, scale
from tests.support.revision.space import CHILDREN, HPA, NAME, SERVING, message

AUTOSCALED = scale(class_=HPA_CLASS, max_scale=5, window="60s")


def in_pod(**fields):
    return {"spec": {"template": {"spec": fields}}}


def in_container(**fields):
    return in_pod(containers=[{"name": "user-container", **fields}])


def test_a_deleted_child_is_made_again(space):
    space.run(annotations=AUTOSCALED)
    for kind, child in space.children().items():
        space.delete(kind, name := child["metadata"]["name"])
        again = eventually(lambda kind=kind, name=name: space.get(kind, name))
        assert again["metadata"]["uid"] != child["metadata"]["uid"]
    space.wait(**SERVING)


def test_hand_edits_are_undone(space):
    space.run(annotations=AUTOSCALED)
    before = space.children()
    other_probe = {"tcpSocket": None, "exec": {"command": ["true"]}}
    renamed_port = [{"containerPort": 8080, "name": "mine"}]
    edits = [
        ("Deployment", in_container(image="registry.example/other")),
        ("Deployment", in_container(env=[{"name": "PORT", "$patch": "delete"}])),
        ("Deployment", in_container(readinessProbe=other_probe)),
        ("Deployment", in_container(ports=renamed_port)),
        ("Deployment", in_pod(terminationGracePeriodSeconds=1, enableServiceLinks=True)),
        ("Deployment", {"spec": {"replicas": 0}}),
        ("Deployment", {"metadata": {"labels": {"app": "other"}}}),
        ("Service", {"spec": {"type": "NodePort"}}),
        ("Service", {"spec": {"selector": {"one": "more"}}}),
        ("Service", {"spec": {"ports": [{"port": 80, "targetPort": 1}]}}),
        (HPA, {"spec": {"maxReplicas": 50, "behavior": None}}),
        (HPA, {"spec": {"scaleTargetRef": {"name": "other"}}}),
    ]

    def essence(obj):
        return obj["spec"], obj["metadata"]["labels"], obj["metadata"]["uid"]

    for kind, patch in edits:
        name, wanted = before[kind]["metadata"]["name"], essence(before[kind])
        assert essence(space.patch(kind, name, patch, type="strategic")) != wanted, patch

        def repaired(kind=kind, name=name, wanted=wanted):
            assert essence(space.get(kind, name)) == wanted

        eventually(repaired)
    space.wait(**SERVING)


def test_other_writers_changes_survive_a_repair(space):
    space.run(annotations=AUTOSCALED | {"team": "a"}, labels={"tier": "web"})
    address = space.get("Service", "web-service")["spec"]["clusterIP"]
    space.patch("Deployment", "web-deployment", {"spec": {"replicas": 3}}, subresource="scale")

    foreign = {"metadata": {"labels": {"cost": "a"}, "annotations": {"note": "b"}}}
    for kind, child in space.children().items():
        space.patch(kind, child["metadata"]["name"], foreign)
    mesh = {"name": "mesh", "image": "registry.example/mesh"}
    ours = {
        "name": "user-container",
        "image": "registry.example/other",
        "imagePullPolicy": "Always",
        "env": [{"name": "INJECTED", "value": "1"}],
    }
    space.patch("Deployment", "web-deployment", in_pod(containers=[mesh, ours]), type="strategic")
    space.patch("Revision", "web", {"metadata": {"labels": {"tier": None, "new": "x"}}})

    def relabelled():
        for child in space.children().values():
            labels = child["metadata"]["labels"]
            assert (labels["cost"], labels["new"], labels.get("tier")) == ("a", "x", None)
            assert child["metadata"]["annotations"]["note"] == "b"

    eventually(relabelled)
    space.wait_quiet()
    deployment = space.deployment()
    sidecar, main = pod_of(deployment)["containers"]
    assert (sidecar["name"], main["image"], main["imagePullPolicy"]) == ("mesh", IMAGE, "Always")
    assert {"name": "INJECTED", "value": "1"} in main["env"]
    assert deployment["spec"]["replicas"] == 3
    assert space.get("Service", "web-service")["spec"]["clusterIP"] == address


@pytest.mark.slow
def test_the_real_hpas_count_is_kept(space):
    space.run(annotations=AUTOSCALED)
    # With no metrics API, an HPA still lifts a Deployment to its minimum.
    space.annotate(scale(min_scale=3))
    space.wait_replicas(3)
    space.annotate(scale(min_scale=1))
    eventually(lambda: space.get(HPA, "web-autoscaler")["spec"]["minReplicas"] == 1)
    space.wait(Autoscaled="False/FailedGetResourceMetric", **SERVING)
    space.wait_quiet()
    assert space.deployment()["spec"]["replicas"] == 3
    assert space.writes(resource="deployments", verb="patch") == []


def test_without_an_autoscaler_the_count_is_held_and_another_class_keeps_its_own(space):
    space.run("fixed")
    space.run("theirs", annotations=scale(class_="keda.example"))
    for name in ("fixed", "theirs"):
        space.patch("Deployment", f"{name}-deployment", {"spec": {"replicas": 2}})
    eventually(lambda: space.deployment("fixed")["spec"]["replicas"] == 1)
    space.wait_replicas(2, "theirs")
    space.wait_quiet("theirs")
    assert list(space.children("theirs")) == ["Deployment", "Service"]


def test_what_the_server_fills_in_or_respells_is_not_drift(space):
    field = {"fieldRef": {"fieldPath": "metadata.name"}}
    share = {"resourceFieldRef": {"resource": "limits.cpu", "divisor": "0.001"}}
    main = container(
        ports=[{"name": "h2c", "containerPort": 9000}],
        resources={"requests": {"cpu": "0.1", "memory": "1024Mi"}, "limits": {"cpu": 1}},
        env=[
            {"name": "POD", "valueFrom": field},
            {"name": "CPU", "valueFrom": share},
            {"name": "EMPTY", "value": ""},
        ],
        readinessProbe={"httpGet": {"path": ""}, "periodSeconds": 0},
        livenessProbe={"grpc": {}},
        volumeMounts=[
            {"name": "scratch", "mountPath": "/scratch", "readOnly": False},
            {"name": "token", "mountPath": "/token"},
        ],
        securityContext={"capabilities": {"drop": ["ALL"], "add": []}},
    )
    space.run(
        annotations=scale(class_=HPA_CLASS, metric="memory", target=1024, window="6s"),
        containers=[container(resources={}), main],
        initContainers=[container(args=[])],
        volumes=[
            {"name": "scratch", "emptyDir": {"sizeLimit": "0.5Gi"}},
            {"name": "token", "projected": {"sources": [{"serviceAccountToken": {"path": "t"}}]}},
        ],
        imagePullSecrets=[{}],
        tolerations=[{"operator": "Exists", "key": ""}],
        hostNetwork=False,
        securityContext={},
    )
    # A restart forgets which differences the server has overruled, so none may hide behind that.
    with space.sandbox.changed(NAME):
        space.wait_quiet()
    assert [write for write in space.writes(verb="patch") if write.resource != "revisions"] == []


@pytest.mark.parametrize("kind", CHILDREN)
def test_a_name_that_another_object_holds_is_reported_and_never_touched(space, kind):
    space.run("model", annotations=AUTOSCALED)
    model = space.children("model")[kind]
    name = model["metadata"]["name"].replace("model", "web")
    spec = {"ports": [{"port": 1}]} if kind == "Service" else model["spec"]
    if kind == "Deployment":
        spec["selector"]["matchLabels"] = spec["template"]["metadata"]["labels"] = {"my": "own"}
    space.delete("Revision", "model")
    theirs = space.create(model | {"metadata": {"name": name}, "spec": spec})

    space.add(annotations=AUTOSCALED)
    refused = space.wait(Ready="False/NotOwned", ResourcesAvailable="False/NotOwned")
    assert f"the {kind} {name} exists" in message(refused)
    space.wait_quiet(outcome=OUTCOME_RETRY)
    space.annotate({STATE: "Retired"})
    space.wait(Ready="False/Inactive")
    assert space.get(kind, name)["spec"] == theirs["spec"]
    assert [write for write in space.writes(name=name) if write.verb != "create"] == []

    space.annotate({STATE: "Active"})
    space.wait(Ready="False/NotOwned")
    space.delete(kind, name)
    space.wait(**SERVING)
