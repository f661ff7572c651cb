"""A real Alertmanager that listens on loopback alone, with no cluster."""

import json
import shutil
import subprocess
from contextlib import ExitStack

import pytest
import urllib3

from oarlock.testing import eventually

PROGRAM = shutil.which("prometheus-alertmanager") or shutil.which("alertmanager")
needs_alertmanager = pytest.mark.skipif(
    not PROGRAM, reason="install Debian's prometheus-alertmanager, or unpack it as .ci/run does"
)


class Alertmanager(ExitStack):
    """It posts its notifications to the webhook `notify`, grouped by `group_by`."""

    def __init__(self, directory, address, notify, group_by):
        super().__init__()
        self.url = f"http://{address}"
        directory.mkdir()
        route = {"receiver": "hook", "group_by": group_by}
        route |= {"group_wait": "100ms", "group_interval": "200ms"}
        receiver = {"name": "hook", "webhook_configs": [{"url": notify}]}
        config = directory / "alertmanager.yml"
        config.write_text(json.dumps({"route": route, "receivers": [receiver]}))
        self._output = directory / "output.log"
        self._command = [
            PROGRAM,
            f"--config.file={config}",
            f"--storage.path={directory}",
            f"--web.listen-address={address}",
            "--cluster.listen-address=",
        ]

    def start(self):
        with self._output.open("ab") as log:
            child = self.enter_context(subprocess.Popen(self._command, stdout=log, stderr=log))
        self.callback(child.kill)

        def ready():
            if child.poll() is not None:
                raise RuntimeError(f"Alertmanager exited: {self._output.read_text()[-3000:]}")
            return self.ask("GET", "status")

        assert eventually(ready)["cluster"]["status"] == "disabled"
        return self

    def ask(self, method, path, body=None):
        url = f"{self.url}/api/v2/{path}"
        try:
            response = urllib3.request(method, url, json=body, retries=False, timeout=90)
        except urllib3.exceptions.HTTPError as error:
            raise AssertionError(f"Alertmanager does not answer: {error}") from None
        assert response.status == 200, response.data
        return response.json()
