"""`oarlock plan -f` and `oarlock plan --all`."""

import shlex
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from oarlock.errors import InvalidInput
from oarlock_cli.options import ClientOptions, PlanFormat, PlanOutput, with_client_options

EXAMPLES = (
    "oarlock plan -f service.yaml",
    "helm template shop ./chart | oarlock plan -f - -n shop -o markdown",
    "oarlock plan --all -n shop",
)


class PlanGroup(TyperGroup):
    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        """People write a manifest's path with no `-f`, which is not a subcommand's name."""
        if args[0] not in self.commands and Path(args[0]).exists():
            raise InvalidInput(f"manifests go after -f: oarlock plan -f {shlex.quote(args[0])}")
        return super().resolve_command(ctx, args)


@with_client_options
def plan(
    options: ClientOptions,
    invocation: typer.Context,
    files: Annotated[
        list[str] | None,
        typer.Option(
            "--filename", "-f", metavar="FILE|DIR|-", help="The manifests. It can be repeated."
        ),
    ] = None,
    recursive: Annotated[
        bool, typer.Option("--recursive", "-R", help="Read directories within directories too.")
    ] = False,
    delete: Annotated[bool, typer.Option("--delete", help="Plan the manifests' deletion.")] = False,
    server_side: Annotated[
        bool, typer.Option("--server-side", help="Plan a server-side apply that forces conflicts.")
    ] = False,
    field_manager: Annotated[
        str, typer.Option(metavar="NAME", help="Who makes that apply. Unset means kubectl.")
    ] = "",
    everything: Annotated[
        bool,
        typer.Option("--all", help="Plan all that Oarlock would change now, everywhere or in -n."),
    ] = False,
    full: Annotated[
        bool, typer.Option("--full", help="Show every step and every field, with nothing folded.")
    ] = False,
    output: PlanOutput = PlanFormat.TEXT,
) -> None:
    """See what every controller would do, before it happens. It changes nothing.

    It exits with 1 if something would be refused, and with 3 if a controller could not be asked.
    """
    if command := invocation.invoked_subcommand:
        sources = map(invocation.get_parameter_source, invocation.params)
        if any(source and source.name == "COMMANDLINE" for source in sources):
            raise InvalidInput(f"write the flags after `{command}`: oarlock plan {command} ...")
        return
    if everything == bool(files):
        raise InvalidInput("say what to plan: either -f FILE, or --all, or drain NODE")
    if everything and (delete or recursive or server_side):
        raise InvalidInput("--delete, -R and --server-side go with -f, not with --all")
    if field_manager and not server_side:
        raise InvalidInput("--field-manager goes with --server-side")

    from oarlock_cli.plan import run
    from oarlock_cli.plan.reading.manifests import read_manifests
    from oarlock_cli.runner import run_once

    if files:
        manifests = read_manifests(files, recursive=recursive)
        manager = (field_manager or "kubectl") if server_side else ""
        work = partial(run.of_manifests, manifests=manifests, delete=delete, manager=manager)
    else:
        work = partial(run.of_everything)
    run_once(options, partial(work, full=full), output)
