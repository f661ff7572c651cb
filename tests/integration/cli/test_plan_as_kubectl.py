"""What `oarlock plan` reads and dry-runs, beside what the real kubectl does with the same files."""

import json

import pytest
import yaml

from oarlock.kube import Kube
from oarlock.testing import eventually
from oarlock_cli.plan.checking.dry_run import Action, Intent, check_all
from oarlock_cli.plan.checking.patches import without_bookkeeping
from oarlock_cli.plan.checking.server import DryRunServer
from oarlock_cli.plan.reading.manifests import read_manifests
from tests.support.cli.manifest_files import FILES, saved, tree_of_manifests
from tests.support.deploy.chart import template

pytestmark = pytest.mark.slow

DEPLOYMENT = """
apiVersion: apps/v1
kind: Deployment
metadata: {{name: {name}, {metadata}}}
spec:
  selector: {{matchLabels: {{app: web}}}}
  {spec}
  template:
    metadata: {{labels: {{app: web}}}}
    spec:
      {pod}
      containers: [{{name: app, image: web, {container}}}{sidecars}]
"""
CRD = """
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {{name: {kind}s.example.com}}
spec:
  group: example.com
  names: {{kind: {Kind}, plural: {kind}s}}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    schema: {{openAPIV3Schema: {{type: object, properties: {{spec: {schema}}}}}}}
"""
ANYTHING = "{type: object, x-kubernetes-preserve-unknown-fields: true}"


def deployment(**parts):
    empty = dict.fromkeys(("metadata", "spec", "pod", "container", "sidecars"), "")
    return lambda name: DEPLOYMENT.format(name=name, **empty | parts)


def other(api_version, kind, rest):
    return lambda name: (
        f"apiVersion: {api_version}\nkind: {kind}\nmetadata: {{name: {name}}}\n{rest}"
    )


def crd(kind, schema=ANYTHING):
    return CRD.format(kind=kind.lower(), Kind=kind, schema=schema)


DNS = "{containerPort: 53, name: a}, {containerPort: 53, protocol: UDP, name: b}"
EDITS = {
    "nothing": (deployment(), deployment()),
    "fields-go": (
        deployment(metadata="labels: {a: b, c: d}, annotations: {e: f}", spec="replicas: 3"),
        deployment(metadata="labels: {a: b}"),
    ),
    "cleared": (deployment(spec="replicas: 3"), deployment(spec="replicas: null")),
    "items-come-go-and-move": (
        deployment(container="env: [{name: A, value: a}, {name: B}, {name: C, value: c}]"),
        deployment(container="env: [{name: D}, {name: C}, {name: A, value: z}]"),
    ),
    "order": (
        deployment(container="env: [{name: A}, {name: B}]"),
        deployment(container="env: [{name: B}, {name: A}]"),
    ),
    "sidecar-goes": (deployment(sidecars=", {name: log, image: log}"), deployment()),
    "whole-list": (deployment(container="args: [a, b]"), deployment(container="args: [b]")),
    "strategy": (deployment(), deployment(spec="strategy: {type: Recreate}")),
    "volume": (
        deployment(pod="volumes: [{name: v}]"),
        deployment(pod="volumes: [{name: v, configMap: {name: c}}]"),
    ),
    "finalizers": (
        deployment(metadata="finalizers: [a.io/a, a.io/b]"),
        deployment(metadata="finalizers: [a.io/c, a.io/b]"),
    ),
    "shared-key": (
        deployment(container=f"ports: [{DNS}]"),
        deployment(container=f"ports: [{DNS}]", spec="replicas: 2"),
    ),
    "quantity": (deployment(container="resources: {requests: {cpu: 0.5}}"),) * 2,
    "service": (
        other("v1", "Service", "spec: {ports: [{port: 80, name: a}, {port: 81, name: b}]}"),
        other("v1", "Service", "spec: {ports: [{port: 81, targetPort: 8}]}"),
    ),
    "replaced-map": (
        other("policy/v1", "PodDisruptionBudget", "spec: {selector: {matchLabels: {a: b, c: d}}}"),
        other("policy/v1", "PodDisruptionBudget", "spec: {selector: {matchLabels: {a: z}}}"),
    ),
    "custom": (
        other("example.com/v1", "Thing", "spec: {a: 1, b: {c: 1, d: 2}, env: [{name: A}]}"),
        other("example.com/v1", "Thing", "spec: {a: true, b: {d: 2}, env: [{name: B}]}"),
    ),
}
FIRST_APPLIED_BY = {
    "kubectl": ["apply"],
    "helm": ["create", "--field-manager=helm"],
    "argo-cd": ["apply", "--server-side", "--field-manager=argocd-controller"],
}


@pytest.fixture(scope="module")
def cluster(module_sandbox_factory):
    sandbox = module_sandbox_factory(services=[], gateways=0)
    sandbox.kubectl("apply", "-f", "-", input=crd("Thing"))
    eventually(lambda: sandbox.kubectl("get", "things"))
    return sandbox


@pytest.fixture
def check(cluster, tmp_path):
    async def check(text, namespace, kubeconfig=cluster.kubeconfig, **intent):
        manifests = read_manifests([saved(tmp_path / "a.yaml", text)])
        kube = await Kube.connect(kubeconfig)
        try:
            return await check_all(DryRunServer(kube), manifests, Intent(namespace, **intent))
        finally:
            await kube.close()

    return check


def read_by_kubectl(cluster, *flags):
    local = ("create", "--dry-run=client", "--validate=false", "-o", 'jsonpath={@}{"\\n"}')
    objects = list(map(json.loads, cluster.kubectl(*local, *flags).stdout.splitlines()))
    for obj in objects:
        del obj["metadata"]["namespace"]
    return objects


def test_files_and_directories_are_read_alike(cluster, tmp_path):
    for name, (content, objects) in FILES.items():
        assert read_by_kubectl(cluster, "-f", saved(tmp_path / "file", content)) == objects, name
    tree = tree_of_manifests(tmp_path / "tree")
    for recursive in (False, True):
        ours = [each.object for each in read_manifests([tree], recursive=recursive)]
        assert read_by_kubectl(cluster, "-f", tree, f"--recursive={recursive}") == ours


def settled(obj):
    """Without what Kubernetes' own controllers change."""
    obj = json.loads(json.dumps(without_bookkeeping(obj)))
    obj.pop("status", None)
    for name in ("resourceVersion", "generation"):
        obj["metadata"].pop(name, None)
    annotations = obj["metadata"].setdefault("annotations", {})
    annotations.pop("deployment.kubernetes.io/revision", None)
    return obj


@pytest.mark.parametrize("tool", FIRST_APPLIED_BY)
async def test_an_edit_gives_what_a_real_apply_gives(cluster, check, tool):
    namespace = cluster.create_namespace()
    first, second = ("\n---\n".join(e[i](name) for name, e in EDITS.items()) for i in (0, 1))
    cluster.kubectl(*FIRST_APPLIED_BY[tool], "-n", namespace, "-f", "-", input=first)
    checked = {each.key.name: each for each in await check(second, namespace)}
    real = cluster.kubectl("apply", "-n", namespace, "-f-", "-ojson", input=second, check=False)
    accepted = {obj["metadata"]["name"]: settled(obj) for obj in json.loads(real.stdout)["items"]}
    assert {name: settled(each.after) for name, each in checked.items() if each.after} == accepted
    assert len(accepted) >= len(EDITS) - 1
    assert checked["nothing"].action is checked["quantity"].action is Action.UNCHANGED
    assert bool(checked["fields-go"].warnings) == (tool != "kubectl")
    assert checked["fields-go"].after["spec"]["replicas"] == (1 if tool == "kubectl" else 3)


async def test_a_server_side_apply_removes_what_its_manager_had_applied(cluster, check):
    namespace = cluster.create_namespace()
    first, second = (edit("web") for edit in EDITS["sidecar-goes"])
    cluster.kubectl(*FIRST_APPLIED_BY["argo-cd"], "-n", namespace, "-f", "-", input=first)
    (checked,) = await check(second, namespace, manager="argocd-controller")
    assert [each["name"] for each in checked.after["spec"]["template"]["spec"]["containers"]] == [
        "app"
    ]


async def test_each_refusal_names_its_field_and_stops_no_other_object(cluster, check):
    namespace = cluster.create_namespace()
    edited = ("typo", "type", "invalid", "item", "unnamed")
    there = [deployment(container="env: [{name: A}]")(f"edit-{name}") for name in edited]
    cluster.kubectl("apply", "-n", namespace, "-f", "-", input="\n---\n".join(there))
    wrong = {
        "typo": (deployment(spec="replica: 2"), "spec.replica"),
        "type": (deployment(spec="replicas: two"), "spec.replicas"),
        "invalid": (deployment(spec="replicas: -1"), "spec.replicas"),
        "item": (deployment(container="env: [a]"), "spec.template.spec.containers.env"),
        "unnamed": (
            deployment(container="env: [{value: a}]"),
            "spec.template.spec.containers[0].env[0].name",
        ),
        "label": (deployment(metadata="labels: {on: yes}"), "metadata.labels[true]"),
        "kind": (other("apps/v9", "Deployment", ""), "kind"),
    }
    wrong |= {f"edit-{name}": wrong[name] for name in edited}
    texts = [write(name) for name, (write, _) in wrong.items()]
    texts += ["apiVersion: v1\nkind: ConfigMap\nmetadata: {generateName: a-}", deployment()("fine")]
    *refused, generated, fine = await check("\n---\n".join(texts), namespace)
    assert {each.key.name: [fault.field for fault in each.faults] for each in refused} == {
        name: [field] for name, (_, field) in wrong.items()
    }
    by_server = await check("\n---\n".join(texts[:3]), namespace, manager="helm")
    assert ["spec.replica" in str(each.faults) for each in by_server] == [True] * 3
    assert generated.faults[0].field == "metadata.name"
    assert fine.action is Action.CREATE


async def test_what_the_input_itself_provides_is_no_refusal(cluster, check):
    namespace = cluster.create_namespace()
    cluster.kubectl("apply", "-f", "-", input=crd("Old", "{type: object}"))
    eventually(lambda: cluster.kubectl("get", "olds"))

    def pod(name, more):
        return other("v1", "Pod", f"spec: {{containers: [{{name: a, image: a}}], {more}}}")(name)

    pairs = {
        "Namespace later": (
            other("v1", "Namespace", "")("later"),
            deployment(metadata="namespace: later")("web"),
        ),
        "its CRD": (crd("New"), other("example.com/v1", "New", "")("a")),
        "olds.example.com": (crd("Old"), other("example.com/v1", "Old", "spec: {a: b}")("a")),
        "ServiceAccount": (
            other("v1", "ServiceAccount", "")("a"),
            pod("a", "serviceAccountName: a"),
        ),
        "PriorityClass a": (
            other("scheduling.k8s.io/v1", "PriorityClass", "value: 1")("a"),
            pod("b", "priorityClassName: a"),
        ),
        "RuntimeClass a": (
            other("node.k8s.io/v1", "RuntimeClass", "handler: a")("a"),
            pod("c", "runtimeClassName: a"),
        ),
    }
    for why, (provider, dependant) in pairs.items():
        (alone,) = await check(dependant, namespace)
        assert alone.action is Action.REFUSED, why
        together, _ = await check(f"{dependant}\n---\n{provider}", namespace)
        assert (together.action, together.faults) == (Action.CREATE, []), why
        assert why in together.not_checked
        assert together.after.get("spec") == yaml.safe_load(dependant).get("spec")


@pytest.mark.parametrize("manager", ["", "helm"])
async def test_a_real_chart_is_not_refused(cluster, check, manager):
    namespace = cluster.create_namespace()
    checked = await check(template(namespace=namespace), namespace, manager=manager)
    assert {str(each.key): each.faults for each in checked if each.faults} == {}
    assert not any(each.unanswered for each in checked)
    assert "Deployment" in {each.key.kind.name for each in checked}


async def test_a_name_cannot_change_the_request(cluster, check):
    namespace = cluster.create_namespace()
    role = other("rbac.authorization.k8s.io/v1", "Role", "")
    text = "\n---\n".join(role(f"'{name}'") for name in ("a?dryRun=", "a#", "..", "a/b", "a%3F"))
    for manager in ("", "helm"):
        actions = [each.action for each in await check(text, namespace, manager=manager)]
        assert actions == ["create", "create", "refused", "refused", "refused"]
    assert cluster.api.list("Role.rbac.authorization.k8s.io", namespace) == []


async def test_the_callers_rights_are_real_and_nothing_is_written(cluster, check):
    namespace = cluster.create_namespace()
    rules = [{"apiGroups": [""], "resources": ["configmaps", "endpoints"], "verbs": ["*"]}]
    token = cluster.token("ci", namespace, rules=rules, only_in=namespace)
    kubeconfig = cluster.kubeconfig_for(token)
    config_map = other("v1", "ConfigMap", "data: {a: b}")
    cluster.kubectl("create", "configmap", "old", "-n", namespace)
    texts = [config_map("old"), *[config_map("new")] * 2, other("v1", "Endpoints", "")("a")]
    text = "\n---\n".join([*texts, deployment()("web")])
    eventually(lambda: cluster.api.with_token(token).list("ConfigMap", namespace))

    applied = await check(text, namespace, kubeconfig)
    assert [each.action for each in applied] == [
        "update",
        "superseded",
        "create",
        "create",
        "refused",
    ]
    assert "deprecated" in applied[3].warnings[0]
    assert 'cannot get resource "deployments"' in applied[4].faults[0].message
    deleted = await check(text, namespace, kubeconfig, delete=True)
    assert [each.action for each in deleted] == [
        "delete",
        "superseded",
        "absent",
        "absent",
        "refused",
    ]

    eventually(lambda: cluster.audit.writes(account="ci", verb="delete"))
    assert all("dryRun=All" in each.uri for each in cluster.audit.writes(account="ci"))
    assert "data" not in cluster.api.get("ConfigMap", "old", namespace)
