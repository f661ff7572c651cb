"""Programs from conda-forge, installed on first use into a per-user cache.

`python -m oarlock.sandbox.tools NAME ...` prints the path of each.
"""

import fcntl
import functools
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from oarlock.errors import describe
from oarlock.sandbox.errors import SandboxError

KUBERNETES_VERSION = "1.34.3"

PACKAGES = {
    "etcd": "etcd==3.4.16",
    "kube-apiserver": f"kubernetes-server=={KUBERNETES_VERSION}",
    "kube-controller-manager": f"kubernetes-server=={KUBERNETES_VERSION}",
    "kube-scheduler": f"kubernetes-server=={KUBERNETES_VERSION}",
    "kubectl": f"kubernetes-client=={KUBERNETES_VERSION}",
    "grpcurl": "grpcurl==1.9.3",
    "buf": "buf==1.66.0",
    "helm": "kubernetes-helm=4.2",
    "traefik": "traefik==3.7.1",
}
"""The package that holds each program."""


def cache_dir() -> Path:
    return Path(os.getenv("XDG_CACHE_HOME") or Path.home() / ".cache") / "oarlock"


@functools.cache
def ensure(program: str, package: str | None = None) -> Path:
    """The path of a program: from $KUBEBUILDER_ASSETS, else conda-forge, else $PATH.

    `package` is a conda-forge spec such as `crane=0.20`, for a program that has no pin here.
    """
    if (assets := os.getenv("KUBEBUILDER_ASSETS")) and (given := Path(assets, program)).is_file():
        return given.absolute()
    package = package or PACKAGES.get(program, program)
    try:
        path = install(package) / "bin" / program
        if not path.exists():
            raise SandboxError(f"the package {package} has no program {program}")
    except SandboxError as error:
        if on_path := shutil.which(program):
            return Path(on_path).absolute()
        raise SandboxError(
            f"{error}; install {program} yourself (on a Mac: brew install {program}), "
            "and put it on $PATH or in $KUBEBUILDER_ASSETS"
        ) from None
    return path


def install(package: str) -> Path:
    """The prefix that holds a package and its dependencies."""
    root = cache_dir()
    prefix = root / "tools" / re.sub(r"[^\w.]+", "-", package)
    finished = prefix / ".installed"
    if finished.exists():
        return prefix
    try:
        prefix.mkdir(parents=True, exist_ok=True)
        with (root / "install.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not finished.exists():
                _run_installer(package, prefix, root)
                finished.touch()
    except OSError as error:
        raise SandboxError(f"cannot install {package} into {prefix}: {error.strerror}") from None
    return prefix


def _run_installer(package: str, prefix: Path, cache: Path) -> None:
    """In a process of its own, so that its threads and event loop stay out of the caller's."""
    print(f"Installing {package} from conda-forge", file=sys.stderr)
    command = [sys.executable, "-Pm", "oarlock.sandbox.installer", package, str(prefix), str(cache)]
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if result.returncode:
        cause = result.stdout.strip() or f"the installer exited with {result.returncode}"
        raise SandboxError(f"cannot install {package}: {cause}")


if __name__ == "__main__":
    try:
        for name in sys.argv[1:]:
            print(ensure(name))
    except SandboxError as failure:
        sys.exit(f"error: {describe(failure)}")
