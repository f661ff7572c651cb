"""A process that cannot start says why in one line."""

import socket
import subprocess
import sys

import pytest

PROCESSES = {"gateway": ["oarlock_gateway"], "service": ["oarlock", "hpa-marker"]}

pytestmark = pytest.mark.parametrize("module", PROCESSES.values(), ids=PROCESSES)


@pytest.fixture
def held():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held


def address(held):
    return f"127.0.0.1:{held.getsockname()[1]}"


def failure(module, **settings):
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    result = subprocess.run(
        [sys.executable, "-m", *module, *flags], capture_output=True, text=True, timeout=120
    )
    assert "Traceback" not in result.stdout + result.stderr
    [line] = [line for line in result.stderr.splitlines() if not line.startswith("{")]
    return result.returncode, line


def test_a_bad_setting(module):
    code, line = failure(module, log_level="loud")
    assert code == 2
    assert line.startswith("error: bad setting log-level")


@pytest.mark.parametrize("setting", ["address", "probe_address"])
def test_a_taken_port(sandbox, module, held, setting):
    held.listen()
    free = {"address": sandbox.ports.reserve(), "probe_address": sandbox.ports.reserve()}
    code, line = failure(module, kubeconfig=sandbox.kubeconfig, **free | {setting: address(held)})
    assert code == 2
    assert address(held) in line
    assert "in use" in line


def test_an_unreachable_api_server(sandbox, module, held):
    code, line = failure(module, kubeconfig=sandbox.kubeconfig_for("token", address(held)))
    assert code == 1
    assert line.startswith("error: cannot reach the API server")
    assert address(held) in line
