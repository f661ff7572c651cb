"""`oarlock pause` and `oarlock resume`."""

from typing import Annotated

import typer

from oarlock_cli.options import ClientOptions, PauseTarget, with_client_options

EXAMPLES = (
    "oarlock pause cpu-boost --reason 'node upgrade'",
    "oarlock pause namespace/demo",
    "oarlock pause ksvc/hello -n demo",
)
RESUME_EXAMPLES = ("oarlock resume cpu-boost", "oarlock resume ksvc/hello -n demo")


@with_client_options
def pause(
    options: ClientOptions,
    words: PauseTarget,
    reason: Annotated[
        str, typer.Option(metavar="TEXT", help="Why, for whoever finds it paused.")
    ] = "",
) -> None:
    """Stop the writes of a controller, or those for a namespace or an object."""
    from oarlock_cli.control import pause_report
    from oarlock_cli.runner import run_once

    run_once(options, lambda session: pause_report.pause(session, words, reason))


@with_client_options
def resume(options: ClientOptions, words: PauseTarget) -> None:
    """End a pause."""
    from oarlock_cli.control import pause_report
    from oarlock_cli.runner import run_once

    run_once(options, lambda session: pause_report.resume(session, words))
