import re
import subprocess
import sys

import pytest
import typer
from typer.testing import CliRunner

from oarlock_cli.main import app
from tests.support.cli.user import ROOT, User

COMMANDS = sorted(typer.main.get_command(app).commands)


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_an_example_and_the_manual_has_the_command(name):
    result = CliRunner().invoke(app, [name, "--help"])
    text = re.sub(r"\x1b\[[0-9;]*m", "", result.output)
    assert result.exit_code == 0
    assert f"oarlock {name}" in text.partition("Examples:")[2]
    assert f"`oarlock {name}" in (ROOT / "docs/reference/cli.md").read_text()


def test_no_help_loads_grpc_or_kubernetes():
    script = f"""
import sys
from oarlock_cli.main import app
for words in [[], *([name] for name in {COMMANDS})]:
    app([*words, "--help"], standalone_mode=False)
sys.exit(", ".join({{"grpc", "kubernetes"}} & sys.modules.keys()) or 0)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.count("Examples:") == len(COMMANDS) + 1


def test_the_commands_that_look_load_no_slow_library_that_they_do_not_need():
    script = """
import sys
from oarlock_cli import main, runner
from oarlock_cli.events import run
from oarlock_cli.explain import status, timeline, why
sys.exit(", ".join({"kubernetes", "pydantic"} & sys.modules.keys()) or 0)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    ("typed", "offered"), [("oarlock ti", "timeline"), ("oarlock reconcile cp", "cpu-boost")]
)
def test_the_shell_completes(typed, offered):
    user = User(_OARLOCK_COMPLETE="complete_bash", COMP_WORDS=typed, COMP_CWORD=typed.count(" "))
    assert user.run().stdout.split() == [offered]
