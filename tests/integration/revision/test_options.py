"""What the operator can switch on: the VPA, log collection and privileges."""

import pytest

from oarlock.testing import eventually
from tests.support.revision.builders import STATE, container, pod_of
from tests.support.revision.space import NAME, RESTRICTED, SERVING, bare_pod, served_kind

VPA = "VerticalPodAutoscaler"
OUTPUT = "<match **>\n  @type stdout\n</match>"
SWITCHED_ON = {
    "vertical-pod-autoscaling": "true",
    "log-collection": "true",
    "log-sidecar-image": "registry.example/fluentd",
    "log-output-config": OUTPUT,
    "log-url-template": "https://logs.example/?uid=${REVISION_UID}",
    "allowed-privileges": "host-pid",
}


@pytest.fixture(scope="module", autouse=True)
def _switched_on(sandbox):
    with sandbox.changed(NAME, SWITCHED_ON):
        yield


def test_the_sidecar_mounts_the_config_map_that_was_made(space):
    ready = space.run()
    assert ready["status"]["logUrl"] == f"https://logs.example/?uid={ready['metadata']['uid']}"
    pod = space.pods()[0]["spec"]
    assert [each["name"] for each in pod["containers"]] == ["user-container", "fluentd-proxy"]
    (name,) = (volume["configMap"]["name"] for volume in pod["volumes"] if "configMap" in volume)
    data = space.get("ConfigMap", name)["data"]
    assert (name, data["varlog.conf"].endswith(f"{OUTPUT}\n")) == ("web-fluentd", True)
    sidecar = pod["containers"][1]
    mount = next(each for each in sidecar["volumeMounts"] if each["name"] == "fluentd-config")
    assert sidecar["args"] == ["fluentd", "-c", f"{mount['mountPath']}/varlog.conf"]
    space.wait_quiet()

    space.patch("ConfigMap", name, {"data": {"varlog.conf": "edited"}})
    eventually(lambda: space.get("ConfigMap", name)["data"] == data)
    space.delete("ConfigMap", name)
    eventually(lambda: space.get("ConfigMap", name)["data"] == data)


def test_a_pod_that_is_admitted_without_the_sidecar_is_admitted_with_it(space):
    rule = {
        "type": "Container",
        "min": {"cpu": "50m"},
        "max": {"memory": "200Mi"},
        "maxLimitRequestRatio": {"memory": "1.5"},
    }
    head = {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "bounds"}}
    size = {"cpu": "100m", "memory": "100Mi"}
    fields = {"securityContext": RESTRICTED, "resources": {"requests": size, "limits": size}}
    space.enforce("restricted")
    space.limit({"limits.cpu": "2", "limits.memory": "2Gi", "requests.memory": "2Gi"})
    space.create(head | {"spec": {"limits": [rule]}})
    space.wait_refused(bare_pod(**fields | {"resources": {"limits": size | {"cpu": "25m"}}}))
    assert space.admits(bare_pod(**fields))

    space.run(containers=[container(**fields)])
    space.wait_quiet()
    sidecar = pod_of(space.deployment())["containers"][1]
    assert sidecar["resources"] == {
        "requests": {"cpu": "50m", "memory": "134Mi"},
        "limits": {"cpu": "200m", "memory": "200Mi"},
    }


def test_the_vpa_follows_its_crd_and_goes_with_the_setting(sandbox, space):
    def optional():
        return list(space.children(kinds=("ConfigMap", VPA)))

    space.run()
    with served_kind(space.api, VPA, "autoscaling.k8s.io"):
        spec = eventually(lambda: space.get(VPA, "web-vpa"))["spec"]
        assert spec["targetRef"]["name"] == "web-deployment"
        assert spec["updatePolicy"] == {"updateMode": "Off"}
        space.wait_quiet()
        space.annotate({STATE: "Reserve"})
        eventually(lambda: optional() == ["ConfigMap"])
        space.annotate({STATE: "Active"})
        eventually(lambda: optional() == ["ConfigMap", VPA])

        with sandbox.changed(NAME, dict.fromkeys(SWITCHED_ON)):
            eventually(lambda: optional() == [])
            space.wait_quiet()
            (main,) = (pod := pod_of(space.deployment()))["containers"]
            assert (main.get("volumeMounts"), pod.get("volumes")) == (None, None)
            assert "logUrl" not in space.wait(**SERVING)["status"]


def test_the_operator_may_allow_one_privilege_without_the_rest(space):
    space.run(hostPID=True)
    assert space.pods()[0]["spec"]["hostPID"]
    space.add("greedy", hostPID=True, hostIPC=True)
    space.wait_message("spec.hostIPC", "greedy")
