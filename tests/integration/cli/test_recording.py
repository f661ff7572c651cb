"""Recording in a sandbox, and replaying with none."""

import json
import subprocess
import sys

import pytest

from oarlock import limits
from oarlock.objects import is_true
from oarlock.sandbox.options import SERVICES
from oarlock.testing import eventually
from oarlock.v1.controller_pb2 import ReconcileRequest
from tests.support import release
from tests.support.cli.user import ROOT, User, pod, user_environment
from tests.support.cpu_boost import builders as boosts
from tests.support.cpu_boost.namespace import BoostNamespace, starting
from tests.support.hpa_marker.builders import hpa, reference, workload
from tests.support.observer.observers import Observer
from tests.support.recording.mailer import config_map, secret
from tests.support.revision.builders import container, revision
from tests.support.revision.registry import PASSWORD, Registry, pull_secret
from tests.support.transition_rule import builders as rules
from tests.support.transition_rule import custom_workloads

pytestmark = pytest.mark.slow

# The command, on another host, where dialling or opening a database ends the process.
CUT_OFF = """
import os, socket, sys
from oarlock_cli.main import main

def forbid(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "sqlite3.connect"):
        print(event, arguments, file=sys.stderr, flush=True)
        os._exit(99)

socket.gethostname = lambda: "a-laptop"
sys.addaudithook(forbid)
main()
"""


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    with Registry(tmp_path_factory.mktemp("registry")) as running:
        yield running


@pytest.fixture(scope="module")
def sandbox(module_sandbox_factory, registry):
    settings = {
        "revision": {"allowed-registries": registry.host, "registry-ca-file": registry.ca_file},
        "hpa-marker": {"label": "example.test/scaled"},
    }
    return module_sandbox_factory(
        controllers={"mailer": "tests.support.recording.mailer:Mailer"},
        settings=settings,
        env={"mailer": release.checkout_environment()},
        tracing=False,
    )


@pytest.fixture(autouse=True)
def _every_service_is_known(sandbox):
    """Some tests restart the gateway, which the command asks for the services' addresses."""

    def ready():
        return [r for c in sandbox.overview().controllers for r in c.replicas if r.ready]

    eventually(lambda: len(ready()) == len(SERVICES) + 1)


@pytest.fixture
def pause(sandbox, namespace):
    """From then on the services leave their writes for the recording to find."""

    def pause_it():
        annotations = {"oarlock.dev/paused": "for a recording"}
        sandbox.api.patch("Namespace", namespace, "", {"metadata": {"annotations": annotations}})
        key = f"{namespace}/Deployment.apps/none"
        eventually(lambda: sandbox.trigger("hpa-marker", key, dry_run=True).paused)

    return pause_it


@pytest.fixture
def replays(user, tmp_path):
    """Records a key, checks that it replays as the service ran it, and returns the recording."""

    def check(controller, key):
        file = tmp_path / "recording.json"
        live = user.json("reconcile", controller, key, "--record", file)
        assert live["dryRun"]
        report = replayed(file)
        assert report["replayed"]["summary"] == live["summary"]
        writes = [pair["replayed"] for pair in report["writes"]]
        assert [(w["verb"], w["object"], w.get("body", {})) for w in writes] == [
            (a["verb"], a["object"], json.loads(a["patch"] or "{}")) for a in live["actions"]
        ]
        return json.loads(file.read_text())

    return check


def replayed(file):
    command = [sys.executable, "-c", CUT_OFF, "replay", file, "-o", "json"]
    result = subprocess.run(
        command, env=user_environment(), cwd=ROOT, capture_output=True, text=True
    )
    assert (result.returncode, result.stderr) == (0, ""), result.stdout
    report = json.loads(result.stdout)
    assert (report["verdict"], report["replayed"]) == ("same", report["recorded"])
    return report


def written(recording):
    """Each write's verb, kind and subresource."""
    return [
        " ".join(
            [w["verb"], w["object"].split("/")[1].split(".")[0], w.get("subresource", "")]
        ).strip()
        for w in recording["result"]["writes"]
    ]


def test_revision_with_a_private_image(sandbox, namespace, registry, pause, replays):
    digest = registry.push("basic/app:1")
    pause()
    login = sandbox.api.create(pull_secret("login", registry.host), namespace)
    containers = [container(image=f"{registry.host}/basic/app:1")]
    spec = {"containers": containers, "imagePullSecrets": [{"name": "login"}]}
    sandbox.api.create(revision(**spec), namespace)

    recording = replays("revision", f"{namespace}/web")
    assert {"create Deployment", "create Service", "patch Revision status"} <= {*written(recording)}
    assert digest in json.dumps(recording["result"])
    for hidden in (PASSWORD, login["data"][".dockerconfigjson"], str(registry.ca_file)):
        assert hidden not in json.dumps(recording)


def test_revision_repairing_a_child(sandbox, namespace, pause, replays):
    image = "ko.local/web"
    sandbox.api.create(revision(containers=[container(image=image)]), namespace)
    eventually(lambda: is_true(sandbox.api.get("Revision", "web", namespace), "Ready"))
    pause()
    assert sandbox.trigger("revision", f"{namespace}/web").paused  # so earlier runs have ended
    [deployment] = sandbox.api.list("Deployment", namespace)
    edit = {"spec": {"progressDeadlineSeconds": 77}}
    sandbox.api.patch("Deployment", deployment["metadata"]["name"], namespace, edit)
    assert "patch Deployment" in written(replays("revision", f"{namespace}/web"))


def test_cpu_boost_with_a_total_that_only_memory_knows(sandbox, namespace, pause, replays):
    space = BoostNamespace(sandbox, namespace)
    space.add_boost(boosts.boost(boosts.percent(100)))
    for name in ("first", "web"):
        space.create(starting(boosts.container(), name=name))
    space.wait_counts(2, 2)
    sandbox.api.delete("Pod", "first", namespace)
    space.wait_counts(1, 2)
    pause()
    assert sandbox.trigger("cpu-boost", f"{namespace}/web").paused  # so earlier runs have ended
    lowered = {"status": {"totalContainerBoosts": 1}}
    sandbox.api.patch("StartupCPUBoost", "web", namespace, lowered, subresource="status")
    space.make_ready()
    space.wait_for_condition("Ready")

    assert written(replays("cpu-boost", space.key())) == ["patch Pod resize", "patch Pod"]
    recording = replays("cpu-boost", f"{namespace}/web")
    assert written(recording) == ["patch Pod resize", "patch Pod", "patch StartupCPUBoost status"]
    assert recording["result"]["writes"][-1]["body"]["status"]["totalContainerBoosts"] == 2


@pytest.mark.parametrize("kind", ["Deployment", "deployment"])
def test_hpa_marker_by_its_autoscalers_key(sandbox, namespace, pause, replays, kind):
    pause()
    for obj in (workload(), hpa(target=reference(kind=kind))):
        sandbox.api.create(obj, namespace)
    recording = replays("hpa-marker", f"{namespace}/web")
    [write] = recording["result"]["writes"]
    assert write["object"] == f"{namespace}/Deployment.apps/web"
    assert write["body"]["metadata"]["labels"] == {"example.test/scaled": "true"}


def test_transition_rule_with_a_task_and_a_custom_workload(sandbox, namespace, pause, replays):
    custom_workloads.install(sandbox)
    pause()
    owner = sandbox.api.create(custom_workloads.manifest("ScalableSet", "db", 3), namespace)
    for name in ("db-0", "db-1", "db-2"):
        staged = {rules.PRE: "1"} if name != "db-2" else {}
        sandbox.api.create(custom_workloads.pod_of(owner, name, staged), namespace)
    for name in ("db-0", "db-1", "db-2"):
        eventually(lambda n=name: is_true(sandbox.api.get("Pod", n, namespace), "Ready"))
    sandbox.api.create(rules.rule_set(rules.budget(1), rules.webhook()), namespace)

    recording = replays("transition-rule", f"{namespace}/db")
    assert written(recording)[:2] == ["patch PodTransitionRule", "patch PodTransitionRule status"]
    assert written(recording).count("patch Pod") >= 2
    inputs = {entry["name"].partition(" with ")[0]: entry["value"] for entry in recording["inputs"]}
    assert inputs[f"the scale of the ScalableSet.{custom_workloads.GROUP} db"]["replicas"] == 3
    assert inputs["the replica's name"] in json.dumps(recording["result"]["writes"][0])


def test_observer_whose_history_is_complete_and_then_behind(sandbox, namespace, replays, tmp_path):
    sandbox.api.create(pod("seen"), namespace)
    Observer(sandbox, "observer", namespace).wait_synced()
    eventually(lambda: is_true(sandbox.api.get("Pod", "seen", namespace), "Ready"))
    Observer(sandbox, "observer", namespace).wait_for("seen", "ready")
    assert replays("observer", f"{namespace}/seen")["inputs"][0]["value"]["lacks"] == ""

    with sandbox.stopped("gateway"):
        sandbox.api.create(pod("unseen"), namespace)
        request = ReconcileRequest(key=f"{namespace}/unseen", record=True)
        live = sandbox.controller("observer").Reconcile(request, timeout=90)
    (tmp_path / "behind.json").write_text(live.recording.text)
    assert live.summary.startswith("the history lacks created")
    report = replayed(tmp_path / "behind.json")
    assert (report["replayed"]["outcome"], report["replayed"]["summary"]) == ("retry", live.summary)


def test_what_kubectl_applied_to_a_secret_stays_out(sandbox, namespace, user, tmp_path):
    for password in ("first-password", "second-password"):
        applied = secret("smtp", namespace, password=password)
        sandbox.kubectl("apply", "-f", "-", input=json.dumps(applied))
    sandbox.api.create(config_map("job", namespace, mode="derive"))
    file = tmp_path / "job.json"

    said = user.sees("reconcile", "mailer", f"{namespace}/job", "--record", file)
    assert f"Left out of the recording: - the data of the Secret smtp in {namespace}" in said
    for hidden in ("second-password", "SECOND-PASSWORD", applied["data"]["password"]):
        assert hidden not in file.read_text()
    assert len(replayed(file)["writes"]) == 1


def test_grpcurl_records_and_writes_nothing(sandbox, namespace, tmp_path):
    sandbox.api.create(config_map("job", namespace, mode="greet"))
    request = {"key": f"{namespace}/job", "record": True}
    printed = sandbox.grpcurl("mailer", "oarlock.v1.ControllerService/Reconcile", data=request)
    (tmp_path / "response.json").write_text(printed.stdout)
    assert len(replayed(tmp_path / "response.json")["writes"]) == 1
    assert "letter" not in [o["metadata"]["name"] for o in sandbox.api.list("ConfigMap", namespace)]


def test_too_large_a_recording_is_refused(sandbox, namespace, user, tmp_path):
    sandbox.api.create(config_map("job", namespace, mode="greet"))
    for number in range(limits.RECORDING_BYTES // 1_000_000 + 1):
        sandbox.api.create(
            config_map(f"p{number}", namespace, {"role": "person"}, a="x" * 1_000_000)
        )
    told = user.is_told(1, "reconcile", "mailer", f"{namespace}/job", "--record", tmp_path / "big")
    assert "over the limit of 16 MiB" in told
    assert not (tmp_path / "big").exists()


def test_mistakes_are_named(namespace, user, tmp_path):
    key, file = f"{namespace}/job", tmp_path / "job.json"
    assert "mailre" in user.is_told(5, "reconcile", "mailre", key, "--record", file)
    told = user.is_told(2, "reconcile", "mailer", key, "--record", tmp_path / "no" / "job.json")
    assert told.endswith("job.json: No such file or directory")


def test_the_released_service_says_so_and_writes_nothing(sandbox, namespace, tmp_path):
    sandbox.api.create(config_map("job", namespace, mode="invent"))
    with sandbox.changed("mailer", env=release.environment()):
        assert release.is_run_by(sandbox, "mailer")
        eventually(lambda: sandbox.trigger("mailer", f"{namespace}/job", dry_run=True).changed)
        arguments = ("reconcile", "mailer", f"{namespace}/job", "--record", tmp_path / "old")
        assert "sent no recording" in User.of(sandbox).is_told(1, *arguments)
    assert not (tmp_path / "old").exists()
    assert sandbox.api.list("Secret", namespace) == []
