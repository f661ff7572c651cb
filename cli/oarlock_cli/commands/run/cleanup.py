"""`oarlock cleanup`."""

import os
from typing import Annotated

import typer

EXAMPLES = (
    "oarlock cleanup cpu-boost --dry-run",
    "oarlock cleanup transition-rule --context production",
)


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
    from oarlock_cli.control.cleanup import clean_up

    controller = find_controller(service)
    loaded = load_settings(controller.settings_type, settings or (), os.environ)
    configure_logs("warning")
    asyncio.run(clean_up(controller, loaded, dry_run=dry_run or loaded.observe_only))
