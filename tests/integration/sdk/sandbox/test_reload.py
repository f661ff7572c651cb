"""`oarlock up --controller --reload`, in a new project that is not installed."""

import subprocess

import pytest

from oarlock.sandbox.directory import Directory
from oarlock.testing import Sandbox, eventually
from oarlock_cli.commands.develop.new import new
from tests.integration.sdk.sandbox.helpers import state
from tests.support.cli.user import OARLOCK, user_environment

pytestmark = pytest.mark.slow

TARGET = "door_sign.controller:DoorSignController"
UP = ("up", "--detach", "--services=none", "--no-examples", f"--controller=door-sign={TARGET}")
MESSAGE = "owner.spec.message}"


class Project:
    def __init__(self, directory):
        new("door-sign", directory)
        self.dir = directory
        self.source = directory / "door_sign/controller.py"
        self.original = self.source.read_text()

    def run(self, *command):
        return subprocess.run(
            command, cwd=self.dir, env=user_environment(), capture_output=True, text=True
        )

    def kubectl(self, *arguments):
        result = self.run(".sandbox/bin/kubectl", "--kubeconfig=.sandbox/kubeconfig", *arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def save(self, old="", new="", *, expect="Reloaded door-sign."):
        """The original with one change. Returns what the sandbox says of it."""
        assert old in self.original
        log = self.dir / ".sandbox/logs/sandbox.log"
        start = len(log.read_text())
        draft = self.dir / "draft"
        draft.write_text(self.original.replace(old, new))
        draft.replace(self.source)
        eventually(lambda: expect in log.read_text()[start:])
        return log.read_text()[start:]

    def publishes(self, message):
        read = ("get", "configmap/hello", "-o=jsonpath={.data.message}")
        eventually(lambda: self.kubectl(*read) == message)

    @property
    def pid(self):
        return state(self.dir / ".sandbox")["processes"]["door-sign"]["pid"]


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("door-sign"))
    try:
        up = project.run(OARLOCK, *UP, "--reload")
        assert up.returncode == 0, up.stderr
        project.kubectl("apply", "-f", "example.yaml")
        yield project
    finally:
        Directory(project.dir / ".sandbox").shut_down()


def test_new_code_runs_on_objects_that_have_not_changed(running):
    running.save(MESSAGE, "owner.spec.message.upper()}")
    running.publishes("HELLO, WORLD")
    running.save(MESSAGE, "owner.spec.message.lower()}")
    running.publishes("hello, world")


def test_a_new_field_reaches_the_crd(running):
    running.save("    message: str", "    floor: int = 7\n    message: str")
    assert running.kubectl("get", "doorsign/hello", "-o=jsonpath={.spec.floor}") == "7"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("(Model):", "(Model)", "SyntaxError: expected ':' (door_sign/controller.py, line "),
        ("    COLUMNS", "    NAMESPACED = False\n    COLUMNS", "spec.scope: Invalid value"),
        (
            "    COLUMNS",
            "    PLURAL = 'signs'\n    COLUMNS",
            "the names of the CRD signs.example.com are refused",
        ),
    ],
    ids=["a syntax error", "a change that the CRD cannot take", "a second CRD for the kind"],
)
def test_a_bad_save_is_shown_the_old_code_runs_on_and_the_next_recovers(running, old, new, cause):
    before = running.pid
    assert cause in running.save(old, new, expect="door-sign keeps running until the next save.")
    assert running.pid == before
    running.save(MESSAGE, f"{cause!r}}}")
    running.publishes(cause)


@pytest.mark.parametrize(
    ("hook", "expect", "ran"),
    [
        ("async def start(self): raise ValueError('no paint')", "ValueError: no paint", "no paint"),
        (
            "def not_ready(self): return print('asked', flush=True) or 'wet paint'",
            "controller.py changed.",
            "asked",
        ),
    ],
    ids=["it fails to start", "it never turns ready"],
)
def test_the_next_save_recovers_from_code_that_loads_but_does_not_serve(running, hook, expect, ran):
    running.save("    async def reconcile", f"    {hook}\n    async def reconcile", expect=expect)
    eventually(lambda: ran in (running.dir / ".sandbox/logs/door-sign.log").read_text())
    running.save(MESSAGE, f"{hook!r}}}")
    running.publishes(hook)


def test_code_that_is_broken_from_the_start_is_one_line(tmp_path):
    project = Project(tmp_path)
    project.source.write_text("\nclass\n")
    up = project.run(OARLOCK, *UP)
    assert (up.returncode, up.stderr.count("\n")) == (2, 1)
    assert up.stderr.endswith("SyntaxError: invalid syntax (door_sign/controller.py, line 2)\n")


def test_a_sandbox_in_a_test_installs_the_crds_too(tmp_path, monkeypatch):
    monkeypatch.chdir(Project(tmp_path).dir)
    with Sandbox(tmp_path / "sandbox", services=[], controllers={"door-sign": TARGET}) as sandbox:
        sandbox.kubectl("apply", "-f", "example.yaml")
        child = eventually(lambda: sandbox.api.get("ConfigMap", "hello", "default"))
    assert child["data"] == {"message": "Hello, world"}
