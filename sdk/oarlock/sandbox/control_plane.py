"""How etcd and the Kubernetes processes are run: quick to start, and quiet when idle."""

import base64
import json
import sys
from pathlib import Path

import yaml

from oarlock.sandbox import tools
from oarlock.sandbox.api import Api, ApiError
from oarlock.sandbox.pki import create_pki, static_token
from oarlock.sandbox.ports import HOST, Ports, port_of
from oarlock.sandbox.processes import Process

PYTHON_MODULE = [sys.executable, "-P", "-m"]

# Without the node lifecycle controller, nodes need no heartbeats.
KUBE_CONTROLLERS = (
    "clusterrole-aggregation",
    "cronjob",
    "daemonset",
    "deployment",
    "disruption",
    "endpointslice",
    "garbagecollector",
    "horizontalpodautoscaling",
    "job",
    "namespace",
    "podgc",
    "pvc-protection",
    "replicaset",
    "replicationcontroller",
    "resourcequota",
    "serviceaccount",
    "serviceaccount-token",
    "statefulset",
    "taint-eviction-controller",
    "ttl-after-finished",
)

_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "Metadata", "userGroups": ["system:serviceaccounts"]}],
}
# Trades memory for a good deal less time spent collecting garbage.
_GO_ENV: dict[str, str | None] = {"GOGC": "200"}


class ControlPlane:
    def __init__(self, directory: Path, ports: Ports, previous: dict[str, str]) -> None:
        """`previous` has the addresses of an earlier run, so that copied kubeconfigs last."""
        self.directory = directory
        self.pki = directory / "pki"
        self.audit_log = directory / "logs" / "audit.jsonl"
        create_pki(self.pki)
        self._ports = ports
        self._etcd = ports.reserve()
        self.address = ports.reserve(port_of(previous.get("kube-apiserver") or ":0"))
        token = static_token(self.pki, "admin")
        self.api = Api(f"https://{self.address}", self.pki / "ca.crt", token)
        self.write_kubeconfig(directory / "kubeconfig", {"token": token})

    @property
    def ca_bundle(self) -> str:
        return base64.b64encode((self.pki / "ca.crt").read_bytes()).decode()

    def write_kubeconfig(self, path: Path, user: dict[str, str], address: str = "") -> Path:
        cluster = {
            "server": f"https://{address or self.address}",
            "certificate-authority-data": self.ca_bundle,
        }
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": "sandbox", "user": user}],
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "sandbox"}}],
            "current-context": "sandbox",
        }
        path.touch(mode=0o600)
        path.write_text(yaml.safe_dump(config))
        return path

    def storage_and_api(self) -> list[Process]:
        policy = self.directory / "audit-policy.json"
        policy.write_text(json.dumps(_AUDIT_POLICY))
        peer = f"http://{self._ports.reserve()}"
        etcd = {
            "data-dir": self.directory / "etcd",
            "listen-client-urls": f"http://{self._etcd}",
            "advertise-client-urls": f"http://{self._etcd}",
            "listen-peer-urls": peer,
            "initial-advertise-peer-urls": peer,
            "initial-cluster": f"default={peer}",
            "unsafe-no-fsync": True,
            # Without it, a watch with no resourceVersion on a quiet kind ends with a 504 after 3 s.
            # Each tick wakes every kind's cache, which is most of what an idle sandbox does.
            "experimental-watch-progress-notify-interval": "1s",
            "logger": "zap",
            "log-level": "error",
        }
        api_server = {
            "etcd-servers": f"http://{self._etcd}",
            "bind-address": HOST,
            "secure-port": port_of(self.address),
            "advertise-address": HOST,
            "endpoint-reconciler-type": "none",
            "tls-cert-file": self.pki / "tls.crt",
            "tls-private-key-file": self.pki / "tls.key",
            "token-auth-file": self.pki / "tokens.csv",
            "authorization-mode": "RBAC",
            "service-account-issuer": "https://kubernetes.default.svc",
            "service-account-key-file": self.pki / "service-accounts.key",
            "service-account-signing-key-file": self.pki / "service-accounts.key",
            "service-cluster-ip-range": "10.96.0.0/16",
            "allow-privileged": True,
            # Strict clusters have this on, and it makes owner references need more rights.
            "enable-admission-plugins": "OwnerReferencesPermissionEnforcement",
            "disable-admission-plugins": "TaintNodesByCondition",
            "audit-policy-file": policy,
            "audit-log-path": self.audit_log,
            "audit-log-maxsize": 500,
            "audit-log-maxbackup": 1,
            "shutdown-watch-termination-grace-period": "1s",
            "shutdown-send-retry-after": True,
            "profiling": False,
        }
        return [
            _go("etcd", etcd, self._etcd),
            self._probed(_go("kube-apiserver", api_server, self.address)),
        ]

    def clients(self) -> list[Process]:
        """The controller manager, the scheduler and the nodes."""
        manager = {
            "controllers": KUBE_CONTROLLERS,
            "service-account-private-key-file": self.pki / "service-accounts.key",
            "root-ca-file": self.pki / "ca.crt",
        }
        nodes = Process(
            "nodes",
            [*PYTHON_MODULE, "oarlock.sandbox.nodes"],
            {"kubeconfig": self._kubeconfig_of("nodes"), "probe-address": self._ports.reserve()},
            {"OTEL_TRACES_EXPORTER": "none"},
        )
        nodes.listens = nodes.settings["probe-address"]
        return [
            self._client("kube-controller-manager", manager),
            self._client("kube-scheduler", {}),
            nodes,
        ]

    def _probed(self, process: Process) -> Process:
        process.probe = lambda: self._probe(process)
        return process

    def _probe(self, process: Process) -> str:
        path = "/healthz" if process.name == "kube-controller-manager" else "/readyz"
        client = Api(f"https://{process.address}", self.pki / "ca.crt", self.api.token)
        try:
            client.request("GET", path)
        except ApiError as error:
            failed = [line for line in error.message.splitlines() if line.startswith("[-]")]
            return ", ".join(failed) or f"{path} does not answer"
        finally:
            client.close()
        return ""

    def _client(self, name: str, settings: dict[str, object]) -> Process:
        address = self._ports.reserve()
        common = {
            "kubeconfig": self._kubeconfig_of(name),
            "leader-elect": False,
            "kube-api-qps": 2000,
            "kube-api-burst": 4000,
            "bind-address": HOST,
            "secure-port": port_of(address),
            "tls-cert-file": self.pki / "tls.crt",
            "tls-private-key-file": self.pki / "tls.key",
            "profiling": False,
        }
        return self._probed(_go(name, common | settings, address))

    def _kubeconfig_of(self, user: str) -> Path:
        token = static_token(self.pki, user)
        return self.write_kubeconfig(self.pki / f"{user}.kubeconfig", {"token": token})


def _go(name: str, settings: dict[str, object], listens: str) -> Process:
    return Process(name, [str(tools.ensure(name))], settings, dict(_GO_ENV), listens=listens)
