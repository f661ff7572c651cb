"""`oarlock boosts`."""

from typing import Annotated

import typer

from oarlock_cli.options import ClientOptions, with_client_options

EXAMPLES = (
    "oarlock boosts -n demo",
    "oarlock boosts jvm -A",
    "oarlock boosts -A -o json",
)


@with_client_options
def boosts(
    options: ClientOptions,
    name: Annotated[
        str, typer.Argument(metavar="[NAME]", help="Only the boosts of this name, of either kind.")
    ] = "",
    all_namespaces: Annotated[
        bool, typer.Option("--all-namespaces", "-A", help="Cover the whole cluster.")
    ] = False,
) -> None:
    """Show what each CPU boost gains and costs, for each workload."""
    from oarlock_cli.explain.boosts.report import report
    from oarlock_cli.runner import run_once

    run_once(options, lambda session: report(session, name, all_namespaces=all_namespaces))
