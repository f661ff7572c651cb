"""A sandbox that is reached as a real cluster is: by port-forwards, with TLS and tokens."""

import socket
import sys
from datetime import timedelta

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
