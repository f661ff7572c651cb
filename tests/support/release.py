"""Making a sandbox's gateway or service run the latest release, which is taken from git.

    Sandbox(directory, env={"gateway": release.environment()})
    sandbox.restart("hpa-marker", env=release.environment())           # roll back
    sandbox.restart("hpa-marker", env=release.checkout_environment())  # upgrade
    assert release.is_run_by(sandbox, "gateway")

The release has the checkout's dependencies, manifests and flags. A controller that is given as
`module:Class` comes from the checkout, and runs on the released SDK.
"""

import compileall
import functools
import hashlib
import io
import os
import re
import subprocess
import tarfile
import tempfile
import tomllib
from pathlib import Path
from typing import Any

from oarlock.sandbox.stack import Stack
from oarlock.sandbox.tools import cache_dir

ROOT = Path(__file__).parents[2]

(COMMIT,) = re.findall(r"^RELEASE := (\S+)$", (ROOT / "Makefile").read_text(), re.MULTILINE)

_ANNOUNCEMENT = f"running the release {COMMIT}"

# The checkout is an editable install, so Python would quietly take from it what the release lacks.
_SITECUSTOMIZE = f"""\
import os
import sys
from importlib.machinery import PathFinder


class OnlyTheRelease:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if path or not name.startswith("oarlock"):
            return None
        spec = PathFinder.find_spec(name, [os.path.dirname(__file__)])
        if not spec:
            raise ModuleNotFoundError(f"the release has no package {{name}}", name=name)
        if name == "oarlock":
            print('{{"msg": "{_ANNOUNCEMENT}"}}', file=sys.stderr, flush=True)
        return spec


sys.meta_path.insert(0, OnlyTheRelease)
"""


def environment() -> dict[str, str]:
    """With these variables, a Python process imports the release and nothing of the checkout's."""
    return {"PYTHONPATH": os.pathsep.join([str(directory()), str(ROOT)])}


def checkout_environment() -> dict[str, str]:
    """Undoes `environment`."""
    return {"PYTHONPATH": str(ROOT)}


def is_run_by(sandbox: Stack, name: str) -> bool:
    """Whether the process, since it last started, has said that it imported the release."""
    with sandbox.log_path(name).open("rb") as log:
        log.seek(sandbox.process(name).log_start)
        return _ANNOUNCEMENT.encode() in log.read()


@functools.cache
def directory() -> Path:
    """The release's packages, laid out as pip would install them."""
    recipe = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:8]
    target = cache_dir() / "releases" / f"{COMMIT}-{recipe}"
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            partial = Path(scratch, "packages")
            _install(partial)
            try:
                partial.rename(target)
            except OSError:
                if not target.exists():  # or else another test was quicker
                    raise
    return target


def _install(target: Path) -> None:
    config = tomllib.loads(_git("show", f"{COMMIT}:pyproject.toml").decode())
    for package in config["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]:
        archive = _git("archive", f"{COMMIT}:{package}")
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(target / Path(package).name, filter="data")
    _write_metadata(target, config["project"])
    (target / "sitecustomize.py").write_text(_SITECUSTOMIZE)
    compileall.compile_dir(target, quiet=1)


def _write_metadata(target: Path, project: dict[str, Any]) -> None:
    """Hides the checkout's, whose entry points may name modules that the release lacks."""
    name, version = project["name"], project["version"]
    metadata = target / f"{name}-{version}.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
    lines = []
    for group, entries in project["entry-points"].items():
        lines += [f"[{group}]", *(f"{entry} = {value}" for entry, value in entries.items())]
    (metadata / "entry_points.txt").write_text("\n".join(lines))


def _git(*arguments: str) -> bytes:
    result = subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True)
    if result.returncode:
        cause = result.stderr.decode().strip()
        raise RuntimeError(f"cannot take the release {COMMIT} from git's history: {cause}")
    return result.stdout
