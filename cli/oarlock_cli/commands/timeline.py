"""`oarlock timeline`."""

from typing import Annotated

import typer

from oarlock_cli.options import ClientOptions, with_client_options

EXAMPLES = ("oarlock timeline web-1 -n demo",)


@with_client_options
def timeline(
    options: ClientOptions,
    pod: Annotated[str, typer.Argument(metavar="POD", help="Its name, or pod/NAME.")],
    uid: Annotated[
        str, typer.Option("--uid", metavar="UID", help="An earlier pod that had this name.")
    ] = "",
) -> None:
    """Draw a pod's history with its durations, also after its deletion."""
    from oarlock_cli.explain.timeline import report
    from oarlock_cli.runner import run_once

    run_once(options, lambda session: report(session, pod, uid))
