"""`oarlock cleanup`, under the account that the chart gives its hook."""

import pytest

from oarlock.host.installation import WEBHOOK_KINDS
from oarlock.objects import annotations
from oarlock.sandbox.api import ApiError
from oarlock.testing import eventually
from tests.support import story
from tests.support.deploy import chart
from tests.support.deploy.chart import SYSTEM
from tests.support.deploy.cleanup import cleanup
from tests.support.deploy.leftovers import EVERYTHING, Leftovers

SERVICES = ["cpu-boost", "hpa-marker", "transition-rule"]


def test_a_dry_run_lists_what_it_would_undo_and_changes_nothing(sandbox, namespace):
    story.install_boost(sandbox.api, namespace)
    assert story.cpu(sandbox.api.create(story.bare_pod("web"), namespace)) == "200m"
    shown = cleanup(sandbox.kubeconfig, "cpu-boost", "--dry-run", f"--namespaces={namespace}")
    assert f"would patch {namespace}/Pod/web" in shown.stdout, shown.stderr
    assert "would delete /MutatingWebhookConfiguration" in shown.stdout
    assert story.cpu(sandbox.api.get("Pod", "web", namespace)) == "200m"
    assert sandbox.api.get(WEBHOOK_KINDS["mutating"], "oarlock-cpu-boost")


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_cleanup_undoes_everything_once_the_services_have_gone(sandbox_factory):
    sandbox = sandbox_factory(services=SERVICES, tracing=False)
    api, namespace = sandbox.api, sandbox.create_namespace()
    objects = chart.render({"components": SERVICES}, chart.AS_IN_A_CLUSTER)
    access = chart.of_kind(objects, *chart.RBAC_KINDS)
    sandbox.cluster.apply_all(obj for obj in access if "helm.sh/hook" in annotations(obj))

    def as_hook(name, *flags):
        token = sandbox.cluster.token("oarlock-cleanup", SYSTEM)
        return cleanup(sandbox.kubeconfig_for(token), name, *flags)

    def webhooks():
        return [obj for kind in WEBHOOK_KINDS.values() for obj in api.list(kind)]

    def figures():
        return [
            obj for obj in api.list("ConfigMap", SYSTEM) if "figures" in obj["metadata"]["name"]
        ]

    leftovers = Leftovers(api, namespace)
    eventually(figures)
    sandbox.stop("gateway", *SERVICES)
    api.patch("Namespace", namespace, "", {"metadata": {"annotations": {"oarlock.dev/paused": ""}}})
    with pytest.raises(ApiError, match="failed calling webhook"):
        leftovers.evict()
    registered = webhooks()

    api.create(chart.named(objects, "Deployment", "oarlock-cpu-boost"))
    refused = as_hook("cpu-boost")
    assert (refused.returncode, "still runs" in refused.stderr) == (1, True)
    assert f"would patch {namespace}/Pod/held" in as_hook("cpu-boost", "--dry-run").stdout
    assert (leftovers.found(), webhooks()) == (EVERYTHING, registered)
    api.delete("Deployment", "oarlock-cpu-boost", SYSTEM)

    for name in SERVICES[1:]:
        result = as_hook(name)
        assert result.returncode == 0, result.stdout + result.stderr

    # One pod whose original CPU is unknown is reported, and holds up no other.
    broken = story.bare_pod("broken")
    broken["metadata"]["labels"] = {story.BOOSTED: "hello"}
    api.create(broken, namespace)
    result = as_hook("cpu-boost")
    assert result.returncode == 1
    assert f"cannot clean up {namespace}/Pod/broken" in result.stdout
    assert (leftovers.found(), webhooks(), figures()) == (set(), [], [])

    leftovers.evict()
    api.delete("Namespace", namespace)
    eventually(lambda: not api.find("Namespace", namespace), 120)


@pytest.mark.slow
def test_cleanup_leaves_objects_to_an_installed_upstream(sandbox_factory):
    sandbox = sandbox_factory(services=["cpu-boost"], gateways=0, tracing=False)
    api, namespace = sandbox.api, sandbox.create_namespace()
    story.install_boost(api, namespace)
    api.create(story.bare_pod("theirs"), namespace)
    sandbox.stop("cpu-boost")
    name = "kube-startup-cpu-boost-mutating-webhook-configuration"
    kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration"}
    api.create(kind | {"metadata": {"name": name}})

    assert "left alone" in cleanup(sandbox.kubeconfig, "cpu-boost").stdout
    assert story.cpu(api.get("Pod", "theirs", namespace)) == "200m"
    assert cleanup(sandbox.kubeconfig, "cpu-boost", "--ignore-upstream").returncode == 0
    assert story.cpu(api.get("Pod", "theirs", namespace)) == "100m"
    assert cleanup(sandbox.kubeconfig, "observer").stdout == "observer: 0 changes made\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["cpuboost"], "unknown controller"), (["cpu-boost", "--dryrun"], "unknown setting")],
)
def test_bad_arguments_are_named(tmp_path, arguments, cause):
    result = cleanup(tmp_path / "absent", *arguments)
    assert (result.returncode, cause in result.stderr) == (2, True)
