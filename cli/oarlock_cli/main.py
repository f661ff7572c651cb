"""The entry point, and the list of commands in the order of `oarlock --help`."""

import sys
from collections.abc import Callable, Sequence
from importlib import metadata
from typing import Annotated

import typer

from oarlock.errors import OarlockError, describe
from oarlock_cli.commands.act import approve, pause, reconcile
from oarlock_cli.commands.develop import crd, new, replay, routes
from oarlock_cli.commands.look import (
    boosts,
    doctor,
    events,
    plan,
    plan_drain,
    status,
    timeline,
    trace,
    ui,
    why,
)
from oarlock_cli.commands.run import cleanup, down, serve, up
from oarlock_cli.errors import exit_code


def _epilog(examples: Sequence[str]) -> str:
    return "\n".join(["Examples:", *(f"  {line}" for line in examples)])


app = typer.Typer(
    help="Kubernetes controllers as gRPC services, behind one gateway that owns the watches.",
    epilog=_epilog(["oarlock up --detach", ". .sandbox/env", "oarlock status"]),
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _add(panel: str, command: Callable[..., None], examples: Sequence[str], **parser: bool) -> None:
    app.command(rich_help_panel=panel, epilog=_epilog(examples), context_settings=parser)(command)


_add("Look", status.status, status.EXAMPLES)
_add("Look", ui.ui, ui.EXAMPLES)
_add("Look", why.why, why.EXAMPLES)
_add("Look", timeline.timeline, timeline.EXAMPLES)
_add("Look", events.events, events.EXAMPLES)
_add("Look", status.receivers, status.RECEIVERS_EXAMPLES)
_add("Look", boosts.boosts, boosts.EXAMPLES)
_add("Look", trace.trace, trace.EXAMPLES)
_add("Look", doctor.doctor, doctor.EXAMPLES)
_add("Act", reconcile.reconcile, reconcile.EXAMPLES)
_add("Act", pause.pause, pause.EXAMPLES)
_add("Act", pause.resume, pause.RESUME_EXAMPLES)
_add("Act", approve.approve, approve.EXAMPLES)
_add("Run", up.up, up.EXAMPLES)
_add("Run", down.down, down.EXAMPLES)
# These two pass a service's own flags on to it.
_add("Run", serve.serve, serve.EXAMPLES, allow_interspersed_args=False)
_add("Run", cleanup.cleanup, cleanup.EXAMPLES, ignore_unknown_options=True)
_add("Develop", new.new, new.EXAMPLES)
_add("Develop", crd.crd, crd.EXAMPLES)
_add("Develop", replay.replay, replay.EXAMPLES)

_plan = typer.Typer(cls=plan.PlanGroup, subcommand_metavar="[drain NODE...]")
_plan.callback(invoke_without_command=True)(plan.plan)
_plan.command(epilog=_epilog(plan_drain.EXAMPLES))(plan_drain.drain)
app.add_typer(_plan, name="plan", rich_help_panel="Look", epilog=_epilog(plan.EXAMPLES))

_routes = typer.Typer(help="Check, try out and follow a routes file.", no_args_is_help=True)
_routes.command(epilog=_epilog(routes.CHECK_EXAMPLES))(routes.check)
_routes.command("test", epilog=_epilog(routes.TEST_EXAMPLES))(routes.try_out)
_routes.command(epilog=_epilog(routes.STATUS_EXAMPLES))(routes.status)
app.add_typer(_routes, name="routes", rich_help_panel="Develop", epilog=_epilog(routes.EXAMPLES))


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"oarlock {metadata.version('oarlock')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    pass


def main() -> None:
    """A failure is one line, and an exit code that tells its kind."""
    try:
        app()
    except OarlockError as error:
        print(f"error: {describe(error)}", file=sys.stderr)
        sys.exit(exit_code(error))
