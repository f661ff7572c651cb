"""The whole chart, installed with `helm install --wait` where pods must be `restricted`."""

import json
import subprocess

import yaml

from oarlock.sandbox.options import SERVICES
from oarlock.testing import eventually
from oarlock.v1.observer_pb2 import QueryResponse
from tests.node.site import WORKLOAD, run
from tests.support import story
from tests.support.deploy.chart import SYSTEM


def test_the_story(suite, namespace):
    def query_observer(namespace, pod):
        request = {"namespace": namespace, "name": pod, "source": "pod"}
        answer = suite.ask("observer", "ObserverService/Query", request, QueryResponse)
        return [record.reason for record in answer.records]

    assert len(story.tell(suite.api, namespace, query_observer, **WORKLOAD)) == 2


def test_every_process_came_up_at_its_first_try(suite):
    assert set(suite.incarnations("").values()) == {0}


def test_a_process_is_not_root_and_cannot_change_its_image(suite):
    script = "id -u; grep ' / ' /proc/mounts"
    shown = run("kubectl", "exec", "-n", SYSTEM, "deploy/oarlock-gateway", "--", "sh", "-c", script)
    user, _, _, _, options, *_ = shown.split()
    assert (user, options.split(",")[0]) == ("65532", "ro")


def test_oarlock_status_needs_only_a_kubeconfig(suite):
    def shows_every_service():
        shown = subprocess.run(["oarlock", "status", "-o", "json"], capture_output=True, text=True)
        assert shown.returncode == 0, shown.stdout + shown.stderr
        controllers = json.loads(shown.stdout)["controllers"]
        assert {each["name"] for each in controllers if not each["problem"]} == set(SERVICES)

    eventually(shows_every_service)


def test_a_viewer_looks_and_only_an_operator_acts(suite, namespace, tmp_path):
    def succeeds(role, *arguments):
        config = yaml.safe_load((suite.directory / "kubeconfig").read_text())
        config["users"][0]["user"]["token"] = suite.cluster.token(f"oarlock-{role}", SYSTEM)
        (tmp_path / role).write_text(yaml.safe_dump(config))
        command = ["oarlock", *arguments, "--kubeconfig", tmp_path / role]
        return subprocess.run(command).returncode == 0

    assert succeeds("viewer", "status")
    for action in (
        ["reconcile", "hpa-marker", f"{namespace}/Deployment.apps/web"],
        ["pause", "revision"],
        ["resume", "revision"],
    ):
        assert (succeeds("viewer", *action), succeeds("operator", *action)) == (False, True)


def test_oarlock_doctor_finds_nothing_wrong(suite):
    run("oarlock", "doctor")


def test_the_services_outlive_every_gateway(suite, namespace):
    services = suite.incarnations(*SERVICES)
    run("kubectl", "rollout", "restart", "-n", SYSTEM, "deploy/oarlock-gateway")
    run("kubectl", "rollout", "status", "-n", SYSTEM, "deploy/oarlock-gateway")
    eventually(lambda: len(suite.pods("gateway")) == 2)
    story.install_boost(suite.api, namespace)
    suite.api.create(story.bare_pod("late", **WORKLOAD), namespace)
    request = {"namespace": namespace, "name": "late"}
    eventually(
        lambda: suite.ask("observer", "ObserverService/Query", request, QueryResponse).records
    )
    assert suite.incarnations(*SERVICES) == services
