"""The tasks for a cluster that has Oarlock.

The sandbox's own processes stand in for what a page's Helm commands would install. test_manual.py
checks those commands against the chart.
"""

import hashlib

import pytest
import yaml

from oarlock.sandbox.manifests import EXAMPLES
from oarlock.testing import eventually
from tests.support.cli.manual import TASKS, Step, follow, shell_for, steps, without_helm
from tests.support.cli.user import User
from tests.support.observer.endpoint import Endpoint
from tests.support.revision.leftovers import ADDRESSES, leave_a_service
from tests.support.revision.services import ServiceSpace
from tests.support.revision.space import served_kind

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

IMAGE = "--image=registry.example/upstream:1"
ALERTMANAGER = "http://alertmanager-operated.monitoring:9093"


@pytest.fixture(scope="module")
def routes(tmp_path_factory):
    path = tmp_path_factory.mktemp("routes") / "routes.yaml"
    path.write_text("receivers: []\n")
    return path


@pytest.fixture(scope="module")
def sandbox(module_sandbox_factory, routes):
    sandbox = module_sandbox_factory(examples=True, settings={"observer": {"routes-file": routes}})
    sandbox.cluster.create_namespace("shop")
    sandbox.kubectl("wait", "-n", "demo", "ksvc/hello", "--for=condition=Ready", "--timeout=2m")
    return sandbox


def follow_task(name, sandbox, directory):
    return follow(without_helm(steps(TASKS / name)), directory, shell_for(sandbox))


def register_webhooks(sandbox, kind, *names):
    for name in names:
        configuration = {"kind": f"{kind}WebhookConfiguration", "metadata": {"name": name}}
        sandbox.api.create({"apiVersion": "admissionregistration.k8s.io/v1", **configuration})


def copy_example(sandbox, file, name):
    example = yaml.safe_load((EXAMPLES / file).read_text())
    sandbox.api.create(example | {"metadata": {"name": name}}, "shop")


def run_out_of_memory(sandbox):
    web = sandbox.kubectl("get", "pods", "-n", "demo", "-l", "app=web", "-o", "name")
    pod = web.stdout.split()[0]
    sandbox.kubectl("annotate", "-n", "demo", pod, "sandbox.oarlock.dev/crash=OOMKilled")


def test_moving_from_kube_startup_cpu_boost(sandbox, tmp_path):
    prefix = "kube-startup-cpu-boost"
    register_webhooks(sandbox, "Mutating", f"{prefix}-mutating-webhook-configuration")
    register_webhooks(sandbox, "Validating", f"{prefix}-validating-webhook-configuration")
    sandbox.cluster.create_namespace(f"{prefix}-system")
    sandbox.kubectl("create", "deployment", "manager", "-n", f"{prefix}-system", IMAGE)
    copy_example(sandbox, "cpu-boost.yaml", "jvm")

    output = follow_task("move-from-kube-startup-cpu-boost.md", sandbox, tmp_path)

    assert "jvm condition met" in output


def test_moving_from_kuperator(sandbox, tmp_path):
    register_webhooks(sandbox, "Mutating", "kusionstack-controller-manager-mutating")
    register_webhooks(sandbox, "Validating", "kusionstack-controller-manager-validating")
    sandbox.cluster.create_namespace("kusionstack-system")
    labels = {"control-plane": "kuperator"}
    containers = [{"name": "manager", "image": "registry.example/upstream:1"}]
    template = {"metadata": {"labels": labels}, "spec": {"containers": containers}}
    controller = {
        "apiVersion": "apps/v1",
        "kind": "StatefulSet",
        "metadata": {"name": "kusionstack-kuperator"},
        "spec": {"selector": {"matchLabels": labels}, "template": template},
    }
    sandbox.api.create(controller, "kusionstack-system")
    eventually(lambda: sandbox.status("transition-rule").observing_reason)
    copy_example(sandbox, "transition-rule.yaml", "db")

    follow_task("move-from-kuperator.md", sandbox, tmp_path)

    eventually(lambda: sandbox.api.get("PodTransitionRule", "db", "shop")["metadata"]["finalizers"])


def test_moving_from_knative(sandbox, tmp_path):
    suffix = "webhook.serving.knative.dev"
    register_webhooks(sandbox, "Mutating", suffix)
    register_webhooks(sandbox, "Validating", f"validation.{suffix}", f"config.{suffix}")
    sandbox.cluster.create_namespace("knative-serving")
    for name in ("controller", "webhook"):
        sandbox.kubectl("create", "deployment", name, "-n", "knative-serving", IMAGE)
    _install, look, stop, let_write, *move = steps(TASKS / "move-from-knative.md")
    assert "revision.settings.ignore-upstream=true" in let_write.commands
    space = ServiceSpace(sandbox, "shop")

    with served_kind(sandbox.api, "PodAutoscaler", "autoscaling.internal.knative.dev"):
        eventually(lambda: sandbox.status("revision").observing_reason)
        leave_a_service(space, ADDRESSES["by-name"])
        follow([look, stop], tmp_path, shell_for(sandbox))
        with sandbox.changed("revision", {"ignore-upstream": "true"}):
            follow(move, tmp_path, shell_for(sandbox))
    eventually(lambda: not sandbox.status("revision").observing_reason)

    assert space.selected() == "web-00002"
    assert "finalizers" not in space.get("Route")["metadata"]


def test_the_check_after_an_upgrade(sandbox, tmp_path):
    assert "Version" in follow_task("upgrade-oarlock.md", sandbox, tmp_path)


def test_getting_alerts_pages_for_an_oom_kill(sandbox, routes, tmp_path):
    write, *rest = without_helm(steps(TASKS / "get-alerts.md"))
    follow([write], tmp_path, shell_for(sandbox))
    written = (tmp_path / "routes.yaml").read_text()
    assert ALERTMANAGER in written

    with Endpoint() as alertmanager:
        routes.write_text(written.replace(ALERTMANAGER, alertmanager.url))
        follow(rest, tmp_path, shell_for(sandbox))
        run_out_of_memory(sandbox)
        eventually(lambda: any(b"OOMKilled" in each.body for each in alertmanager.requests))


def test_handling_each_incident(sandbox, routes, tmp_path):
    kubectl, user = sandbox.kubectl, User.of(sandbox)
    release = '{"spec": {"template": {"metadata": {"labels": {"faulty": "true"}}}}}'
    kubectl("patch", "-n", "demo", "ksvc/hello", "--type=merge", "--patch", release)
    kubectl("wait", "-n", "demo", "ksvc/hello", "--for=condition=Ready", "--timeout=2m")

    kubectl("label", "namespace", "demo", "oarlock.dev/transition-guard=enabled")
    kubectl("annotate", "-n", "demo", "ptr/hello", "oarlock.dev/guard=eviction")
    on_node_1 = '--overrides={"spec": {"nodeName": "node-1"}}'
    kubectl("run", "busy", "-n", "demo", IMAGE, "-l", "app=hello,example.com/busy=true", on_node_1)
    drain = "kubectl drain node-1 --force --pod-selector example.com/busy --timeout 1s 2>&1 || true"
    follow([Step(drain, "rule not-busy")], tmp_path, shell_for(sandbox))

    with Endpoint() as pager:
        pager.answer = lambda request: 400
        rule = {"source": "pod", "message": "OOMKilled", "receiver": "pager"}
        receiver = {"name": "pager", "webhook": {"endpoint": pager.url}}
        routes.write_text(yaml.safe_dump({"route": {"match": [rule]}, "receivers": [receiver]}))
        digest = hashlib.sha256(routes.read_bytes()).hexdigest()
        eventually(lambda: sandbox.status("observer").details["routes.sha256"] == digest)
        run_out_of_memory(sandbox)
        eventually(lambda: user.json("receivers", "pager")["deadLetters"])
        refused = {each.body for each in pager.requests}
        pager.requests.clear()
        pager.answer = lambda request: 200

        follow_task("handle-an-incident.md", sandbox, tmp_path)

        eventually(lambda: refused <= {each.body for each in pager.requests})
