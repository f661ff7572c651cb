"""A real Prometheus on loopback, which scrapes a sandbox."""

import json
import shutil
import subprocess
from contextlib import ExitStack

import pytest
import urllib3

from oarlock.testing import eventually

PROGRAM = shutil.which("prometheus")
needs_prometheus = pytest.mark.skipif(
    not PROGRAM, reason="install Debian's prometheus, or unpack it as .ci/run does"
)


class Prometheus(ExitStack):
    """`jobs` has each component's processes. They get the labels that a ServiceMonitor gives."""

    def __init__(self, sandbox, directory, namespace, jobs):
        super().__init__()
        self._address = sandbox.ports.reserve()
        self._directory = directory

        def target(name):
            address = sandbox.process(name).settings["probe-address"]
            return {"targets": [address], "labels": {"namespace": namespace, "pod": name}}

        scrapes = [
            {"job_name": job, "static_configs": [target(name) for name in names]}
            for job, names in jobs.items()
        ]
        self._config = {"global": {"scrape_interval": "1s"}, "scrape_configs": scrapes}

    def start(self):
        config = self._directory / "prometheus.yml"
        config.write_text(json.dumps(self._config))
        command = [
            PROGRAM,
            f"--config.file={config}",
            f"--storage.tsdb.path={self._directory / 'data'}",
            f"--web.listen-address={self._address}",
        ]
        child = self.enter_context(subprocess.Popen(command))
        self.callback(child.kill)
        eventually(lambda: self.query("up == 1"))
        return self

    def query(self, expression):
        """Each series now, as its labels and its value."""
        url = f"http://{self._address}/api/v1/query"
        try:
            response = urllib3.request("GET", url, fields={"query": expression}, retries=False)
        except urllib3.exceptions.HTTPError as error:
            raise AssertionError(f"Prometheus does not answer: {error}") from None
        assert response.status == 200, response.data
        results = response.json()["data"]["result"]
        return [(each["metric"], float(each["value"][1])) for each in results]
