"""Running `oarlock` as a user does."""

import json
import os
import subprocess
import sys
from pathlib import Path

from oarlock.testing import eventually

ROOT = Path(__file__).parents[3]
OARLOCK = str(Path(sys.executable).with_name("oarlock"))


def user_environment(**variables):
    """Free of whatever cluster, terminal or settings the developer's shell has."""
    prefixes = ("OARLOCK_", "KUBERNETES_", "OTEL_", "TTY_", "PYTEST_")
    names = ("FORCE_COLOR", "NO_COLOR", "COLUMNS", "LINES", "PYTHONPATH", "VIRTUAL_ENV")
    kept = {k: v for k, v in os.environ.items() if not (k.startswith(prefixes) or k in names)}
    return kept | {"KUBECONFIG": "/no/such/kubeconfig"} | {k: str(v) for k, v in variables.items()}


class User:
    def __init__(self, **variables):
        self.environment = user_environment(**variables)

    @classmethod
    def of(cls, sandbox):
        """One who has sourced the sandbox's `env`."""
        gateway = sandbox.address("gateway")
        return cls(
            KUBECONFIG=sandbox.kubeconfig, OARLOCK_GATEWAY=gateway, OARLOCK_SANDBOX=sandbox.dir
        )

    def run(self, *arguments):
        command = [OARLOCK, *map(str, arguments)]
        return subprocess.run(
            command, env=self.environment, capture_output=True, text=True, timeout=200
        )

    def sees(self, *arguments, code=0):
        """The output on one line, having checked that it suits a pipe and 80 columns."""
        result = self.run(*arguments)
        assert (result.returncode, result.stderr) == (code, ""), result.stdout
        for line in result.stdout.split("\n"):
            assert line.isprintable(), line
            assert len(line) <= 80 or line.startswith("  oarlock "), line
        return " ".join(result.stdout.split())

    def json(self, *arguments):
        result = self.run(*arguments, "-o", "json")
        assert result.stderr == ""
        return json.loads(result.stdout)

    def plans(self, *arguments):
        """The result of a complete plan. None is complete while a watch is loading."""

        def complete():
            result = self.run("plan", *arguments)
            assert result.returncode in (0, 1), result.stderr
            return result

        return eventually(complete)

    def is_told(self, code, *arguments):
        """The one line of an error."""
        result = self.run(*arguments)
        assert (result.returncode, result.stdout) == (code, ""), result.stderr
        (line,) = result.stderr.splitlines()
        assert line.startswith("error: ")
        return line


def pod(name, labels=None, **on_node):
    annotations = {f"sandbox.oarlock.dev/{k.replace('_', '-')}": v for k, v in on_node.items()}
    resources = {"requests": {"cpu": "100m"}, "limits": {"memory": "64Mi"}}
    container = {"name": "app", "image": "registry.example/app:1", "resources": resources}
    metadata = {"name": name, "labels": labels or {}, "annotations": annotations}
    spec = {"containers": [container]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def wait_for_run(sandbox, controller, key, words):
    """Until the gateway's history of the key ends in a summary with these words."""
    eventually(lambda: words in sandbox.inspect(controller, key).runs[0].result.summary)
