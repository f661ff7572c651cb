"""A real OpenSearch on loopback, which a test may stop and start."""

import os
import pwd
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
import urllib3

from oarlock.sandbox import tools
from oarlock.sandbox.ports import Ports, port_of
from oarlock.testing import eventually

PACKAGE = "opensearch==3.5.0"

_JAVA_OPTIONS = "-Xms512m -Xmx512m -XX:TieredStopAtLevel=1"


class OpenSearch:
    """It must not run as root, so root runs a copy of it as `nobody`."""

    def __init__(self, directory, ports):
        self._directory = directory
        self._child = None
        self._prefix = shutil.copytree(tools.install(PACKAGE), directory / "prefix", symlinks=True)
        self._home = self._prefix / "libexec" / "opensearch"
        address = ports.reserve()
        self.url = f"http://{address}"
        for name in ("logs", "plugins"):
            (self._home / name).mkdir(exist_ok=True)
        (self._home / "config" / "opensearch.yml").write_text(
            "discovery.type: single-node\nnetwork.host: 127.0.0.1\n"
            f"http.port: {port_of(address)}\ntransport.port: {port_of(ports.reserve())}\n"
            "cluster.routing.allocation.disk.threshold_enabled: false\n"
        )
        self._account = {}
        if os.getuid() == 0:
            nobody = pwd.getpwnam("nobody")
            self._account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (directory, *directory.rglob("*")):
                os.chown(path, nobody.pw_uid, nobody.pw_gid, follow_symlinks=False)

    def start(self):
        env = {
            "PATH": os.defpath,
            "OPENSEARCH_JAVA_HOME": str(self._prefix / "lib" / "jvm"),
            "OPENSEARCH_JAVA_OPTS": _JAVA_OPTIONS,
            "OPENSEARCH_TMPDIR": str(self._directory),
        }
        command, output = [self._home / "bin" / "opensearch"], self._directory / "output.log"
        with output.open("ab") as log:
            self._child = subprocess.Popen(
                command, cwd=self._home, env=env, stdout=log, stderr=log, **self._account
            )

        def healthy():
            if self._child.poll() is not None:
                raise RuntimeError(f"OpenSearch exited: {output.read_text()[-3000:]}")
            return self.ask("GET", "/_cluster/health")["status"] != "red"

        eventually(healthy, 400)

    def kill(self):
        if self._child:
            self._child.kill()
            self._child.wait()

    def ask(self, method, path, body=None):
        try:
            response = urllib3.request(
                method, self.url + path, json=body, retries=False, timeout=90
            )
        except urllib3.exceptions.HTTPError as error:
            raise AssertionError(f"OpenSearch does not answer: {error}") from None
        assert response.status < 300, response.data
        return response.json()

    def documents(self, indices):
        self.ask("POST", f"/{indices}/_refresh")
        return self.ask("POST", f"/{indices}/_search", {"size": 10_000})["hits"]["hits"]


@pytest.fixture(scope="session")
def opensearch():
    ports = Ports()
    # Not under pytest's directory, which only its owner may enter.
    with tempfile.TemporaryDirectory(prefix="oarlock-opensearch-") as directory:
        server = OpenSearch(Path(directory), ports)
        try:
            server.start()
            yield server
        finally:
            server.kill()
            ports.release()


@pytest.fixture(scope="session")
def sandbox_options():
    return {"services": ["observer"], "tracing": False}
