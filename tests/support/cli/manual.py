"""Following a page of the manual as a reader would."""

import re
import subprocess
from functools import partial
from typing import NamedTuple

from oarlock.sandbox.directory import Directory
from oarlock.testing import eventually


class Step(NamedTuple):
    commands: str
    shown: str
    """The output that the page gives, in which `...` stands for anything."""


def steps(page):
    pattern = r"```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?"
    return [Step(*found) for found in re.findall(pattern, page.read_text(), re.DOTALL)]


def follow(the_steps, directory, environment):
    """Returns the output. A step whose output is shown is repeated until that is what it gives."""
    sourced, outputs = [], []

    def run(step):
        script = "\n".join([*sourced, step.commands])
        result = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", script],
            cwd=directory,
            env=environment,
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, f"{step.commands}{result.stdout}{result.stderr}"
        pieces = ("".join(piece.split()) for piece in step.shown.split("..."))
        wanted = ".*".join(map(re.escape, pieces))
        assert re.search(wanted, "".join(result.stdout.split())), result.stdout
        outputs.append(result.stdout)

    try:
        for step in the_steps:
            if step.shown:
                eventually(partial(run, step))
            else:
                run(step)
            sourced += re.findall(r"^(?:\.|cd) .*", step.commands, re.MULTILINE)
    finally:
        for sandbox in (directory / ".sandbox", *directory.glob("*/.sandbox")):
            Directory(sandbox).shut_down()
    return "".join(outputs)
