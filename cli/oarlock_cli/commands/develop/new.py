"""`oarlock new`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from oarlock_cli.scaffold import project
from oarlock_cli.scaffold.names import Names

EXAMPLES = ("oarlock new greeting", "oarlock new backup-policy --dir controllers/backup")


def new(
    name: Annotated[
        str, typer.Argument(help="The controller's name. backup-policy gets the kind BackupPolicy.")
    ],
    directory: Annotated[
        Path | None,
        typer.Option(
            "--dir", metavar="DIR", help="An empty or new directory.", show_default="./NAME"
        ),
    ] = None,
) -> None:
    """Write a project with a typed kind, its controller, tests, a Dockerfile and chart values."""
    names = Names.of(name)
    directory = (directory or Path(name)).expanduser()
    files = project.render(names)
    project.write(files, directory)
    target = f"{names.package}.controller:{names.kind}Controller"
    commands = [
        f"cd {shlex.quote(str(directory))}",
        "pytest",
        f"oarlock up --controller {name}={target} --reload",
    ]
    print(f"Wrote a controller for the kind {names.kind}:\n")
    print(*(f"  {path}" for path in files), sep="\n")
    print("\nTry:\n")
    print(*(f"  {command}" for command in commands), sep="\n")
