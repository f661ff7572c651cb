"""`oarlock replay`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from oarlock_cli.options import Format

EXAMPLES = (
    "oarlock replay hello.json",
    "oarlock replay hello.json --controller reloader:Reloader",
    "oarlock replay hello.json --set progress-deadline=1m",
)


def replay(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="From `oarlock reconcile --record`.")
    ],
    controller: Annotated[
        str,
        typer.Option(metavar="MODULE:CLASS", help="The code to run. Unset means the recorded one."),
    ] = "",
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="Change one of its settings."),
    ] = None,
    start: Annotated[
        bool, typer.Option("--start", help="Also run its start(), which may connect to anything.")
    ] = False,
    output: Annotated[
        Format, typer.Option("--output", "-o", metavar="FORMAT", help="text or json.")
    ] = Format.TEXT,
) -> None:
    """Run a recorded reconcile with no cluster, and show how its writes differ.

    It exits with 0 if they are the same, 1 if they differ, and 6 if the recording cannot tell.
    """
    from oarlock_cli.control.replay import run_replay
    from oarlock_cli.runner import print_report

    report, code = run_replay(file, controller, settings or [], start=start, output=output)
    print_report(report, output)
    sys.exit(code)
