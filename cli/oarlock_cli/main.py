"""The `oarlock` command. Each command imports what it needs when it runs, so help is instant."""

import sys

import typer

from oarlock.errors import InvalidInput, OarlockError, describe
from oarlock_cli import sandbox, serve

app = typer.Typer(
    help="Kubernetes controllers as gRPC services, behind one gateway that owns the watches.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command(rich_help_panel="Run")(sandbox.up)
app.command(rich_help_panel="Run")(sandbox.down)
app.command(rich_help_panel="Run", context_settings={"allow_interspersed_args": False})(serve.serve)


def main() -> None:
    """Exits with 2 for bad input and 1 for any other failure, saying why in one line."""
    try:
        app()
    except OarlockError as error:
        print(f"error: {describe(error)}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InvalidInput) else 1)
