"""What managed clusters need of the chart, against a real API server and scheduler."""

import pytest

from oarlock.host.installation import WEBHOOK_KINDS, cluster_name
from oarlock.testing import eventually
from tests.support.deploy import chart
from tests.support.hpa_marker.builders import LABEL, hpa, reference, workload
from tests.support.hpa_marker.targets import crd

MUTATING = WEBHOOK_KINDS["mutating"]
ADMITTING = ("cpu-boost", "hpa-marker", "transition-rule")

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def sandbox(module_sandbox_factory):
    return module_sandbox_factory(services=["hpa-marker"], tracing=False)


def helm(sandbox, home, verb, *flags, values, **options):
    """Confined to a namespace that does not exist, so that no simulated pod is ever called."""
    where = [f"--kubeconfig={sandbox.kubeconfig}", f"--namespace={home}"]
    values = values | {"namespaces": ["unused"]}
    return chart.helm(*where, verb, "oarlock", *flags, values=values, **options)


def test_the_chart_s_rules_guard_the_built_in_workloads_and_extra_rules(sandbox, namespace):
    api, group = sandbox.api, "example.test"
    extra = {"apiGroups": [group], "resources": ["rollouts", "rollouts/scale"], "verbs": ["patch"]}
    objects = chart.render({"hpa-marker": {"extraRules": [extra]}})
    (guard,) = chart.named(objects, MUTATING.name, "oarlock-hpa-marker")["webhooks"]
    del guard["clientConfig"]
    api.patch(MUTATING, "oarlock-hpa-marker", "", {"webhooks": [guard]}, type="strategic")
    guarded = {"metadata": {"labels": {"oarlock.dev/retain-replicas": "enabled"}}}
    api.patch("Namespace", namespace, "", guarded)
    sandbox.cluster.install_crds([crd(k, group, scalable=True) for k in ("Rollout", "Unnamed")])

    def keeps_its_count(kind):
        def set_replicas(count, **options):
            patch = {"spec": {"replicas": count}}
            return api.patch(kind, kind.lower(), namespace, patch, **options)["spec"]["replicas"]

        assert set_replicas(1, subresource="scale") == 1
        return set_replicas(2) == 1

    built_in = ("Deployment", "ReplicaSet", "StatefulSet", "ReplicationController")
    kinds = (*built_in, "Rollout", "Unnamed")
    for kind in kinds:
        name = kind.lower()
        obj = workload(name, kind, {LABEL: "true"})
        if kind not in built_in:
            obj["apiVersion"] = f"{group}/v1alpha1"
        api.create(obj, namespace)
        api.create(hpa(name, reference(name, kind, obj["apiVersion"])), namespace)
    eventually(lambda: [kind for kind in kinds if not keeps_its_count(kind)] == ["Unnamed"])


def test_upgrades_go_through_beside_the_admissions_enforcer_of_aks(sandbox, namespace):
    name = cluster_name("oarlock-hpa-marker", namespace)

    def enforce():
        """As AKS's FAQ describes it."""
        found = sandbox.api.get(MUTATING, name)
        if found["metadata"].get("annotations", {}).get("admissions.enforcer/disabled") != "true":
            added = {"key": "control-plane", "operator": "NotIn", "values": ["true"]}
            found["webhooks"][0]["namespaceSelector"]["matchExpressions"].append(added)
            sandbox.api.replace(found)

    values = {"components": ["hpa-marker"], "hpa-marker": {"replicas": 0}}
    enforced = {"webhooks": {"annotations": {"admissions.enforcer/disabled": "false"}}}
    helm(sandbox, namespace, "install", values=values | enforced)
    enforce()
    refused = helm(sandbox, namespace, "upgrade", values=values, check=False)
    assert "namespaceSelector" in refused.stderr
    helm(sandbox, namespace, "upgrade", "--force-conflicts", values=values)
    enforce()
    helm(sandbox, namespace, "upgrade", values=values)


def test_the_first_release_s_values_are_reused_for_a_move_to_the_host_s_network(
    sandbox, namespace, tmp_path
):
    """With a replica on every node, so that a rollout has no spare one."""
    api, nodes = sandbox.api, len(sandbox.api.list("Node"))

    def rolled_out():
        for name in ADMITTING:
            found = api.get("Deployment", f"oarlock-{name}", namespace)
            status = found["status"]
            assert status["observedGeneration"] == found["metadata"]["generation"]
            for count in ("replicas", "updatedReplicas", "availableReplicas"):
                assert status[count] == nodes

    values = {"components": list(ADMITTING), "defaults": {"replicas": nodes}}
    helm(sandbox, namespace, "install", values=values, chart=chart.with_released_values(tmp_path))
    for change in ({"webhooks": {"hostNetwork": True}}, {"commonLabels": {"team": "core"}}):
        helm(sandbox, namespace, "upgrade", "--reuse-values", values=change)
        eventually(rolled_out, 120)
    pods = api.list("Pod", namespace, labels="team=core")
    assert [pod["spec"]["hostNetwork"] for pod in pods] == [True] * 3 * nodes
