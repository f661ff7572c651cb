"""`oarlock cleanup`."""

import os
from typing import Annotated

import typer


def cleanup(
    service: Annotated[str, typer.Argument(help="A controller's name, or module:Class.")],
    settings: Annotated[
        list[str] | None,
        typer.Argument(
            help="--SETTING=VALUE ... as the service had them: --kubeconfig, --context, "
            "--system-namespace, --namespaces and its own."
        ),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list the changes.")] = False,
) -> None:
    """Undo what a removed service left behind: webhooks, finalizers, boosts and labels."""
    import asyncio

    from oarlock.host.logs import configure_logs
    from oarlock.host.settings_loader import load_settings
    from oarlock.runtime.serving import find_controller
    from oarlock_cli.control.cleanup import undo

    controller = find_controller(service)
    given = load_settings(controller.settings_type, settings or (), os.environ)
    configure_logs("warning")
    asyncio.run(undo(controller, given, dry_run=dry_run or given.observe_only))
