"""The commands in the pods of the first release's chart."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

PROBES = "--probe-address=[::]:8080"
RPC = "--address=[::]:7400 --tls-dir=/etc/oarlock/tls --token-file=/var/run/oarlock/token"
SERVICE = f"{PROBES} {RPC} --gateway=oarlock-gateway.oarlock-system.svc:7400"
WEBHOOKS = "--admission-address=[::]:9443"
COMMANDS = {
    "serve issuer": PROBES,
    "serve gateway": f"{PROBES} {RPC} --advertise-address=127.0.0.1:7400",
    "serve revision": SERVICE,
    "serve cpu-boost": f"{SERVICE} {WEBHOOKS}",
    "serve hpa-marker": f"{SERVICE} {WEBHOOKS}",
    "serve transition-rule": f"{SERVICE} {WEBHOOKS}",
    "serve observer": f"{SERVICE} --database=/var/lib/oarlock/history.db",
    "cleanup cpu-boost": "",
    "cleanup hpa-marker": "",
    "cleanup transition-rule": "",
}


@pytest.mark.parametrize("command", COMMANDS)
def test_it_finds_its_code_and_takes_its_flags(command, tmp_path):
    """Looking for the cluster is the step after those, and comes before any port is opened."""
    arguments = f"{command} {COMMANDS[command]} --system-namespace=oarlock-system".split()
    result = subprocess.run(
        [Path(sys.executable).with_name("oarlock"), *arguments],
        env={**os.environ, "KUBECONFIG": str(tmp_path / "none")},
        capture_output=True,
        text=True,
    )
    assert result.stderr.startswith(f"error: there is no kubeconfig at {tmp_path}/none")
