"""Each way to install, into a new environment outside the checkout. They need a package index."""

import os
import subprocess
import sys
import venv

import pytest

from tests.support.cli.manual import follow, steps
from tests.support.cli.user import ROOT, user_environment

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]

PIP = (sys.executable, "-m", "pip", "--quiet")


def wheel(directory):
    subprocess.run([*PIP, "wheel", "--no-deps", "--wheel-dir", directory, ROOT], check=True)
    (built,) = directory.glob("oarlock-*.whl")
    return built


def git_url(_):
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_oarlock_brings_a_revision_up(source, tmp_path):
    scripts = tmp_path / "environment/bin"
    venv.create(scripts.parent, symlinks=True)
    subprocess.run([*PIP, "--python", scripts / "python", "install", source(tmp_path)], check=True)
    environment = user_environment(PATH=f"{scripts}{os.pathsep}{os.defpath}")
    where = "from oarlock.sandbox.manifests import EXAMPLES; print(EXAMPLES)"
    examples = subprocess.check_output(["python", "-c", where], env=environment, cwd=tmp_path)
    assert examples.startswith(bytes(scripts.parent))

    _install, *rest = steps(ROOT / "README.md")
    assert "hello condition met" in follow(rest, tmp_path, environment)


def test_the_readme_in_a_fresh_clone(tmp_path):
    subprocess.run(["git", "clone", "--quiet", ROOT, tmp_path], check=True)
    output = follow(steps(tmp_path / "README.md"), tmp_path, user_environment())
    assert "hello condition met" in output
