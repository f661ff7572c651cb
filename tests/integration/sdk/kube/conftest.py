import base64
import json
import os
import sys

import pytest
import yaml
from kubernetes.aio.config import incluster_config

from tests.integration.sdk.kube.servers import Servers


class Home:
    """A home directory, and a working directory apart from it."""

    def __init__(self, path, servers, monkeypatch):
        self.path, self.servers, self.setenv = path, servers, monkeypatch.setenv
        self._monkeypatch = monkeypatch

    def write(self, name, content):
        path = self.path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def config(self, name="dev", *, cluster=None, user=None, context=None, **top):
        """For the server of this name. A value of None takes a field away."""
        trusted = {
            "server": self.servers.url(name),
            "certificate-authority-data": self.data(self.servers.root.certificate_pem),
        }
        cluster = {k: v for k, v in (trusted | (cluster or {})).items() if v is not None}
        context = {"cluster": name, "user": name} | (context or {})
        return {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": {"token": name} if user is None else user}],
            "contexts": [{"name": name, "context": context}],
            **top,
        }

    def kubeconfig(self, name="dev", *, file=".kube/config", **options):
        return self.write(file, yaml.safe_dump(self.config(name, **options)))

    def use(self, *files):
        self.setenv("KUBECONFIG", os.pathsep.join(map(str, files)))

    def plugin(self, code, **options):
        """A user whose exec plugin runs this code, which sets `status` and may read `info`."""
        script = self.write(
            ".kube/plugin",
            f"#!{sys.executable} -IS\nimport json, os, sys\n"
            "info = json.loads(os.environ['KUBERNETES_EXEC_INFO'])\n"
            f"{code}\n"
            "print(json.dumps({**info, 'status': status}))\n",
        )
        script.chmod(0o755)
        version = "client.authentication.k8s.io/v1"
        plugin = {"apiVersion": version, "command": str(script), "interactiveMode": "IfAvailable"}
        return {"exec": plugin | options}

    def enter_pod(self):
        self.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
        self.setenv("KUBERNETES_SERVICE_PORT", str(self.servers.port("pod")))
        for name, text in (("TOKEN", "pod\n"), ("CERT", self.servers.root.certificate_pem)):
            path = self.write(f"secrets/{name}", text)
            self._monkeypatch.setattr(incluster_config, f"SERVICE_{name}_FILENAME", str(path))

    @staticmethod
    def data(text):
        return base64.b64encode(text.encode()).decode()

    @staticmethod
    def id_token(expires):
        claims = base64.urlsafe_b64encode(json.dumps({"exp": expires}).encode())
        return f"e30.{claims.decode().rstrip('=')}.signature"


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with Servers(tmp_path_factory.mktemp("servers")) as servers:
        yield servers


@pytest.fixture
def home(tmp_path, servers, monkeypatch):
    for name in list(os.environ):
        if name.startswith("KUBE") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("HOME", str(tmp_path))
    servers.proxied.clear()
    servers.busy.clear()
    servers.refused_tokens.clear()
    return Home(tmp_path, servers, monkeypatch)
