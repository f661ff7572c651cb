"""Helm and the issuer against a real API server. Its nodes are simulated, so no pod runs."""

import base64

import pytest
from cryptography import x509

from oarlock.host.installation import CA_NAME, WEBHOOK_KINDS, cluster_name
from oarlock.sandbox.control_plane import PYTHON_MODULE
from oarlock.sandbox.manifests import Component
from oarlock.testing import consistently, eventually
from tests.support.deploy import chart

HOME = "elsewhere"
SERVICE = {"components": ["cpu-boost"], "cpu-boost": {"crd": False, "cleanup": False}}
WEBHOOKS = cluster_name("oarlock-cpu-boost", HOME)


@pytest.fixture(scope="module")
def sandbox(module_sandbox_factory):
    """With the gateway's release installed, and the issuer running under that release's account."""
    sandbox = module_sandbox_factory(services=[], gateways=0, tracing=False)
    sandbox.cluster.create_namespace(HOME)
    restricted = {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}
    sandbox.api.patch("Namespace", HOME, "", restricted)
    helm(sandbox, "install", "core", values={"components": ["gateway"]})
    settings = {
        "kubeconfig": sandbox.kubeconfig_for(sandbox.cluster.token("oarlock-issuer", HOME)),
        "system-namespace": HOME,
        "probe-address": sandbox.ports.reserve(),
        "check-period": "200ms",
    }
    sandbox.run("issuer", [*PYTHON_MODULE, "oarlock_issuer"], settings)
    helm(sandbox, "install", "boost", values=SERVICE)
    eventually(lambda: agreed_authorities(sandbox))
    return sandbox


def helm(sandbox, *arguments, **options):
    flags = [f"--kubeconfig={sandbox.kubeconfig}", f"--namespace={HOME}"]
    return chart.helm(*flags, *arguments, **options)


def secret(sandbox, name):
    data = sandbox.api.get("Secret", name, HOME)["data"]
    return {file: base64.b64decode(text) for file, text in data.items()}


def agreed_authorities(sandbox):
    """The bundle that everything holds, which must vouch for each certificate."""
    bundle = sandbox.api.get("ConfigMap", CA_NAME, HOME)["data"]["ca.crt"].encode()
    authorities = {each.subject: each for each in x509.load_pem_x509_certificates(bundle)}
    for name in ("gateway", "cpu-boost"):
        files = secret(sandbox, f"oarlock-{name}-tls")
        assert files["ca.crt"] == bundle
        certificate = x509.load_pem_x509_certificate(files["tls.crt"])
        certificate.verify_directly_issued_by(authorities[certificate.issuer])
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        assert names.get_values_for_type(x509.DNSName) == [f"oarlock-{name}.{HOME}.svc"]
    for kind in WEBHOOK_KINDS.values():
        for webhook in sandbox.api.get(kind, WEBHOOKS)["webhooks"]:
            assert base64.b64decode(webhook["clientConfig"]["caBundle"]) == bundle
    return set(authorities.values())


def test_every_pod_passes_the_restricted_level(sandbox):
    objects = chart.render(None, chart.AS_IN_A_CLUSTER, namespace=HOME)
    workloads = chart.of_kind(objects, "Deployment", "Job")
    assert len(workloads) == 8
    for workload in workloads:
        spec = workload["spec"]["template"]["spec"] | {"serviceAccountName": "default"}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "probe"}, "spec": spec}
        sandbox.api.create(pod, HOME, dry_run=True)


def test_a_drain_can_evict_the_only_replica(sandbox):
    def evicted():
        (pod,) = sandbox.api.list("Pod", HOME, labels="app.kubernetes.io/component=issuer")
        name = pod["metadata"]["name"]
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        sandbox.api.request("POST", f"/api/v1/namespaces/{HOME}/pods/{name}/eviction", eviction)

    budget = ("PodDisruptionBudget", "oarlock-issuer", HOME)
    eventually(lambda: sandbox.api.get(*budget)["status"]["currentHealthy"] == 1)
    eventually(evicted)


@pytest.mark.slow
def test_no_upgrade_rollback_or_apply_empties_what_the_issuer_filled(sandbox):
    with sandbox.stopped("issuer"):
        before = eventually(lambda: agreed_authorities(sandbox))
        helm(sandbox, "upgrade", "core", values={"components": ["gateway"], "namespaces": ["a"]})
        helm(sandbox, "upgrade", "boost", values=SERVICE | {"namespaces": ["a"]})
        helm(sandbox, "rollback", "boost")
        for _ in range(2):
            manifests = chart.template(SERVICE, namespace=HOME, release="boost")
            sandbox.kubectl("apply", "-f", "-", input=manifests)
        assert agreed_authorities(sandbox) == before


def test_the_issuer_repairs_damage_and_then_writes_nothing(sandbox):
    before = agreed_authorities(sandbox)
    removal = [{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}]
    sandbox.api.patch(WEBHOOK_KINDS["mutating"], WEBHOOKS, "", removal, type="json")
    sandbox.api.patch("Secret", "oarlock-gateway-tls", HOME, {"data": {"tls.crt": None}})
    assert eventually(lambda: agreed_authorities(sandbox)) == before

    def versions():
        found = [*sandbox.api.list("Secret", HOME), sandbox.api.get("ConfigMap", CA_NAME, HOME)]
        return [obj["metadata"]["resourceVersion"] for obj in found]

    eventually(lambda: secret(sandbox, CA_NAME)["published"])
    settled = versions()
    consistently(lambda: versions() == settled)
    metric = "oarlock_certificate_expiry_timestamp_seconds"
    assert sandbox.metrics("issuer").value(metric, secret="oarlock-gateway-tls")


def test_a_service_that_asks_for_another_secret_gets_nothing_and_stops_nothing(sandbox):
    api, labels = sandbox.api, {"oarlock.dev/certificate": "private"}
    api.create({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "private"}}, HOME)
    metadata, spec = {"name": "asker", "labels": labels}, {"clusterIP": "None"}
    api.create({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}, HOME)
    try:
        eventually(lambda: any("private" in e.get("error", "") for e in sandbox.logs("issuer")))
        api.patch("Secret", "oarlock-cpu-boost-tls", HOME, {"data": None})
        eventually(lambda: agreed_authorities(sandbox))
        assert "data" not in api.get("Secret", "private", HOME)
    finally:
        api.delete("Service", "asker", HOME)


def test_the_issuer_replaces_its_ca(sandbox):
    before = agreed_authorities(sandbox)
    short = {"authority-lifetime": "12s", "certificate-lifetime": "12s", "trust-delay": "500ms"}
    with sandbox.changed("issuer", short):
        eventually(lambda: agreed_authorities(sandbox).isdisjoint(before))
    # Emptying the Secret is how an operator discards a CA at once.
    sandbox.api.patch("Secret", CA_NAME, HOME, {"data": None})
    eventually(lambda: _lasts(agreed_authorities(sandbox)))


def _lasts(authorities):
    return all((ca.not_valid_after_utc - ca.not_valid_before_utc).days for ca in authorities)


def test_another_installer_s_crd_is_never_replaced(sandbox):
    ((name, theirs),) = Component("revision").crds().items()
    theirs["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["description"] = "theirs"
    sandbox.api.apply(theirs, manager="another-installer")
    values = {"components": ["revision"]}

    refused = helm(sandbox, "install", "revision", values=values, check=False)
    assert "cannot be imported into the current release" in refused.stderr
    helm(sandbox, "install", "revision", values=values | {"revision": {"crd": False}})
    manifests = chart.template(values, namespace=HOME, release="revision")
    refused = sandbox.kubectl("apply", "--server-side", "-f", "-", input=manifests, check=False)
    assert 'conflict with "another-installer"' in refused.stderr
    helm(sandbox, "uninstall", "revision")

    (version,) = sandbox.api.get("CustomResourceDefinition", name)["spec"]["versions"]
    assert version["schema"]["openAPIV3Schema"]["description"] == "theirs"
