"""`oarlock plan -f` and `oarlock plan --all`."""

from typing import Annotated

import typer

from oarlock.errors import InvalidInput
from oarlock_cli.options import ClientOptions, PlanFormat, PlanOutput, with_client_options

EXAMPLES = (
    "oarlock plan -f service.yaml",
    "helm template shop ./chart | oarlock plan -f - -n shop -o markdown",
    "oarlock plan --all -n shop",
)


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
    if everything and (delete or recursive):
        raise InvalidInput("--delete and -R go with -f, not with --all")
    raise NotImplementedError
