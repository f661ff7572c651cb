"""`oarlock ui`."""

from dataclasses import replace
from typing import Annotated

import typer

from oarlock_cli.options import USUAL_CONSOLE_PORT, ClientOptions, with_client_options

EXAMPLES = ("oarlock ui", "oarlock ui --context production -n shop", "oarlock ui --no-browser")


@with_client_options
def ui(
    options: ClientOptions,
    namespace: Annotated[
        str | None,
        typer.Option("--namespace", "-n", metavar="NAME", help="Unset means all namespaces."),
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(
            "--port",
            metavar="PORT",
            min=0,
            max=65535,
            help=f"On 127.0.0.1. Unset means {USUAL_CONSOLE_PORT} if it is free; 0 means any.",
        ),
    ] = None,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Only print the address.")
    ] = False,
) -> None:
    """Serve the web console on this machine, and open it in the browser."""
    import asyncio

    from oarlock_cli.console.server import serve

    asyncio.run(serve(replace(options, namespace=namespace), port, open_browser=not no_browser))
