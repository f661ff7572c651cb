"""The `oarlock` command. Each command imports what it needs when it runs, so help is instant."""

import sys
from collections.abc import Callable
from importlib import metadata
from typing import Annotated, Any

import typer

from oarlock.errors import OarlockError, describe
from oarlock_cli.commands import cleanup, queries, serve, up
from oarlock_cli.errors import exit_code
from oarlock_cli.options import examples

app = typer.Typer(
    help="Kubernetes controllers as gRPC services, behind one gateway that owns the watches.",
    epilog=examples("oarlock up --detach", ". .sandbox/env", "oarlock status"),
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _add(panel: str, command: Callable[..., None], *lines: str, **more: Any) -> None:
    app.command(rich_help_panel=panel, epilog=examples(*lines), **more)(command)


_add("Look", queries.status, "oarlock status", "oarlock status --watch --context production")
_add(
    "Look",
    queries.why,
    "oarlock why revision/hello -n demo",
    "oarlock why pod web-1",
    "oarlock why node/node-1",
)
_add("Look", queries.timeline, "oarlock timeline web-1 -n demo")
_add("Look", queries.trace, "oarlock trace 4bf92f3577b34da6a3ce929d0e0e4736")
_add("Look", queries.doctor, "oarlock doctor --context production")
_add(
    "Act",
    queries.reconcile,
    "oarlock reconcile revision demo/hello --dry-run",
    "oarlock reconcile hpa-marker deploy/web -n demo",
)
_add(
    "Act",
    queries.pause,
    "oarlock pause cpu-boost --reason 'node upgrade'",
    "oarlock pause namespace/demo",
    "oarlock pause revision/hello -n demo",
)
_add("Act", queries.resume, "oarlock resume cpu-boost", "oarlock resume revision/hello -n demo")
_add(
    "Run",
    up.up,
    "oarlock up --detach",
    "oarlock up --set cpu-boost.remove-limits=true",
    "oarlock up --kubeconfig ~/.kube/config",
)
_add("Run", up.down, "oarlock down")
_add(
    "Run",
    serve.serve,
    "oarlock serve cpu-boost --observe-only",
    "oarlock serve gateway --help",
    context_settings={"allow_interspersed_args": False},
)
_add(
    "Run",
    cleanup.cleanup,
    "oarlock cleanup cpu-boost --dry-run",
    "oarlock cleanup transition-rule --context production",
    context_settings={"ignore_unknown_options": True},
)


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
