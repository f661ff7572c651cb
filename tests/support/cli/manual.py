"""Following a page of the manual as a reader would."""

import os
import re
import shlex
import signal
import subprocess
import urllib.request
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from oarlock.sandbox import tools
from oarlock.sandbox.directory import Directory
from oarlock.testing import eventually
from tests.support.cli.user import OARLOCK, ROOT, user_environment

TASKS = ROOT / "docs/tasks"
_BASH = ("bash", "-eo", "pipefail", "-c")


class Step(NamedTuple):
    commands: str
    shown: str
    """The output that the page gives, in which `...` stands for anything."""


def steps(page):
    pattern = r"```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?"
    return [Step(*found) for found in re.findall(pattern, page.read_text(), re.DOTALL)]


def without_helm(the_steps):
    return [step for step in the_steps if not re.search(r"^helm ", step.commands, re.MULTILINE)]


def helm_values(page, directory):
    """The flags that give values, for each of a page's commands that use the chart.

    The files that they name are written to the directory. The page must show each values file.
    A file for `--set-file` may be the reader's own, and is then left empty.
    """
    text = page.read_text().replace("\\\n", "")
    files = dict(re.findall(r"^cat > (\S+) <<'END'\n(.*?)^END$", text, re.DOTALL | re.MULTILINE))
    files |= dict(re.findall(r"```yaml\n# (\S+\.yaml)\n(.*?)```", text, re.DOTALL))
    commands = []
    for line in re.findall(r"^helm .* deploy/chart .*", text, re.MULTILINE):
        flags = []
        for flag, value in pairwise(shlex.split(line)):
            if flag == "-f" or flag.startswith("--set"):
                flags += [flag, value]
            if flag == "-f":
                (directory / value).write_text(files[value])
            if flag == "--set-file":
                name = value.rpartition("=")[2]
                (directory / name).write_text(files.get(name, ""))
        commands.append(flags)
    return commands


def shell_for(sandbox):
    """The variables of a reader whose cluster is this sandbox."""
    programs = (OARLOCK, tools.ensure("kubectl"), tools.ensure("helm"))
    path = os.pathsep.join([*(str(Path(each).parent) for each in programs), os.environ["PATH"]])
    shell = user_environment(PATH=path, KUBECONFIG=sandbox.kubeconfig)
    if sandbox.options.gateways:
        shell["OARLOCK_GATEWAY"] = sandbox.address("gateway")
    return shell


def follow(the_steps, directory, environment, until=None):
    """Returns the output. A step whose output is shown is repeated until that is what it gives.

    `until` is a check to wait for at the end, while any sandbox that the steps started still runs.
    """
    sourced, outputs = [], []

    def run(step):
        script = "\n".join([*sourced, step.commands])
        if step.commands.endswith("oarlock ui\n"):
            outputs.append(_look_at_the_console(script, directory, environment))
            return
        result = subprocess.run(
            [*_BASH, script],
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
        if until:
            eventually(until)
    finally:
        for sandbox in (directory / ".sandbox", *directory.glob("*/.sandbox")):
            Directory(sandbox).shut_down()
    return "".join(outputs)


def _look_at_the_console(script, directory, environment):
    """`oarlock ui` does not return: load the address that it prints, and then press Ctrl-C.

    Returns the script's output, followed by the page.
    """
    with subprocess.Popen(
        [*_BASH, script.removesuffix("oarlock ui\n") + "exec oarlock ui"],
        cwd=directory,
        env=environment | {"BROWSER": "true"},
        stdout=subprocess.PIPE,
        text=True,
    ) as shell:
        try:
            output = ""
            while not (address := re.search(r"http://127\.0\.0\.1:\d+/\?\S+", output)):
                line = shell.stdout.readline()
                assert line, f"{script}{output}"
                output += line
            browser = urllib.request.build_opener(
                urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
            )
            with browser.open(address[0], timeout=60) as page:
                output += page.read().decode()
        finally:
            shell.send_signal(signal.SIGINT)
        shell.communicate()
    assert shell.returncode == 0, output
    return output
