"""`oarlock serve`."""

import os
import sys
from typing import Annotated

import typer


def serve(
    name: Annotated[str, typer.Argument(help="gateway, issuer, a controller, or module:Class.")],
    settings: Annotated[
        list[str] | None,
        typer.Argument(help="--SETTING=VALUE ... `oarlock serve NAME --help` lists them."),
    ] = None,
) -> None:
    """Run the gateway or one controller in this process."""
    others = {"gateway": ["oarlock_gateway"], "issuer": ["oarlock_issuer"]}
    module = others.get(name, ["oarlock", name])
    # Only a module:Class may come from the current directory.
    python = [sys.executable] if ":" in name else [sys.executable, "-P"]
    os.execv(sys.executable, [*python, "-m", *module, *(settings or ())])
