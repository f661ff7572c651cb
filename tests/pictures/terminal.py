"""Draws what `why` and `trace` print about the sandbox's example."""

import io
import subprocess

from rich.console import Console
from rich.text import Text

from oarlock.testing import eventually
from tests.support.cli.user import OARLOCK, User

# Rich's own template fetches its font from the web.
TEMPLATE = """\
<svg viewBox="0 0 {width} {height}" width="760" xmlns="http://www.w3.org/2000/svg">
<style>
.{unique_id}-matrix {{ font: {char_height}px Menlo, "DejaVu Sans Mono", Consolas, monospace }}
{styles}
</style>
<defs>{lines}</defs>
{chrome}
<g transform="translate({terminal_x}, {terminal_y})" class="{unique_id}-matrix">{matrix}</g>
</svg>
"""


def draw(sandbox, path):
    def runs():
        return list(sandbox.inspect("revision", "demo/Service.serving.knative.dev/hello").runs)

    eventually(lambda: "is Ready" in runs()[0].result.summary, 300)
    wrote = next(run.result for run in runs() if run.result.changed)
    console = Console(record=True, width=80, file=io.StringIO())
    for command in ("why ksvc/hello -n demo", f"trace {wrote.trace_id}"):
        console.print(Text(f"$ oarlock {command}", "bold cyan"))
        console.print(Text.from_ansi(_output(sandbox, command)))
    path.write_text(console.export_svg(title="", code_format=TEMPLATE, unique_id="t"))
    print(path, flush=True)


def _output(sandbox, command):
    environment = User.of(sandbox).environment | {"FORCE_COLOR": "1", "TERM": "xterm"}
    return subprocess.check_output([OARLOCK, *command.split()], env=environment, text=True)
