"""`oarlock resume`."""

from oarlock_cli.options import ClientOptions, PauseTarget, with_client_options

EXAMPLES = ("oarlock resume cpu-boost", "oarlock resume revision/hello -n demo")


@with_client_options
def resume(options: ClientOptions, words: PauseTarget) -> None:
    """End a pause."""
    from oarlock_cli.control import pauses
    from oarlock_cli.runner import run_once

    run_once(options, lambda session: pauses.resume(session, words))
