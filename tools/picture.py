"""Draw docs/pictures/terminal.svg from what the commands print in a fresh sandbox."""

import io
import subprocess
import sys
import tempfile
from pathlib import Path

from rich.console import Console
from rich.text import Text

from oarlock.sandbox.processes import environment
from oarlock.testing import Sandbox, eventually

PICTURE = Path(__file__).resolve().parent.parent / "docs/pictures/terminal.svg"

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


def show(console: Console, sandbox: Sandbox, command: str) -> None:
    variables = {"KUBECONFIG": str(sandbox.kubeconfig), "OARLOCK_SANDBOX": str(sandbox.dir)}
    variables |= {"OARLOCK_GATEWAY": sandbox.address("gateway"), "COLUMNS": "80"}
    output = subprocess.check_output(
        [Path(sys.executable).with_name("oarlock"), *command.split()],
        env=environment(variables | {"FORCE_COLOR": "1", "TERM": "xterm", "NO_COLOR": None}),
        text=True,
    )
    console.print(Text(f"$ oarlock {command}", "bold cyan"))
    console.print(Text.from_ansi(output))


def main() -> None:
    console = Console(record=True, width=80, file=io.StringIO())
    with tempfile.TemporaryDirectory() as path, Sandbox(Path(path), examples=True) as sandbox:

        def runs() -> list:
            return list(sandbox.inspect("revision", "demo/Service.serving.knative.dev/hello").runs)

        eventually(lambda: "is Ready" in runs()[0].result.summary, 300)
        show(console, sandbox, "why ksvc/hello -n demo")
        wrote = next(run.result for run in runs() if run.result.changed)
        show(console, sandbox, f"trace {wrote.trace_id}")
    PICTURE.write_text(console.export_svg(title="", code_format=TEMPLATE, unique_id="t"))


if __name__ == "__main__":
    main()
