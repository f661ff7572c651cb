"""What the chart renders for `extraControllers`."""

import json

import pytest
import yaml

from oarlock.host.installation import CONTROLLER_LABEL
from oarlock.host.settings_loader import load_settings
from oarlock.sandbox.manifests import COMPONENTS
from oarlock.sandbox.options import SERVICES
from oarlock.settings import ServiceSettings
from tests.support.deploy import chart
from tests.support.deploy.chart import SYSTEM, WEBHOOKS, named, of_kind, pod_of, render, rights

IMAGE = {"image": {"repository": "registry.example:5000/site"}}
SITES = {"apiGroups": ["example.com"], "resources": ["sites"]}
WEBHOOK = {
    "name": "sites.example.com",
    "path": "/validate",
    "rules": [SITES | {"apiVersions": ["v1"], "operations": ["CREATE"]}],
}
ADMITTING = {"webhooks": {"validating": [WEBHOOK], "mutating": []}}
PORTS = {"webhook": 9500, "grpc": 7500, "metrics": 7501}


class SiteSettings(ServiceSettings):
    mode: str = ""
    greeting: str = ""


def site(**own):
    return {"extraControllers": {"site": IMAGE | own}}


def alone(**own):
    return {"components": [], **site(**own)}


def container_of(objects, name="site"):
    (container,) = pod_of(objects, name)["containers"]
    return container


def test_a_repository_is_enough_and_changes_nothing_else():
    objects, usual = render(site(), chart.AS_IN_A_CLUSTER), render(None, chart.AS_IN_A_CLUSTER)
    own = render(alone(), chart.AS_IN_A_CLUSTER)
    assert [obj for obj in objects if obj not in own] == usual
    assert [obj for obj in objects if obj not in usual] == own
    container = container_of(own)
    assert container["image"] == "registry.example:5000/site:latest"
    assert container["args"][:2] == ["serve", "site"]
    assert named(own, "Service", "oarlock-site")["metadata"]["labels"][CONTROLLER_LABEL] == "site"
    assert not of_kind(own, *WEBHOOKS)


@pytest.mark.parametrize(
    "shared",
    [
        {"monitoring": {"serviceMonitor": True}, "namespaces": ["a"], "commonLabels": {"a": "b"}},
        {"certificates": {"source": "cert-manager", "issuerRef": {"name": "own"}}},
        {"certificates": {"source": "secret"}, "global": {"imageRegistry": "mirror.example"}},
        {"defaults": {"replicas": 3, "settings": {"observe-only": True, "lease-name": "x"}}},
        {"webhooks": {"hostNetwork": True}},
    ],
    ids=["issuer", "cert-manager", "secret", "observing", "host-network"],
)
def test_it_gets_exactly_what_a_service_with_the_same_manifests_gets(shared):
    def manifest(file):
        text = (COMPONENTS / "hpa-marker" / file).read_text()
        return yaml.safe_load(text.replace("hpa-marker", "site"))

    both = {"image": {"repository": "app", "tag": "1"}, "ports": PORTS}
    service = {"components": ["hpa-marker"], "hpa-marker": both}
    extra = alone(**both, **manifest("rbac.yaml"), webhooks=manifest("webhooks.yaml"))
    wanted = chart.template(shared | service, namespace="other").replace("hpa-marker", "site")
    assert chart.template(shared | extra, namespace="other") == wanted


def test_of_the_default_image_it_takes_only_how_to_pull():
    image = {"tag": "9", "digest": f"sha256:{'0' * 64}", "pullPolicy": "Never"}
    objects = render(alone() | {"defaults": {"image": image | {"pullSecrets": ["login"]}}})
    container = container_of(objects)
    assert container["image"] == "registry.example:5000/site:latest"
    assert container["imagePullPolicy"] == "Never"
    assert pod_of(objects, "site")["imagePullSecrets"] == [{"name": "login"}]


def test_it_takes_its_own_settings_and_the_defaults_of_every_controller():
    text = 'a: "$(POD_IP)" {{ x }}'
    defaults = {"settings": {"concurrency": 4, "remove-limits": True, "mode": "all"}}
    objects = render(alone(settings={"greeting": text}) | {"defaults": defaults})
    flags = [each.replace("$$", "$") for each in container_of(objects)["args"][2:]]
    settings = load_settings(SiteSettings, flags, {})
    assert (settings.greeting, settings.concurrency, settings.mode) == (text, 4, "")
    assert "--mode=own" in container_of(render(alone(settings={"mode": "own"})))["args"]


@pytest.mark.parametrize(
    ("observing", "own", "local"),
    [(False, {"*"}, {"get", "update"}), (True, {"get", "list", "watch"}, {"get"})],
)
def test_each_account_gets_its_rules(observing, own, local):
    def verbs(account, namespace=""):
        granted = rights(objects, f"oarlock-{account}")
        return {each[4] for each in granted if each[:3] == (namespace, "example.com", "sites")}

    objects = render(
        site(
            rules=[SITES | {"verbs": ["*"]}],
            namespaceRules=[SITES | {"verbs": ["get", "update"]}],
            gatewayRules=[SITES | {"verbs": ["list", "watch"]}],
            settings={"observe-only": observing},
        )
    )
    assert (verbs("site"), verbs("site", SYSTEM)) == (own, local)
    assert verbs("gateway") == verbs("viewer") == verbs("operator") == {"list", "watch"}


def test_a_webhook_needs_only_a_name_a_path_and_rules():
    objects = render(alone(**ADMITTING))
    (configuration,) = of_kind(objects, *WEBHOOKS)
    service = {"namespace": SYSTEM, "name": "oarlock-site", "path": "/validate"}
    assert configuration["webhooks"] == [
        {
            "name": "sites.example.com",
            "rules": WEBHOOK["rules"],
            "clientConfig": {"service": service},
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
        }
    ]


def test_its_clean_up_runs_last_and_shares_no_rights():
    objects = render(site(rules=[SITES | {"verbs": ["patch"]}]), chart.AS_IN_A_CLUSTER)
    jobs = {job["metadata"]["name"]: job for job in of_kind(objects, "Job")}
    weights = {n: job["metadata"]["annotations"]["helm.sh/hook-weight"] for n, job in jobs.items()}
    assert weights == {"oarlock-cleanup": "1", "oarlock-cleanup-for-site": "2"}
    pod = pod_of(objects, "cleanup-for-site", "Job")
    assert [each["args"][:2] for each in pod["containers"]] == [["cleanup", "site"]]
    own, others = (
        {right[2] for right in rights(objects, account)}
        for account in (pod["serviceAccountName"], "oarlock-cleanup")
    )
    assert ("sites" in own, "pods" in own) == (True, False)
    assert ("sites" in others, "pods" in others) == (False, True)
    assert not of_kind(render(alone(cleanup=False), chart.AS_IN_A_CLUSTER), "Job")


def test_any_accepted_name_stays_text_and_fits():
    names = ["no", "007", "1e3", "null", "x" * 43]
    values = {"extraControllers": dict.fromkeys(names, IMAGE | ADMITTING)}
    objects = render(values, chart.AS_IN_A_CLUSTER)
    for name in names:
        container = container_of(objects, name)
        assert container["name"] == container["args"][1] == name
    for metadata in (obj["metadata"] for obj in objects):
        assert all(len(text) <= 63 for text in (metadata["name"], *metadata["labels"].values()))
    assert len({(obj["kind"], obj["metadata"]["name"]) for obj in objects}) == len(objects)


def test_a_null_removes_it_and_a_disabled_chart_has_none():
    assert chart.template(site(), "--set=extraControllers.site=null") == chart.template()
    assert not render(site() | {"enabled": False})


def test_it_can_be_added_with_the_first_release_s_values(tmp_path):
    values = site(**ADMITTING)
    assert render(values, chart=chart.with_released_values(tmp_path)) == render(values)


def refusal(values):
    result = chart.helm("template", values=values, check=False)
    assert result.returncode, json.dumps(values)
    return result.stderr


@pytest.mark.parametrize(
    "name", ["gateway", "issuer", *SERVICES, "viewer", "operator", "cleanup", "gateway-for-a"]
)
def test_a_name_that_oarlock_uses_is_refused(name):
    assert f'the name "{name}" is taken' in refusal({"extraControllers": {name: IMAGE}})


@pytest.mark.parametrize("name", ["Site", "my_site", "a.b", "-a", "", "x" * 44])
def test_a_name_that_is_no_dns_label_is_refused(name):
    assert f'"{name}" is not a DNS label' in refusal({"extraControllers": {name: IMAGE}})


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"extraControllers": {"site": {}}}, "extraControllers.site.image.repository is required"),
        (site(image={"tag": "1"}), "extraControllers.site.image.repository is required"),
        (site(image={"repository": "site:1"}), "give that as image.tag"),
        (site(image={"repositry": "site"}), "repositry"),
        (site(gatewayRule=[]), "/extraControllers/site/gatewayRule"),
        (site(rules=[{"apiGroups": [""], "resource": ["pods"], "verbs": ["get"]}]), "'resource'"),
        (site(rules=[{"resources": ["pods"], "verbs": ["get"]}]), "apiGroups"),
        (site(gatewayRules=[SITES | {"verbs": ["patch"]}]), "gatewayRules/0/verbs/0"),
        (site(webhooks={"validate": [WEBHOOK]}), "'validate'"),
        (site(webhooks={"mutating": [WEBHOOK | {"path": "validate"}]}), "mutating/0/path"),
        (site(webhooks={"mutating": [WEBHOOK | {"failPolicy": "Ignore"}]}), "failPolicy"),
        (site(settings={"observe_only": True}), "observe_only"),
        (site(settings={"concurrency": 0}), "settings/concurrency"),
        (site(settings={"address": "[::]:1"}), "settings/address"),
        (site(**ADMITTING) | {"webhooks": {"hostNetwork": True}}, "extraControllers.site.ports"),
        (
            site(**ADMITTING, ports=PORTS | {"grpc": 7410}) | {"webhooks": {"hostNetwork": True}},
            "taken by cpu-boost.ports.grpc: set extraControllers.site.ports.grpc",
        ),
    ],
)
def test_a_bad_value_is_refused_with_its_cause(values, cause):
    assert cause in refusal(values)


def test_a_service_that_only_observes_also_keeps_the_reads_of_a_wildcard():
    own = {"extraRules": [SITES | {"verbs": ["*"]}], "settings": {"observe-only": True}}
    granted = rights(render({"hpa-marker": own}), "oarlock-hpa-marker")
    assert {each[4] for each in granted if each[2] == "sites"} == {"get", "list", "watch"}
