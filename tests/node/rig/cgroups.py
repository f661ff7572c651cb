"""Giving the node cgroups of its own, and taking them away again."""

import contextlib
import subprocess
from collections.abc import Iterator
from pathlib import Path

from oarlock.sandbox.waiting import wait_until_clear

ROOT = Path("/sys/fs/cgroup")
IS_V1 = (ROOT / "cpuset").is_dir()


@contextlib.contextmanager
def entered(name: str) -> Iterator[None]:
    """Move this process into a new cgroup of each hierarchy, for the length of the block."""
    with contextlib.ExitStack() as undo:
        for controllers, current in _hierarchies():
            child = current / name
            child.mkdir()
            undo.callback(wait_until_clear, lambda child=child: _remove(child))
            if "cpuset" in controllers.split(","):
                for setting in ("cpuset.cpus", "cpuset.mems"):
                    (child / setting).write_text((current / setting).read_text())
            if "cpu" in controllers.split(","):
                # At the default, the whole node would weigh as much as one process on the host.
                (child / "cpu.shares").write_text("4096")
            _join(child)
            undo.callback(_join, current)
        yield


def remount() -> None:
    """Inside the cgroup namespace: make the node's cgroups the roots that the kubelet sees."""
    hierarchies = [controllers for controllers, _ in _hierarchies()]
    subprocess.run(["umount", "--recursive", ROOT], check=True)
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", ROOT], check=True)
    for controllers in hierarchies:
        point = _mount_point(controllers)
        point.mkdir()
        kind = ["cgroup", "-o", controllers] if controllers else ["cgroup2"]
        subprocess.run(["mount", "-t", *kind, "cgroup", point], check=True)


def _hierarchies() -> list[tuple[str, Path]]:
    """Each mounted hierarchy's controllers, and this process's cgroup in it."""
    lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    found = [(names, _mount_point(names) / path.lstrip("/")) for _, names, path in lines]
    return [(names, path) for names, path in found if path.is_dir()]


def _mount_point(controllers: str) -> Path:
    return ROOT / (controllers.removeprefix("name=") or "unified")


def _join(cgroup: Path) -> None:
    (cgroup / "cgroup.procs").write_text("0")


def _remove(cgroup: Path) -> str:
    try:
        for path in sorted(cgroup.glob("**/"), reverse=True):
            path.rmdir()
    except OSError as error:  # its processes are still dying
        return f"cannot remove {error.filename}: {error.strerror}"
    return ""
