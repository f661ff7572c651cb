"""The release, as a baseline and as a peer of the checkout's processes."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from oarlock.sandbox.options import GATEWAY, SERVICES
from oarlock.testing.sandbox import Sandbox
from tests.support import release

LOAD_EVERYTHING = """
import sys
from importlib.metadata import entry_points

import oarlock_gateway.settings

for entry in entry_points(group="oarlock.controllers"):
    entry.load()
print(*(module.__file__ for name, module in sys.modules.items() if name.startswith("oarlock")))
"""


def python(code: str, directory: Path) -> subprocess.CompletedProcess[str]:
    command, env = [sys.executable, "-c", code], os.environ | release.environment()
    return subprocess.run(command, env=env, cwd=directory, capture_output=True, text=True)


def test_every_module_is_the_releases_even_beside_the_checkouts():
    result = python(LOAD_EVERYTHING, release.ROOT / "sdk")
    files = [Path(file) for file in result.stdout.split()]
    assert len(files) > 100, result.stderr
    assert [file for file in files if not file.is_relative_to(release.directory())] == []


def test_a_package_that_the_release_lacks_is_not_taken_from_elsewhere(tmp_path):
    (tmp_path / "oarlock_new.py").touch()
    assert "the release has no package oarlock_new" in python("import oarlock_new", tmp_path).stderr


@pytest.mark.slow
def test_each_process_of_a_sandbox_runs_the_release_until_it_is_upgraded(tmp_path):
    def released() -> set[str]:
        return {name for name in (GATEWAY, *SERVICES) if release.is_run_by(sandbox, name)}

    with Sandbox(tmp_path, env={"*": release.environment()}) as sandbox:
        assert released() == {GATEWAY, *SERVICES}
        sandbox.restart(GATEWAY, env=release.checkout_environment())
        assert released() == set(SERVICES)
