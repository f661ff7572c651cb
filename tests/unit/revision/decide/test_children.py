"""The objects that a Revision turns into."""

import pytest

from oarlock_revision.model.errors import InvalidSpec
from oarlock_revision.model.names import Child
from tests.support.revision.builders import (
    IMAGE,
    ROUTING_STATE,
    STATE,
    UID,
    children_of,
    container,
    pod_of,
    revision,
    scale,
)

LOGGING = {"log_collection": True, "log_sidecar_image": "fluentd", "log_output_config": "<match>"}
PORT = [{"containerPort": 9000}]


def pod_for(obj, **options):
    return pod_of(children_of(obj, **options)[Child.DEPLOYMENT])


def test_the_defaults():
    children = children_of(revision(labels={"serving.knative.dev/service": "shop"}))
    assert list(children) == [Child.DEPLOYMENT, Child.SERVICE]
    spec, pod = children[Child.DEPLOYMENT]["spec"], pod_of(children[Child.DEPLOYMENT])
    assert spec["selector"] == {"matchLabels": {"serving.knative.dev/revisionUID": UID}}
    assert (spec["progressDeadlineSeconds"], spec["revisionHistoryLimit"]) == (600, 0)
    assert spec["strategy"]["rollingUpdate"] == {"maxUnavailable": 0}
    assert (pod["enableServiceLinks"], pod["terminationGracePeriodSeconds"]) == (False, 300)
    assert list(pod["affinity"]) == ["podAntiAffinity"]
    variables = {"PORT": "8080", "K_REVISION": "web", "K_CONFIGURATION": "", "K_SERVICE": "shop"}
    assert pod["containers"] == [
        {
            "name": "user-container",
            "image": IMAGE,
            "ports": [{"name": "user-port", "containerPort": 8080, "protocol": "TCP"}],
            "env": [{"name": name, "value": value} for name, value in variables.items()],
            "readinessProbe": {"tcpSocket": {"port": 8080}},
            "terminationMessagePolicy": "FallbackToLogsOnError",
        }
    ]
    assert "volumes" not in pod


def test_default_names_skip_those_in_use_and_only_the_serving_container_has_a_port():
    containers = [container(), container(name="user-container-0"), container(ports=PORT)]
    pod = pod_for(revision(containers=containers, initContainers=[container(tty=True)]))
    names = [each["name"] for each in pod["containers"] + pod["initContainers"]]
    assert names == ["user-container-1", "user-container-0", "user-container-2", "init-container"]
    assert [each["env"][0]["name"] for each in pod["containers"]] == ["K_REVISION"] * 2 + ["PORT"]
    assert "tty" not in pod["initContainers"][0]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"httpGet": {"path": "/"}}, {"httpGet": {"path": "/", "port": 9000}}),
        ({"tcpSocket": {"port": 0}, "periodSeconds": 0}, {"tcpSocket": {"port": 9000}}),
        ({"httpGet": {"port": "http1"}}, {"httpGet": {"port": 9000}}),
        ({"grpc": {"port": 7}}, {"grpc": {"port": 7}}),
        ({"exec": {"command": ["true"]}}, {"exec": {"command": ["true"]}}),
        ({"periodSeconds": 3}, {"periodSeconds": 3, "tcpSocket": {"port": 9000}}),
    ],
)
def test_a_probe_defaults_to_the_serving_port(given, expected):
    pod = pod_for(revision(containers=[container(ports=PORT, readinessProbe=given)]))
    assert pod["containers"][0]["readinessProbe"] == expected


def test_only_scratch_space_and_claims_are_writable():
    sources = ("emptyDir", "persistentVolumeClaim", "ephemeral", "secret", "configMap")
    volumes = [{"name": source.lower(), source: {}} for source in sources]
    mounts = [{"name": volume["name"], "mountPath": f"/{volume['name']}"} for volume in volumes]
    pod = pod_for(revision(containers=[container(volumeMounts=mounts)], volumes=volumes))
    found = [mount.get("readOnly", False) for mount in pod["containers"][0]["volumeMounts"]]
    assert found == [False, False, False, True, True]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("http1", {"name": "http", "port": 80}),
        ("h2c", {"name": "http2", "port": 81, "appProtocol": "kubernetes.io/h2c"}),
    ],
)
def test_the_services_port(name, expected):
    service = children_of(revision(containers=[container(ports=[{"name": name}])]))[Child.SERVICE]
    assert service["spec"]["ports"] == [expected | {"protocol": "TCP", "targetPort": "user-port"}]


def test_pods_inherit_what_is_not_about_routing_scaling_or_oarlock():
    annotations = {
        "team": "a",
        STATE: "Active",
        "serving.knative.dev/lastPinned": "1",
        "kubectl.kubernetes.io/last-applied-configuration": "{}",
        **scale(min_scale=1),
    }
    labels = {"app": "mine", ROUTING_STATE: "active", "serving.knative.dev/revisionUID": "forged"}
    deployment = children_of(revision(annotations=annotations, labels=labels))[Child.DEPLOYMENT]
    assert deployment["spec"]["template"]["metadata"] == {
        "labels": {
            "app": "mine",
            "serving.knative.dev/revision": "web",
            "serving.knative.dev/revisionUID": UID,
        },
        "annotations": {"team": "a", "kubectl.kubernetes.io/default-container": "user-container"},
    }


@pytest.mark.parametrize(
    ("length", "expected"),
    [
        (52, "a" * 52 + "-deployment"),
        (60, "aaaaaaaaaaaaaaaaaaaacc7ed669cf88f201c3297c6a91e1d18d-deployment"),
    ],
)
def test_a_long_name_is_shortened_as_knative_does_it(length, expected):
    assert Child.DEPLOYMENT.name_for("a" * length) == expected


def test_autoscalers_exist_only_while_active():
    def kinds(state):
        obj = revision(annotations={STATE: state, **scale(max_scale=2)})
        return [child.suffix for child in children_of(obj, with_vpa=True, **LOGGING)]

    assert kinds("Active") == ["fluentd", "deployment", "service", "autoscaler", "vpa"]
    assert kinds("Reserve") == ["fluentd", "deployment", "service"]


def test_a_revision_may_decline_the_sidecar_or_bring_its_own_log_volume():
    declined = revision(annotations={"oarlock.dev/collect-logs": "false"})
    assert pod_for(declined, **LOGGING) == pod_for(revision())

    mount = {"name": "mine", "mountPath": "/var/log/"}
    own = revision(
        containers=[container(volumeMounts=[mount])], volumes=[{"name": "mine", "emptyDir": {}}]
    )
    main, sidecar = pod_for(own, **LOGGING)["containers"]
    assert (main["volumeMounts"], sidecar["volumeMounts"][0]["name"]) == ([mount], "mine")


def test_the_sidecars_names_are_reserved_only_with_log_collection():
    clashing = revision(containers=[container(name="fluentd-proxy")])
    assert len(pod_for(clashing)["containers"]) == 1
    with pytest.raises(InvalidSpec, match=r"containers\[0\].name: is reserved for log collection"):
        pod_for(clashing, **LOGGING)


def test_only_the_deployment_says_that_it_is_in_reserve():
    active, reserve = (
        children_of(revision(annotations={STATE: state}))[Child.DEPLOYMENT]
        for state in ("Active", "Reserve")
    )
    added = reserve["metadata"]["annotations"].keys() - active["metadata"]["annotations"].keys()
    assert added == {"oarlock.dev/in-reserve"}
    assert reserve["spec"]["template"] == active["spec"]["template"]


def test_a_new_log_configuration_rolls_the_pods():
    changed = LOGGING | {"log_output_config": "<match other>"}
    assert pod_for(revision(), **changed) != pod_for(revision(), **LOGGING)


@pytest.mark.parametrize(
    ("shared", "own", "user"),
    [
        pytest.param({}, {}, None, id="the image's"),
        pytest.param({}, {"runAsUser": 7}, 7, id="that of the container whose logs it reads"),
        pytest.param({"runAsNonRoot": True, "runAsUser": 8}, {}, 8, id="the pod's"),
        pytest.param({"runAsNonRoot": True}, {}, 999, id="a number that the kubelet can check"),
    ],
)
def test_the_sidecars_user(shared, own, user):
    obj = revision(containers=[container(securityContext=own)], securityContext=shared)
    assert pod_for(obj, **LOGGING)["containers"][1]["securityContext"].get("runAsUser") == user
