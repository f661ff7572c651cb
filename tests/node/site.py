"""The real node, as its administrator sees it."""

import contextlib
import json
import re
import socket
import subprocess
from pathlib import Path
from types import SimpleNamespace

import grpc
import yaml
from google.protobuf import json_format

from oarlock.host.installation import CA_NAME, WEBHOOK_KINDS
from oarlock.sandbox.api import Api
from oarlock.sandbox.cluster import Cluster
from oarlock.sandbox.pki import static_token
from oarlock.testing import eventually
from tests.node.rig import images
from tests.support.deploy.chart import SYSTEM, helm

PATIENCE = 600
"""Seconds. A dozen Python processes start at once, perhaps on two busy cores."""

SERVER = ["sh", "-c", "trap exit TERM; httpd -p 8080; sleep 9999 & wait"]
WORKLOAD = {"image": images.BUSYBOX, "command": SERVER}


def values(tag=images.CURRENT, **more):
    defaults = {"image": {"repository": images.REPOSITORY, "tag": tag}, "tokenSeconds": 600}
    # The node has no registry to ask.
    return {"defaults": defaults, "revision": {"settings": {"digest-resolution": "none"}}, **more}


def run(*command, input=None, cwd=None):
    result = subprocess.run(command, input=input, cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


class Site:
    def __init__(self, directory: Path):
        self.directory, pki = directory, directory / "pki"
        kubeconfig = yaml.safe_load((directory / "kubeconfig").read_text())
        server = kubeconfig["clusters"][0]["cluster"]["server"]
        self.api = Api(server, pki / "ca.crt", static_token(pki, "admin"))
        self.cluster = Cluster(SimpleNamespace(api=self.api, pki=pki), SYSTEM)
        restricted = {"pod-security.kubernetes.io/enforce": "restricted"}
        metadata = {"name": SYSTEM, "labels": restricted}
        self.api.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})

    def releases(self):
        return helm("list", "--short", f"--namespace={SYSTEM}").stdout.split()

    def install(self, release, given):
        verb = "upgrade" if release in self.releases() else "install"
        flags = [f"--namespace={SYSTEM}", "--wait", f"--timeout={PATIENCE}s"]
        helm(verb, *flags, release, values=given)
        eventually(self.reach_webhooks)

    def reach_webhooks(self):
        """The issuer and kube-proxy may need a second or two after Helm has seen a pod Ready."""
        for kind in WEBHOOK_KINDS.values():
            for found in self.api.list(kind):
                assert all(each["clientConfig"].get("caBundle") for each in found["webhooks"])
        for service in self.api.list("Service", SYSTEM):
            if any(port["name"] == "webhook" for port in service["spec"]["ports"]):
                with socket.socket() as probe:
                    probe.settimeout(1)
                    assert probe.connect_ex((service["spec"]["clusterIP"], 443)) == 0

    def uninstall(self, *releases):
        for release in releases:
            helm("uninstall", release, f"--namespace={SYSTEM}", f"--timeout={PATIENCE}s")

    def provide_volume(self):
        """In place of a storage provisioner."""
        path = self.directory / "volume"
        path.mkdir(exist_ok=True)
        anywhere = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "Exists"}]}
        spec = {
            "capacity": {"storage": "10Gi"},
            "accessModes": ["ReadWriteOnce"],
            "local": {"path": str(path)},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [anywhere]}},
        }
        volume = {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "history"}}
        self.api.apply(volume | {"spec": spec})

    def pods(self, component=""):
        selector = f"app.kubernetes.io/component{'=' if component else ''}{component}"
        return self.api.list("Pod", SYSTEM, labels=selector)

    def incarnations(self, *components):
        """Differs after a pod has been replaced, or a container restarted."""
        return {
            pod["metadata"]["uid"]: pod["status"]["containerStatuses"][0]["restartCount"]
            for component in components
            for pod in self.pods(component)
        }

    def pod_of(self, component):
        """The gateway that leads, or any replica of a service."""
        if component != "gateway":
            return self.pods(component)[0]

        def leader():
            holder = self.api.get("Lease", "oarlock-gateway", SYSTEM)["spec"]["holderIdentity"]
            return holder and self.api.get("Pod", holder.partition("_")[0], SYSTEM)

        return eventually(leader)

    def authority(self):
        return self.api.get("ConfigMap", CA_NAME, SYSTEM)["data"]["ca.crt"]

    @contextlib.contextmanager
    def forwarded(self, component):
        """The local address of `kubectl port-forward`."""
        pod = self.pod_of(component)["metadata"]["name"]
        command = ["kubectl", "port-forward", "--address=127.0.0.1", "-n", SYSTEM, pod, ":7400"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as forwarder:
            try:
                yield re.search(r"127\.0\.0\.1:\d+", forwarder.stdout.readline())[0]
            finally:
                forwarder.kill()

    @contextlib.contextmanager
    def channel(self, component):
        trust = grpc.ssl_channel_credentials(self.authority().encode())
        name = [("grpc.ssl_target_name_override", f"oarlock-{component}.{SYSTEM}.svc")]
        with (
            self.forwarded(component) as address,
            grpc.secure_channel(address, trust, name) as made,
        ):
            yield made

    def ask(self, component, method, request, response):
        """With grpcurl, as docs/reference/deploy.md shows it."""
        authority = self.directory / "oarlock-ca.crt"
        authority.write_text(self.authority())
        token = run(
            "kubectl", "create", "token", "oarlock-viewer", "-n", SYSTEM, "--audience=oarlock"
        )
        with self.forwarded(component) as address:
            text = run(
                *(
                    "grpcurl",
                    "-cacert",
                    authority,
                    "-authority",
                    f"oarlock-{component}.{SYSTEM}.svc",
                ),
                *("-H", f"authorization: Bearer {token.strip()}", "-d", json.dumps(request)),
                *(address, f"oarlock.v1.{method}"),
            )
        return json_format.Parse(text, response())
