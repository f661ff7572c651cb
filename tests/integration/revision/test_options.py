"""What the operator can switch on: the VPA, log collection and privileges."""

import pytest

from oarlock.testing import eventually
from tests.integration.revision.helpers import NAME, SERVING, serving
from tests.unit.revision.builders import STATE, pod_of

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
    space.wait_quiet()

    space.patch("ConfigMap", name, {"data": {"varlog.conf": "edited"}})
    eventually(lambda: space.get("ConfigMap", name)["data"] == data)
    space.delete("ConfigMap", name)
    eventually(lambda: space.get("ConfigMap", name)["data"] == data)


def test_the_vpa_follows_its_crd_and_goes_with_the_setting(sandbox, space):
    def optional():
        return list(space.children(kinds=("ConfigMap", VPA)))

    space.run()
    with serving(space.api, VPA, "autoscaling.k8s.io"):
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
