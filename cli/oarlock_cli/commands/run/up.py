"""`oarlock up`."""

import asyncio
from pathlib import Path
from typing import Annotated

import typer

from oarlock.errors import InvalidInput
from oarlock.sandbox.options import SERVICES, Options
from oarlock_cli.options import DEFAULT_SANDBOX_DIR, SandboxDir

EXAMPLES = (
    "oarlock up --detach",
    "oarlock up --set cpu-boost.remove-limits=true",
    "oarlock up --controller shop=shop.controller:ShopController --reload",
    "oarlock up --kubeconfig ~/.kube/config",
)


def up(
    directory: SandboxDir = DEFAULT_SANDBOX_DIR,
    detach: Annotated[
        bool, typer.Option("--detach", "-d", help="Return once everything is ready.")
    ] = False,
    no_examples: Annotated[
        bool, typer.Option("--no-examples", help="Leave the namespace demo out.")
    ] = False,
    services: Annotated[
        str,
        typer.Option(
            metavar="A,B", help="The controllers to run, or none.", show_default="all five"
        ),
    ] = ",".join(SERVICES),
    controllers: Annotated[
        list[str] | None,
        typer.Option(
            "--controller",
            metavar="NAME=MODULE:CLASS",
            help="Run one of your own too, and install its CRDs.",
        ),
    ] = None,
    reload: Annotated[
        bool, typer.Option("--reload", help="With --controller: restart it when you save its code.")
    ] = False,
    assignments: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="NAME.SETTING=VALUE",
            help="Such as cpu-boost.remove-limits=true. NAME may be services, or left out.",
        ),
    ] = None,
    crds: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Install the CRDs under it in place of Oarlock's."),
    ] = None,
    kubeconfig: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Observe this cluster, and install nothing in it."),
    ] = None,
    context: Annotated[
        str | None, typer.Option(metavar="NAME", help="With --kubeconfig: the context to use.")
    ] = None,
    write: Annotated[
        bool, typer.Option("--write", help="With --kubeconfig: let the controllers write.")
    ] = False,
) -> None:
    """Start a real control plane with simulated nodes, the gateway and the controllers."""
    if not kubeconfig and (write or context):
        raise InvalidInput(f"{'--write' if write else '--context'} needs --kubeconfig")
    if reload and not controllers:
        raise InvalidInput("--reload needs --controller")
    if kubeconfig and crds:
        raise InvalidInput("--crds cannot go with --kubeconfig, which installs nothing")
    if kubeconfig and not kubeconfig.is_file():
        raise InvalidInput(f"there is no kubeconfig at {kubeconfig}")
    settings = parse_assignments(assignments or [])
    if kubeconfig and not write and any("observe-only" in given for given in settings.values()):
        raise InvalidInput("with --kubeconfig, observe-only stays on unless you give --write")
    if kubeconfig:
        context = _log_in(kubeconfig, context)
    options = Options(
        services=[] if services == "none" else services.replace(",", " ").split(),
        controllers=dict(map(_parse_controller, controllers or ())),
        settings=settings,
        crds=crds,
        examples=not (no_examples or kubeconfig),
        usual_ports=True,
        kubeconfig=kubeconfig,
        context=context,
        write=write,
    )
    from oarlock_cli.sandbox import daemon

    daemon.run(directory, options, detach=detach, reload=reload)


def parse_assignments(assignments: list[str]) -> dict[str, dict[str, str]]:
    """By process, then by setting."""
    settings: dict[str, dict[str, str]] = {}
    for assignment in assignments:
        target, equals, value = assignment.partition("=")
        process, _, setting = target.strip().rpartition(".")
        if not (equals and setting):
            raise InvalidInput(
                f"malformed --set {assignment!r}: expected NAME.SETTING=VALUE, "
                "such as cpu-boost.remove-limits=true"
            )
        settings.setdefault(process or "*", {})[setting.replace("_", "-")] = value
    return settings


def _log_in(kubeconfig: Path, context: str | None) -> str | None:
    """Run any exec plugin while its prompt can be seen. Returns the context that was used."""
    from oarlock.kube.credentials import load_credentials

    return asyncio.run(load_credentials(kubeconfig, context)).context


def _parse_controller(text: str) -> tuple[str, str]:
    name, _, target = text.partition("=")
    if not name or ":" not in target:
        raise InvalidInput(f"malformed --controller {text!r}: expected NAME=MODULE:CLASS")
    return name, target
