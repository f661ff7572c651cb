"""Each way to install, into a new environment outside the checkout. They need a package index."""

import os
import subprocess
import sys
import venv

import pytest

from tests.support.cli.manual import follow, steps
from tests.support.cli.user import ROOT, User, user_environment
from tests.support.console.pages import every_page, static_files
from tests.support.console.process import Console

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]

PIP = (sys.executable, "-m", "pip", "--quiet")


def wheel(directory):
    subprocess.run([*PIP, "wheel", "--no-deps", "--wheel-dir", directory, ROOT], check=True)
    (built,) = directory.glob("oarlock-*.whl")
    return built


def git_url(_):
    return f"git+{ROOT.as_uri()}"


def install(directory, *requirements):
    """Returns the new environment's scripts, and the variables of a shell that has only those."""
    scripts = directory / "environment/bin"
    venv.create(scripts.parent, symlinks=True)
    subprocess.run([*PIP, "--python", scripts / "python", "install", *requirements], check=True)
    return scripts, user_environment(PATH=f"{scripts}{os.pathsep}{os.defpath}")


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_oarlock_brings_a_revision_up(source, tmp_path):
    scripts, environment = install(tmp_path, source(tmp_path))
    where = "from oarlock.sandbox.manifests import EXAMPLES; print(EXAMPLES)"
    examples = subprocess.check_output(["python", "-c", where], env=environment, cwd=tmp_path)
    assert examples.startswith(bytes(scripts.parent))

    _install, *rest = steps(ROOT / "README.md")
    assert "hello condition met" in follow(rest, tmp_path, environment)


@pytest.fixture(scope="module")
def examples(module_sandbox_factory):
    return module_sandbox_factory(examples=True)


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_console_serves_every_page_and_file(source, examples, tmp_path):
    scripts, _ = install(tmp_path, source(tmp_path))
    addresses = every_page(examples)
    with Console(User.of(examples), program=scripts / "oarlock", cwd=tmp_path) as console:
        for address in [*addresses.values(), "/actions/pause?controller=revision"]:
            assert "<main" in console.get(address), address
        # Not their content: a git URL gives the last commit, which may differ from the checkout.
        for address in static_files():
            assert console.get(address), address
    (installed,) = scripts.parent.glob("lib/*/site-packages/oarlock_cli/console/templates")
    assert files_in(installed) == files_in(ROOT / "cli/oarlock_cli/console/templates")


def files_in(directory):
    return {file.relative_to(directory) for file in directory.rglob("*.html")}


def test_a_first_controller_from_the_wheel(tmp_path):
    """tests/node does what the page's last step does, on a cluster."""
    pinned = ("--constraint", ROOT / "constraints.txt")
    _, environment = install(tmp_path, wheel(tmp_path), "pytest", "mypy", *pinned)
    *on_this_machine, on_a_cluster = steps(ROOT / "docs/develop/first-controller.md")
    assert "helm upgrade" in on_a_cluster.commands

    output = follow(on_this_machine, tmp_path, environment)

    for words in ("4 passed", "no issues found", "greeting reconciles it", "1 of 1 write differs"):
        assert words in output
    project = tmp_path / "greeting"
    assert len((project / "greeting/controller.py").read_text().splitlines()) < 60
    subprocess.run(["mypy", "--strict", "."], cwd=project, env=environment, check=True)


def test_the_readme_in_a_fresh_clone(tmp_path):
    subprocess.run(["git", "clone", "--quiet", ROOT, tmp_path], check=True)
    output = follow(steps(tmp_path / "README.md"), tmp_path, user_environment())
    assert "hello condition met" in output
