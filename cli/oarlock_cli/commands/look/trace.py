"""`oarlock trace`."""

from pathlib import Path
from typing import Annotated

import typer

from oarlock_cli.options import (
    DEFAULT_SANDBOX_DIR,
    SANDBOX_VARIABLE,
    ClientOptions,
    with_client_options,
)

EXAMPLES = ("oarlock trace 4bf92f3577b34da6a3ce929d0e0e4736",)


@with_client_options
def trace(
    options: ClientOptions,
    trace_id: Annotated[
        str, typer.Argument(metavar="ID", help="As `why` and `reconcile` print it.")
    ],
    directory: Annotated[
        Path, typer.Option("--dir", envvar=SANDBOX_VARIABLE, help="The sandbox's directory.")
    ] = DEFAULT_SANDBOX_DIR,
) -> None:
    """Draw a trace from the sandbox's receiver as a waterfall."""
    from oarlock_cli.explain.trace import report
    from oarlock_cli.runner import run_once

    run_once(options, lambda session: report(session, trace_id, directory))
