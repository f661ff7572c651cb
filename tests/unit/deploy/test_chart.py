"""What the chart renders."""

import json
import re
import tomllib

import pytest
import yaml

from oarlock.controller import Controller
from oarlock.host.installation import cluster_name
from oarlock.runtime.serving import find_controller
from oarlock.sandbox.manifests import Component
from oarlock.sandbox.options import SERVICES
from tests.support.deploy import chart
from tests.support.deploy.chart import (
    CHART,
    SYSTEM,
    WEBHOOKS,
    named,
    of_kind,
    pod_of,
    render,
    rights,
    settings_of,
)

ROOT = CHART.parents[1]
READING = {"get", "list", "watch"}
STORE_NOTHING = {"tokenreviews", "subjectaccessreviews", "controllers"}


@pytest.fixture(scope="module")
def everything():
    monitoring = {"serviceMonitor": True, "alerts": True, "dashboard": True}
    return render({"monitoring": monitoring}, chart.AS_IN_A_CLUSTER)


def identities(objects):
    return sorted(
        (o["kind"], o["metadata"].get("namespace", ""), o["metadata"]["name"]) for o in objects
    )


def writes(objects, account):
    granted = rights(objects, account)
    return {right for right in granted if right[4] not in READING and right[2] not in STORE_NOTHING}


def test_new_routes_change_only_their_secret():
    before, after = (render({"observer": {"routes": text}}) for text in ("a: 1", "a: 2"))
    changed = [new for old, new in zip(before, after, strict=True) if old != new]
    assert identities(changed) == [("Secret", SYSTEM, "oarlock-observer-routes")]


def test_the_chart_has_the_package_s_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    declared = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert (declared["version"], declared["appVersion"]) == (version, version)


def test_two_renders_are_identical_and_hold_no_certificate():
    text = chart.template()
    assert text == chart.template()
    assert "caBundle" not in json.dumps(of_kind(render(), *WEBHOOKS))
    assert "BEGIN" not in text
    templates = "".join(path.read_text() for path in (CHART / "templates").iterdir())
    assert not re.search(r"\b(lookup|rand[A-Z]\w+|uuidv4|gen[A-Z]\w+)\b", templates)


def test_each_component_has_its_own_objects(everything):
    kinds = "Deployment Service ServiceAccount PodDisruptionBudget NetworkPolicy ServiceMonitor"
    for name in ("gateway", "issuer", *SERVICES):
        assert all(named(everything, kind, f"oarlock-{name}") for kind in kinds.split())
        (container,) = pod_of(everything, name)["containers"]
        assert container.keys() >= {"readinessProbe", "livenessProbe"}
        assert container["resources"]["limits"]["memory"]
        assert container["securityContext"]["readOnlyRootFilesystem"]
        assert settings_of(everything, name).system_namespace == SYSTEM


def test_separate_releases_add_up_to_the_whole():
    parts = [obj for name in ("gateway", *SERVICES) for obj in render({"components": [name]})]
    assert identities(parts) == identities(render())


def test_two_installs_share_only_their_crds_and_what_guards_those():
    second = render({"namespaces": ["a", "b"]}, namespace="second")
    shared = set(identities(render())) & set(identities(second))
    assert {kind for kind, _, _ in shared} == {"CustomResourceDefinition", *chart.ADMISSION}
    assert SYSTEM not in json.dumps(second)
    assert settings_of(second, "gateway").namespaces == ("a", "b")
    confined = {"key": "kubernetes.io/metadata.name", "operator": "In", "values": ["a", "b"]}
    for kind in WEBHOOKS:
        for webhook in named(second, kind, cluster_name("oarlock-cpu-boost", "second"))["webhooks"]:
            assert confined in webhook["namespaceSelector"]["matchExpressions"]


def test_the_sandbox_grants_what_the_chart_grants(everything):
    names = ("gateway", *SERVICES)
    sandbox = [obj for name in names for obj in Component(name).access(SYSTEM)]
    for name in names:
        assert rights(everything, f"oarlock-{name}") == rights(sandbox, f"oarlock-{name}") != set()


@pytest.mark.parametrize("name", SERVICES)
def test_a_service_may_itself_read_what_the_gateway_watches_for_it(name):
    """Off loopback the gateway demands this. On loopback, as in the sandbox, nothing does."""
    objects = list(Component(name).access(SYSTEM))
    own, watched = (
        {right[:3] for right in rights(objects, f"oarlock-{account}") if right[4] in READING}
        for account in (name, "gateway")
    )
    assert watched <= own


def test_only_revision_may_read_users_secrets(everything):
    accounts = [account["metadata"]["name"] for account in of_kind(everything, "ServiceAccount")]
    readers = {
        account
        for account in accounts
        for namespace, _, resource, name, _ in rights(everything, account)
        if resource in ("secrets", "*")
        and not (namespace == SYSTEM and name.startswith("oarlock-"))
    }
    assert readers == {"oarlock-revision"}


def test_the_issuer_touches_only_named_objects(everything):
    unnamed = {right for right in rights(everything, "oarlock-issuer") if not right[3]}
    assert unnamed == {(SYSTEM, "", "services", "", verb) for verb in ("list", "watch")}
    assert {verb for *_, verb in writes(everything, "oarlock-issuer")} == {"update"}


def test_the_observer_has_an_hour_to_upgrade_its_database(everything):
    probe = chart.pod_of(everything, "observer")["containers"][0]["startupProbe"]
    assert probe["periodSeconds"] * probe["failureThreshold"] == 3600


def test_the_observer_may_write_nothing(everything):
    assert not writes(everything, "oarlock-observer")
    assert writes(everything, "oarlock-cpu-boost")


def test_an_observer_only_install_grants_nothing_for_the_others():
    objects = render({"components": ["gateway", "observer"]}, chart.AS_IN_A_CLUSTER)
    own = [obj for name in ("gateway", "observer") for obj in Component(name).access(SYSTEM)]
    assert rights(objects, "oarlock-gateway") == rights(own, "oarlock-gateway")
    assert not of_kind(objects, "CustomResourceDefinition", "Job", *WEBHOOKS)
    others = r"revision|boost|hpa-marker|transition|knative|kusionstack|keda"
    assert not re.search(others, json.dumps(objects))


def test_observing_takes_no_right_to_write_and_no_webhook():
    objects = render({"defaults": {"settings": {"observe-only": True}}}, chart.AS_IN_A_CLUSTER)
    assert not of_kind(objects, "Job", *WEBHOOKS)
    for name in SERVICES:
        assert settings_of(objects, name).observe_only
        assert not writes(objects, f"oarlock-{name}")
    assert settings_of(objects, "gateway").leader_election


def test_no_disruption_budget_can_block_a_drain(everything):
    budgets = [budget["spec"] for budget in of_kind(everything, "PodDisruptionBudget")]
    terms = {(each["maxUnavailable"], each["unhealthyPodEvictionPolicy"]) for each in budgets}
    assert terms == {(1, "AlwaysAllow")}


def test_users_data_outlives_a_release(everything):
    kept = [
        o for o in everything if "helm.sh/resource-policy" in o["metadata"].get("annotations", {})
    ]
    kinds = ("CustomResourceDefinition", *chart.ADMISSION, "PersistentVolumeClaim")
    assert kept == of_kind(everything, *kinds)
    assert len(kept) == 12


def test_each_service_with_something_to_undo_has_a_hook(everything):
    undoing = {n for n in SERVICES if find_controller(n).cleanup is not Controller.cleanup}
    containers = pod_of(everything, "cleanup", "Job")["containers"]
    assert {tuple(each["args"][:2]) for each in containers} == {("cleanup", n) for n in undoing}
    assert "helm.sh/hook" not in chart.template()


def test_values_reach_the_process_as_written():
    text = 'a: "$(POD_IP)" $$ {{ x }}\n# b'
    objects = render(
        {
            "defaults": {"settings": {"log-level": "debug", "ignore-upstream": None}},
            "gateway": {"replicas": 0, "settings": {"feed-buffer-bytes": 64000000}},
            "revision": {"crd": False, "settings": {"log-output-config": text}},
            "cpu-boost": {"runAsUser": 1000, "settings": {"validate-feature-enabled": False}},
            "transition-rule": {"settings": {"stages": {"canary": "a=b,c=d"}}},
            "observer": {"routes": "route: {}", "image": {"digest": f"sha256:{'0' * 64}"}},
        }
    )
    assert named(objects, "Deployment", "oarlock-gateway")["spec"]["replicas"] == 0
    assert settings_of(objects, "gateway").feed_buffer_bytes == 64000000
    assert settings_of(objects, "issuer").log_level == "debug"
    assert settings_of(objects, "revision").log_output_config == text
    assert not settings_of(objects, "cpu-boost").validate_feature_enabled
    assert pod_of(objects, "cpu-boost")["securityContext"]["runAsUser"] == 1000
    assert settings_of(objects, "transition-rule").stages == {"canary": "a=b,c=d"}
    assert settings_of(objects, "observer").routes_file
    assert pod_of(objects, "observer")["containers"][0]["image"].startswith("oarlock@sha256:")
    assert len(of_kind(objects, "CustomResourceDefinition")) == 5


def test_the_cluster_may_assign_the_user():
    context = pod_of(render({"defaults": {"runAsUser": None}}), "gateway")["securityContext"]
    assert context.keys() == {"runAsNonRoot", "seccompProfile"}


@pytest.mark.parametrize("source", ["cert-manager", "secret"])
def test_another_source_of_certificates_replaces_the_issuer(source):
    objects = render({"certificates": {"source": source, "issuerRef": {"name": "own"}}})
    assert "oarlock-issuer" not in json.dumps(objects)
    assert not of_kind(objects, "Secret")
    certificates = {
        c["spec"]["secretName"]: c["spec"]["dnsNames"] for c in of_kind(objects, "Certificate")
    }
    wanted = {f"oarlock-{n}-tls": [f"oarlock-{n}.{SYSTEM}.svc"] for n in ("gateway", *SERVICES)}
    assert certificates == (wanted if source == "cert-manager" else {})


@pytest.mark.parametrize(
    ("values", "named_cause"),
    [
        ({"components": ["cpuboost"]}, "/components/0"),
        ({"components": []}, "/components"),
        ({"gateway": {"replica": 2}}, "/gateway/replica"),
        ({"gateway": {"replicas": -1}}, "/gateway/replicas"),
        ({"observer": {"replicas": 2}}, "/observer/replicas"),
        ({"observer": {"routes": "a", "routesSecret": "b"}}, "not both"),
        ({"namespaces": ["Shop"]}, "/namespaces/0"),
        ({"certificates": {"source": "cert-manager"}}, "issuerRef"),
        ({"defaults": {"settings": {"observe-only": "yes"}}}, "observe-only"),
        ({"defaults": {"settings": {"observe_only": True}}}, "observe_only"),
        ({"revision": {"settings": {"address": "[::]:1"}}}, "address"),
    ],
)
def test_a_bad_value_is_refused_by_name(values, named_cause):
    result = chart.helm("template", values=values, check=False)
    assert result.returncode
    assert named_cause in result.stderr


def test_alerts_name_metrics_that_exist(everything):
    (group,) = named(everything, "PrometheusRule", "oarlock")["spec"]["groups"]
    metrics = {name for rule in group["rules"] for name in re.findall(r"(\w+)\{", rule["expr"])}
    folders = (ROOT / name for name in ("sdk", "gateway", "services"))
    source = "".join(path.read_text() for folder in folders for path in folder.rglob("*.py"))
    assert {name for name in metrics if f'"{name}"' not in source} == {"up"}


@pytest.mark.parametrize(("source", "wanted"), [("issuer", True), ("secret", False)])
def test_the_issuer_s_alerts_come_only_with_the_issuer(source, wanted):
    objects = render({"monitoring": {"alerts": True}, "certificates": {"source": source}})
    (group,) = named(objects, "PrometheusRule", "oarlock")["spec"]["groups"]
    (declared,) = yaml.safe_load((CHART / "alerts.yaml").read_text())["groups"]
    missing = {r["alert"] for r in declared["rules"]} - {r["alert"] for r in group["rules"]}
    assert missing == (set() if wanted else {"OarlockIssuerDown", "OarlockCertificateExpiring"})


def test_the_first_release_s_values_give_what_today_s_do(everything, tmp_path):
    values = {"monitoring": {"serviceMonitor": True, "alerts": True, "dashboard": True}}
    copy = chart.with_released_values(tmp_path)
    assert render(values, chart.AS_IN_A_CLUSTER, chart=copy) == everything
