"""`oarlock why`."""

from typing import Annotated

import typer

from oarlock_cli.options import ClientOptions, Utc, with_client_options

EXAMPLES = (
    "oarlock why ksvc/hello -n demo",
    "oarlock why pod web-1",
    "oarlock why node/node-1",
)


@with_client_options
def why(
    options: ClientOptions,
    words: Annotated[
        list[str],
        typer.Argument(metavar="KIND/NAME", help="As kubectl spells it, or a key in full."),
    ],
    utc: Utc = False,
) -> None:
    """Explain an object: who acts on it, what they have written, and what they wait for."""
    from oarlock_cli.explain.why import report
    from oarlock_cli.runner import run_once

    run_once(options, lambda session: report(session, words, utc=utc))
