"""`oarlock reconcile`."""

from pathlib import Path
from typing import Annotated

import typer

from oarlock_cli.options import ClientOptions, installed_controllers, with_client_options

EXAMPLES = (
    "oarlock reconcile revision ksvc/hello -n demo --dry-run",
    "oarlock reconcile hpa-marker deploy/web -n demo",
    "oarlock reconcile revision demo/hello-00001 --record hello.json",
)


@with_client_options
def reconcile(
    options: ClientOptions,
    controller: Annotated[
        str,
        typer.Argument(
            metavar="CONTROLLER", help="Such as revision.", autocompletion=installed_controllers
        ),
    ],
    key: Annotated[
        str,
        typer.Argument(
            metavar="KEY", help="NAME, NAMESPACE/NAME, a key in full or, with -n, KIND/NAME."
        ),
    ],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the actions without taking them.")
    ] = False,
    record: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Make it a dry run, and save it for `oarlock replay`."),
    ] = None,
) -> None:
    """Reconcile one key now, and show its actions as a diff."""
    from oarlock_cli.control.reconcile_report import record_to, report
    from oarlock_cli.runner import run_once

    if record:
        run_once(options, lambda session: record_to(record, session, controller, key))
    else:
        run_once(options, lambda session: report(session, controller, key, dry_run=dry_run))
