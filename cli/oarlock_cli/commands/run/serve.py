"""`oarlock serve`."""

import os
import sys
from typing import Annotated

import typer

EXAMPLES = ("oarlock serve cpu-boost --observe-only", "oarlock serve gateway --help")

_MODULES = {"gateway": "oarlock_gateway", "issuer": "oarlock_issuer"}
"""What is not a controller has a module of its own to run."""


def serve(
    name: Annotated[str, typer.Argument(help="gateway, issuer, a controller, or module:Class.")],
    settings: Annotated[
        list[str] | None,
        typer.Argument(help="--SETTING=VALUE ... `oarlock serve NAME --help` lists them."),
    ] = None,
) -> None:
    """Run the gateway or one controller in this process."""
    module = [_MODULES[name]] if name in _MODULES else ["oarlock", name]
    # Only a module:Class may come from the current directory.
    python = [sys.executable] if ":" in name else [sys.executable, "-P"]
    # A fresh interpreter, so that the server does not keep this command's imports in memory.
    os.execv(sys.executable, [*python, "-m", *module, *(settings or ())])
