import os
import secrets
import subprocess
from pathlib import Path

import pytest

from tests.node.rig.node import DIRECTORY_VARIABLE
from tests.node.site import Site, values
from tests.support.deploy.chart import SYSTEM


@pytest.fixture(scope="session")
def site():
    if DIRECTORY_VARIABLE not in os.environ:
        pytest.exit("these tests need the real node: run `make test-node` as root", 2)
    return Site(Path(os.environ[DIRECTORY_VARIABLE]))


@pytest.fixture(scope="module")
def suite(site):
    """The node with the whole chart installed. It stays for the next file."""
    if site.releases() != ["oarlock"]:
        site.uninstall(*site.releases())
        site.provide_volume()
        site.install("oarlock", values())
    return site


@pytest.fixture
def namespace(site):
    name = f"test-{secrets.token_hex(3)}"
    site.cluster.create_namespace(name)
    yield name
    site.api.delete("Namespace", name, missing_ok=True)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.failed and DIRECTORY_VARIABLE in os.environ:
        logs = [
            "logs",
            "-n",
            SYSTEM,
            "-l",
            "app.kubernetes.io/name=oarlock",
            "--prefix",
            "--tail=3",
        ]
        for arguments in (["get", "pods", "-A"], logs):
            shown = subprocess.run(["kubectl", *arguments], capture_output=True, text=True)
            report.sections.append((f"kubectl {arguments[0]}", shown.stdout + shown.stderr))
    return report
