"""`oarlock status`."""

from typing import Annotated

import typer

from oarlock_cli.options import ClientOptions, with_client_options

EXAMPLES = ("oarlock status", "oarlock status --watch --context production")


@with_client_options
def status(
    options: ClientOptions,
    watch: Annotated[
        bool, typer.Option("--watch", "-w", help="Keep it up to date until Ctrl-C.")
    ] = False,
) -> None:
    """Show the leader, the controllers, their queues and failing keys, and the watches."""
    from oarlock_cli.explain.status import report
    from oarlock_cli.runner import run_once, run_repeatedly

    if watch:
        run_repeatedly(options, report)
    else:
        run_once(options, report)
