"""`python -m tests.node COMMAND ...` runs a command beside a real Kubernetes node.

The node, its control plane and the command share private namespaces, which end with the command.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from oarlock.sandbox import tools
from tests.node.rig import cgroups
from tests.node.rig.node import CNI_PLUGINS, PROGRAMS

_DEBIAN = {
    "buildah": "buildah",
    "/bin/busybox": "busybox-static",
    "containerd": "containerd",
    f"{CNI_PLUGINS}/bridge": "containernetworking-plugins",
    "debootstrap": "debootstrap",
    "ip": "iproute2",
    "nft": "nftables",
    "runc": "runc",
}
_PRIVATE = ["--net", "--mount", "--pid", "--cgroup", "--uts", "--ipc"]
# A shell is process 1, since it reaps the orphans that containerd's shims leave.
_INIT = ["sh", "-c", '"$@"; exit $?', "init"]


def main(command: list[str]) -> int | str:
    if not command:
        return __doc__
    if sys.platform != "linux" or os.geteuid():
        return "error: the node tests need root on Linux, to run a kubelet: sudo make test-node"
    if not cgroups.IS_V1:
        return "error: the node tests need cgroup v1: boot with systemd.unified_cgroup_hierarchy=0"
    if missing := [package for program, package in _DEBIAN.items() if not shutil.which(program)]:
        return f"error: programs are missing: apt-get install {' '.join(missing)}"
    for program, package in PROGRAMS.items():
        tools.ensure(program, package)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if _unshared(["--mount", "--pid"], [sys.executable, "-m", "tests.node.rig.images"]):
        return "error: the images could not be built"
    directory = Path(tempfile.mkdtemp(prefix="oarlock-node-"))
    print(f"Starting the node. Its logs stay in {directory / 'logs'}", file=sys.stderr)
    try:
        with cgroups.entered(directory.name):
            node = [sys.executable, "-m", "tests.node.rig.node", str(directory), *command]
            return _unshared(_PRIVATE, [*_INIT, *node])
    finally:
        for child in directory.iterdir():
            if child.is_dir() and child.name != "logs":
                shutil.rmtree(child)


def _unshared(namespaces: list[str], command: list[str]) -> int:
    """Whatever the command starts dies with it, and with `unshare`."""
    unshare = ["unshare", *namespaces, "--mount-proc", "--kill-child"]
    return subprocess.run([*unshare, *command]).returncode


try:
    sys.exit(main(sys.argv[1:]))
except KeyboardInterrupt:
    sys.exit(130)
