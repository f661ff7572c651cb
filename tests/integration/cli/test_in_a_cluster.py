"""From a kubeconfig alone: through the real API server's port-forward, to servers with TLS."""

import json
import re
import socket
import sys
from datetime import timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from oarlock import times
from oarlock.sandbox.control_plane import PYTHON_MODULE
from oarlock.sandbox.manifests import COMPONENTS, EXAMPLES, grant, load_documents
from oarlock.sandbox.ports import HOST, port_of
from oarlock.testing import eventually
from oarlock_issuer.certificates import issue, new_authority
from tests.support.cli.user import ROOT, User, pod

SYSTEM = "oarlock-system"
DAY = timedelta(days=1)
POD_IP = "192.0.2.1"
"""Only ever a name: the kubelet dials loopback."""
(PEOPLE,) = load_documents(COMPONENTS / "gateway" / "people.yaml")
READ = {"apiGroups": ["apps", "autoscaling"], "resources": ["*"], "verbs": ["get", "list"]}

pytestmark = pytest.mark.slow


def client_certificate(directory):
    """Signed by itself, so that it is its own CA."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "holder")])
    certificate = x509.CertificateBuilder(
        name, name, key.public_key(), 1, times.now() - DAY, times.now() + DAY
    ).sign(key, hashes.SHA256())
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    (directory / "user.crt").write_bytes(certificate.public_bytes(pem))
    (directory / "user.key").write_bytes(key.private_bytes(pem, form, serialization.NoEncryption()))
    return {"client-certificate": f"{directory}/user.crt", "client-key": f"{directory}/user.key"}


class Cluster:
    """A standby, a leader and hpa-marker, listed as the chart's pods would be."""

    def __init__(self, factory, directory):
        self.holder = client_certificate(directory)
        trust = {"kube-apiserver": {"client-ca-file": self.holder["client-certificate"]}}
        self.sandbox = sandbox = factory(services=[], gateways=0, tracing=False, settings=trust)
        self.api, self.directory = sandbox.api, directory
        self.ports = {
            name: port_of(sandbox.ports.reserve())
            for name in ("kubelet", "leader", "standby", "marker")
        }
        self._issue_certificates()
        self._add_node()
        self.publish("oarlock-gateway", ["standby", "leader"])
        self.publish("oarlock-hpa-marker", ["marker"], {"oarlock.dev/controller": "hpa-marker"})
        for role, rights in PEOPLE.items():
            sandbox.token(f"oarlock-{role}", SYSTEM, rules=[*rights["rules"], READ])
            self.allow(f"oarlock-{role}", rights["namespaceRules"])
        sandbox.cluster.apply_all(load_documents(EXAMPLES / "hpa-marker.yaml"), "default")

        gateway = {
            "controllers": f"hpa-marker={HOST}:{self.ports['marker']}",
            "lease-duration": "5m",
        }
        self._run("marker", ["oarlock", "hpa-marker"], gateway=f"{HOST}:{self.ports['leader']}")
        for name in ("leader", "standby"):
            advertised = {"advertise-address": f"{POD_IP}:{self.ports[name]}"}
            self._run(name, ["oarlock_gateway"], **gateway, **advertised)
            eventually(lambda: self.api.get("Lease", "oarlock-gateway", SYSTEM))
        eventually(lambda: self.api.get("Deployment", "web", "default")["metadata"]["labels"])

    def allow(self, account, rules):
        self.sandbox.cluster.apply_all(grant(account, rules, account, SYSTEM, SYSTEM))

    def user(self, account):
        return User(KUBECONFIG=self.sandbox.kubeconfig_for(self.sandbox.token(account, SYSTEM)))

    def publish(self, service, pods, labels=None):
        """A slice for each pod, since here they differ in port."""
        for number, name in enumerate(pods):
            spec = pod(name, manual="true")
            spec["spec"]["nodeName"] = "forwarder"
            self.api.apply(spec, SYSTEM)
            named = {"kubernetes.io/service-name": service, **(labels or {})}
            endpoints = {
                "apiVersion": "discovery.k8s.io/v1",
                "kind": "EndpointSlice",
                "metadata": {"name": f"{service}-{number}", "labels": named},
                "addressType": "IPv4",
                "ports": [
                    {"name": "metrics", "port": 1},
                    {"name": "grpc", "port": self.ports[name]},
                ],
                "endpoints": [{"addresses": [POD_IP], "targetRef": {"kind": "Pod", "name": name}}],
            }
            self.api.apply(endpoints, SYSTEM)

    def trust(self, certificate):
        config_map = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "oarlock-ca"}}
        self.api.apply(config_map | {"data": {"ca.crt": certificate.decode()}}, SYSTEM)

    def _issue_certificates(self):
        self.authority = new_authority(times.now(), DAY)
        names = [HOST, f"oarlock-gateway.{SYSTEM}.svc", f"oarlock-hpa-marker.{SYSTEM}.svc"]
        pair = issue(self.authority, names, times.now(), DAY)
        (self.directory / "tls.crt").write_bytes(pair.certificate_pem)
        (self.directory / "tls.key").write_bytes(pair.key_pem)
        (self.directory / "ca.crt").write_bytes(self.authority.certificate_pem)
        self.trust(self.authority.certificate_pem)
        anything = {"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}
        token = self.sandbox.token("servers", SYSTEM, rules=[anything], audiences=["oarlock"])
        (self.directory / "token").write_text(token)

    def _add_node(self):
        port, script = self.ports["kubelet"], ROOT / "tests/support/cli/kubelet.py"
        self.sandbox.run("kubelet", [sys.executable, str(script), str(port), str(self.directory)])
        status = {
            "addresses": [{"type": "InternalIP", "address": HOST}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
        }
        node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "forwarder"}}
        self.api.create(node | {"spec": {"unschedulable": True}, "status": status})

        def listens():
            with socket.socket() as probe:
                return probe.connect_ex((HOST, port)) == 0

        eventually(listens)

    def _run(self, name, module, **settings):
        settings |= {
            "address": f"0.0.0.0:{self.ports[name]}",  # any loopback address would waive TLS
            "probe-address": self.sandbox.ports.reserve(),
            "kubeconfig": self.sandbox.kubeconfig,
            "tls-dir": self.directory,
            "token-file": self.directory / "token",
        }
        self.sandbox.run(name, [*PYTHON_MODULE, *module], settings, {"OARLOCK_GATEWAY": None})


@pytest.fixture(scope="module")
def cluster(module_sandbox_factory, tmp_path_factory):
    return Cluster(module_sandbox_factory, tmp_path_factory.mktemp("pki"))


def test_a_viewer_reaches_the_leader_and_a_service_but_may_not_act(cluster):
    viewer = cluster.user("oarlock-viewer")
    eventually(lambda: viewer.json("status")["leading"])
    assert "hpa-marker reconciles it Now " in (seen := viewer.sees("why", "deploy/web"))
    assert "unknown" not in seen
    told = viewer.is_told(4, "reconcile", "hpa-marker", "web")
    assert "may not trigger the controller hpa-marker in the namespace default: ask for" in told


def test_a_plan_is_streamed_from_the_leader(cluster):
    def parts():
        result = cluster.user("oarlock-viewer").run("plan", "--all", "-o", "json")
        assert result.returncode == 0, result.stderr
        return {each["name"]: each["part"] for each in json.loads(result.stdout)["controllers"]}

    assert eventually(parts) == {"hpa-marker": "took-part"}


def test_the_holder_of_a_client_certificate_borrows_an_account(cluster):
    plane = cluster.sandbox.cluster.control_plane
    holder = User(KUBECONFIG=plane.write_kubeconfig(cluster.directory / "config", cluster.holder))

    def allow(*more):
        rules = [*PEOPLE["operator"]["namespaceRules"], *more]
        role, binding = grant("holder", rules, "", SYSTEM, SYSTEM)
        binding["subjects"] = [{"kind": "User", "name": "holder"}]
        cluster.sandbox.cluster.apply_all([role, binding])

    allow()
    eventually(lambda: "serviceaccounts/token" in holder.is_told(4, "status"))
    allow({"apiGroups": [""], "resources": ["serviceaccounts/token"], "verbs": ["create"]})
    eventually(lambda: "Outcome done" in holder.sees("reconcile", "hpa-marker", "web"))


def test_an_administrator_who_acts_as_a_viewer_does_not_show_their_own_token(cluster):
    viewer = f"system:serviceaccount:{SYSTEM}:oarlock-viewer"
    user = {"token": cluster.api.token, "as": viewer}
    path = cluster.sandbox.cluster.control_plane.write_kubeconfig(cluster.directory / "as", user)
    told = User(KUBECONFIG=path).is_told(4, "reconcile", "hpa-marker", "web")
    assert "no token for the user that it acts as" in told


def test_the_operators_role_is_enough_for_the_first_pause(cluster):
    operator = cluster.user("oarlock-operator")
    assert operator.json("pause", "revision")["changed"]
    assert cluster.api.get("ConfigMap", "oarlock-pause", SYSTEM)["data"] == {"revision": ""}


def test_a_user_who_may_not_forward_is_told_what_to_ask_for(cluster):
    rules = PEOPLE["viewer"]["namespaceRules"]
    cluster.allow("near", [rule for rule in rules if rule["resources"] != ["pods/portforward"]])
    told = cluster.user("near").is_told(4, "status")
    assert f"on pods/portforward in the namespace {SYSTEM}" in told


def test_a_certificate_from_another_authority_is_not_trusted(cluster):
    cluster.trust(new_authority(times.now(), DAY).certificate_pem)
    try:
        assert "certificate is not trusted" in cluster.user("oarlock-viewer").is_told(3, "status")
    finally:
        cluster.trust(cluster.authority.certificate_pem)


def test_a_dead_gateway_is_passed_over(cluster):
    with cluster.sandbox.stopped("standby"):
        assert cluster.user("oarlock-viewer").json("status")["leading"]


def test_doctor_finds_what_this_install_lacks_and_a_rival(cluster):
    rival = {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "kusionstack-controller-manager-validating"},
    }
    cluster.api.create(rival)
    administrator = User(KUBECONFIG=cluster.sandbox.kubeconfig)
    seen = administrator.sees("doctor")
    assert re.search("oarlock-hpa-marker may not [^:]*create events", seen)
    assert "There is no MutatingWebhookConfiguration oarlock-hpa-marker" in seen

    before_install = administrator.sees("doctor", "--system-namespace", "default", code=1)
    assert "revisions.serving.knative.dev is not served at v1" in before_install
    assert "Kuperator is installed, and does the work of transition-rule Remedy:" in before_install
