"""What GKE, AKS and EKS ask of the chart."""

import pytest
import yaml

from oarlock.selectors import Selector
from oarlock.settings import split_address
from tests.support.deploy import chart
from tests.support.deploy.chart import WEBHOOKS, named, of_kind, pod_of, render, settings_of

ADMITTING = ("cpu-boost", "hpa-marker", "transition-rule")
BUILT_IN = {
    ("apps", "deployments"),
    ("apps", "replicasets"),
    ("apps", "statefulsets"),
    ("", "replicationcontrollers"),
}
ON_HOST = {"webhooks": {"hostNetwork": True}}


@pytest.fixture(scope="module")
def plain():
    return render()


@pytest.fixture(scope="module")
def on_host():
    return render(ON_HOST, chart.AS_IN_A_CLUSTER)


def hooks(objects):
    return [hook for each in of_kind(objects, *WEBHOOKS) for hook in each["webhooks"]]


def resources(objects):
    rules = (rule for hook in hooks(objects) for rule in hook["rules"])
    return {(g, r) for rule in rules for g in rule["apiGroups"] for r in rule["resources"]}


def ports(objects, name):
    """Those that the pod declares, having checked that its process listens on them."""
    declared = {
        p["name"]: p["containerPort"] for p in pod_of(objects, name)["containers"][0]["ports"]
    }
    settings = settings_of(objects, name)
    addresses = {
        "grpc": settings.address,
        "metrics": settings.probe_address,
        "webhook": settings.admission_address,
    }
    assert declared == {use: split_address(address)[1] for use, address in addresses.items()}
    admitted = named(objects, "NetworkPolicy", f"oarlock-{name}")["spec"]["ingress"]
    assert {rule["ports"][0]["port"] for rule in admitted} == set(declared.values())
    return declared


def test_no_webhook_rule_has_a_wildcard_group_or_resource(plain):
    assert resources(plain) > BUILT_IN
    assert not [pair for pair in resources(plain) if "*" in "".join(pair)]


@pytest.mark.parametrize(
    ("rule", "guarded"),
    [
        pytest.param({"apiGroups": ["a.io"], "resources": ["xs"]}, {("a.io", "xs")}, id="a kind"),
        pytest.param(
            {"apiGroups": ["a.io"], "resources": ["xs/scale", "ys", "*/status"]},
            {("a.io", "ys")},
            id="scaling stays unguarded",
        ),
        pytest.param({"apiGroups": ["a.io"], "resources": ["*"]}, set(), id="a wildcard"),
        pytest.param(
            {"apiGroups": ["*", "a.io"], "resources": ["xs"]}, {("*", "xs")}, id="any group"
        ),
        pytest.param({"apiGroups": [""], "resources": ["nodes"]}, set(), id="the core group"),
        pytest.param({"nonResourceURLs": ["/metrics"]}, set(), id="no resource"),
    ],
)
def test_the_replica_guard_names_the_resources_of_extra_rules(rule, guarded):
    rules = [rule | {"verbs": ["get", "list", "patch"]}]
    objects = render({"components": ["hpa-marker"], "hpa-marker": {"extraRules": rules}})
    assert resources(objects) == BUILT_IN | guarded


def test_an_install_warns_that_a_wildcard_is_not_guarded():
    rules = [{"apiGroups": ["a.io"], "resources": ["*"], "verbs": ["patch"]}]
    values = {"components": ["hpa-marker"], "hpa-marker": {"extraRules": rules}}
    notes = chart.helm("install", "x", "--dry-run=client", values=values).stdout
    assert 'does not cover the resource `*` of ["a.io"]' in notes


@pytest.mark.parametrize(
    "labels",
    [
        {"kubernetes.io/metadata.name": "kube-system"},
        {"kubernetes.io/metadata.name": "kube-node-lease"},
        {"kubernetes.io/metadata.name": "app-routing", "kubernetes.azure.com/managedby": "aks"},
    ],
    ids=lambda labels: labels["kubernetes.io/metadata.name"],
)
def test_no_webhook_sees_a_built_in_kind_in_a_system_namespace(plain, labels):
    groups = {
        group
        for hook in hooks(plain)
        if Selector.from_spec(hook.get("namespaceSelector")).matches(labels)
        for rule in hook["rules"]
        for group in rule["apiGroups"]
    }
    assert groups <= {crd["spec"]["group"] for crd in of_kind(plain, "CustomResourceDefinition")}


def test_webhooks_ask_aks_to_leave_them_alone_and_take_further_annotations():
    certificates = {"source": "cert-manager", "issuerRef": {"name": "own"}}
    objects = render({"webhooks": {"annotations": {"a": "b"}}, "certificates": certificates})
    assert len(of_kind(objects, *WEBHOOKS)) == 5
    for each in of_kind(objects, *WEBHOOKS):
        assert each["metadata"]["annotations"] == {
            "a": "b",
            "admissions.enforcer/disabled": "true",
            "cert-manager.io/inject-ca-from": f"oarlock-system/{each['metadata']['name']}",
        }


def test_the_webhook_port_is_a_value(plain):
    objects = render({"webhooks": {"port": 10250}, "hpa-marker": {"ports": {"webhook": 8443}}})
    assert [ports(objects, name)["webhook"] for name in ADMITTING] == [10250, 8443, 10250]
    for name in ADMITTING:
        assert ports(plain, name) == {"grpc": 7400, "metrics": 8080, "webhook": 9443}
    assert of_kind(objects, "Service", *WEBHOOKS) == of_kind(plain, "Service", *WEBHOOKS)


def test_on_the_host_s_network_no_two_services_share_a_port(on_host):
    taken = [port for name in ADMITTING for port in ports(on_host, name).values()]
    assert len(set(taken)) == 9
    alone = render(ON_HOST | {"components": ["transition-rule"]})
    assert ports(alone, "transition-rule") == ports(on_host, "transition-rule")


def test_only_the_pods_with_webhooks_go_on_the_host_s_network(on_host):
    policies = {
        each["metadata"]["name"]: each["spec"]["template"]["spec"]["dnsPolicy"]
        for each in of_kind(on_host, "Deployment", "Job")
        if each["spec"]["template"]["spec"].get("hostNetwork")
    }
    assert policies == {f"oarlock-{name}": "ClusterFirstWithHostNet" for name in ADMITTING}


def test_the_gateway_admits_services_that_call_from_their_nodes(plain, on_host):
    def peers(objects, name):
        _metrics, grpc, *_ = named(objects, "NetworkPolicy", f"oarlock-{name}")["spec"]["ingress"]
        return grpc.get("from")

    assert peers(plain, "gateway")
    assert peers(on_host, "gateway") is None
    assert peers(on_host, "revision") == peers(plain, "revision") is not None


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"webhooks": {"hostNetwork": True, "port": 10250}}, "10250 is taken by the kubelet"),
        (
            ON_HOST | {"hpa-marker": {"ports": {"webhook": 9443}}},
            "9443 is taken by cpu-boost.ports.webhook: set hpa-marker.ports.webhook",
        ),
        ({"webhooks": {"port": 8080}}, "8080 is taken by cpu-boost.ports.metrics"),
        ({"webhooks": {"port": 443}}, "/webhooks/port"),
    ],
)
def test_a_port_that_cannot_be_listened_on_is_refused(values, cause):
    assert cause in chart.helm("template", values=values, check=False).stderr


def test_the_manual_s_peers_for_konnectivity_select_the_agents_of_gke_and_aks():
    manual = (chart.CHART.parents[1] / "docs/reference/deploy.md").read_text()
    (block,) = (b for b in manual.split("```") if b.startswith("yaml") and "webhookFrom" in b)
    objects = render(yaml.safe_load(block.removeprefix("yaml")))
    *_, rule = named(objects, "NetworkPolicy", "oarlock-transition-rule")["spec"]["ingress"]
    system = {"kubernetes.io/metadata.name": "kube-system"}
    for label in ("k8s-app", "app"):
        assert any(
            Selector.from_spec(peer["namespaceSelector"]).matches(system)
            and Selector.from_spec(peer["podSelector"]).matches({label: "konnectivity-agent"})
            for peer in rule["from"]
            if "podSelector" in peer
        )
    assert any("ipBlock" in peer for peer in rule["from"])
