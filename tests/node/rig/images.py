"""Building deploy/Dockerfile, and the images that the tests derive from it, with buildah.

No image is pulled: the base is bootstrapped from Debian's packages, once.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

from oarlock.sandbox.tools import cache_dir

ROOT = Path(__file__).resolve().parents[3]
CACHE = cache_dir() / "node"
LAYOUT = CACHE / "images"
"""An OCI layout with every image."""
PROJECT = CACHE / "greeting"
"""What `oarlock new greeting` wrote. Its image has the name that its chart values give."""

REPOSITORY = "localhost/oarlock"
CURRENT, NEXT, INCOMPATIBLE = "current", "next", "incompatible"
NEXT_VERSION = "99.0.0"
BUSYBOX = "localhost/busybox:test"
WEB = "localhost/web:test"
"""Runs web.sh."""
_BASE = "localhost/base:test"

_PACKAGES = "/opt/oarlock/lib/python3*/site-packages"
_EDITS = {
    NEXT: f"'s/^Version: .*/Version: {NEXT_VERSION}/' {_PACKAGES}/oarlock-*.dist-info/METADATA",
    INCOMPATIBLE: f"'s/^PROTOCOL_VERSION = .*/PROTOCOL_VERSION = 99/' {_PACKAGES}/oarlock/roots.py",
}
_BUSYBOX_FILE = """
FROM scratch
COPY busybox /bin/busybox
RUN ["/bin/busybox", "--install", "-s", "/bin"]
USER 65532:65532
ENTRYPOINT ["sleep", "2147483647"]
"""


def build() -> None:
    """Needs a mount namespace of its own, to hide what buildah leaves outside its store."""
    CACHE.mkdir(parents=True, exist_ok=True)
    for directory in ("/var/lib", "/var/cache"):
        subprocess.run(["mount", "-t", "tmpfs", "tmpfs", directory], check=True)
    config = Path("/var/lib/containers.conf")
    config.write_text('[network]\nnetwork_config_dir = "/var/lib/networks"\n')
    os.environ["CONTAINERS_CONF"] = str(config)
    if not _buildah("images", "--quiet", "--filter", f"reference={_BASE}"):
        _bootstrap()
    current = f"{REPOSITORY}:{CURRENT}"
    _build(current, ROOT, ROOT / "deploy" / "Dockerfile", f"--build-arg=BASE={_BASE}", *_pip())
    for tag, edit in _EDITS.items():
        _derive(f"{REPOSITORY}:{tag}", f"FROM {current}\nUSER 0\nRUN sed -i {edit}\nUSER 65532")
    _derive(BUSYBOX, _BUSYBOX_FILE)
    _derive(WEB, f'FROM {BUSYBOX}\nCOPY web.sh /\nENTRYPOINT ["sh", "/web.sh"]')
    project = _build_project(current)
    _buildah("rmi", "--prune")
    shutil.rmtree(LAYOUT, ignore_errors=True)
    for image in (BUSYBOX, WEB, current, project, *(f"{REPOSITORY}:{tag}" for tag in _EDITS)):
        _buildah("push", "--quiet", "--disable-compression", image, f"oci:{LAYOUT}:{image}")


def load() -> None:
    """Into the node's containerd."""
    with subprocess.Popen(["tar", "-C", LAYOUT, "-c", "."], stdout=subprocess.PIPE) as archive:
        command = ["ctr", "--namespace=k8s.io", "images", "import", "-"]
        subprocess.run(command, stdin=archive.stdout, stdout=subprocess.DEVNULL, check=True)


def _build_project(base: str) -> str:
    """Returns the image's name."""
    shutil.rmtree(PROJECT, ignore_errors=True)
    new = [Path(sys.executable).with_name("oarlock"), "new", PROJECT.name, f"--dir={PROJECT}"]
    subprocess.run(new, stdout=subprocess.DEVNULL, check=True)
    values = yaml.safe_load((PROJECT / "values.yaml").read_text())
    image = "{repository}:{tag}".format(**values["extraControllers"][PROJECT.name]["image"])
    _build(image, PROJECT, PROJECT / "Dockerfile", f"--build-arg=BASE={base}", *_pip())
    return image


def _bootstrap() -> None:
    print("Bootstrapping the base image", file=sys.stderr)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        root = Path(scratch, "root")
        include = "--include=python3,python3-venv,ca-certificates"
        command = ["debootstrap", "--variant=minbase", include, "bookworm", root]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        for downloads in ("var/cache/apt", "var/lib/apt/lists"):
            shutil.rmtree(root / downloads)
        Path(scratch, "Dockerfile").write_text("FROM scratch\nCOPY root /\nENV PATH=/usr/bin")
        _build(_BASE, Path(scratch), Path(scratch, "Dockerfile"))


def _pip() -> list[str]:
    """Flags by which pip in the build trusts what the host does."""
    certificates = Path(os.getenv("PIP_CERT") or "/etc/ssl/certs/ca-certificates.crt")
    config = CACHE / "pip.conf"
    index = f"index-url = {url}\n" if (url := os.getenv("PIP_INDEX_URL")) else ""
    config.write_text(f"[global]\ncert = /etc/pip.crt\n{index}")
    return [f"--volume={certificates}:/etc/pip.crt:ro", f"--volume={config}:/etc/pip.conf:ro"]


def _derive(image: str, dockerfile: str) -> None:
    with tempfile.TemporaryDirectory() as context:
        for file in ("/bin/busybox", Path(__file__).with_name("web.sh")):
            shutil.copy(file, context)
        Path(context, "Dockerfile").write_text(dockerfile)
        _build(image, Path(context), Path(context, "Dockerfile"))


def _build(image: str, context: Path, dockerfile: Path, *flags: str) -> None:
    print(f"Building {image}", file=sys.stderr)
    fixed = ["--isolation=chroot", "--layers", "--pull=false", "--quiet"]
    _buildah("build", *fixed, f"--tag={image}", f"--file={dockerfile}", *flags, str(context))


def _buildah(*arguments: str) -> str:
    store = [f"--root={CACHE / 'store'}", "--runroot=/var/lib/run", "--storage-driver=overlay"]
    command = ["buildah", *store, *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


if __name__ == "__main__":
    build()
