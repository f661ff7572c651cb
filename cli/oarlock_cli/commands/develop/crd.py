"""`oarlock crd`."""

import contextlib
import pkgutil
import sys
from typing import Annotated

import typer
import yaml

import oarlock
from oarlock.errors import InvalidInput, describe

EXAMPLES = ("oarlock crd site_controller:Site | kubectl apply -f -",)


def crd(
    names: Annotated[
        list[str],
        typer.Argument(
            metavar="MODULE:CLASS...", help="A typed resource, or a controller for all of its own."
        ),
    ],
) -> None:
    """Print the CustomResourceDefinition of a typed resource."""
    from oarlock.resources.crd import crd_of  # pydantic would slow every other command's start

    sys.path.insert(0, "")
    definitions = [crd_of(resource) for name in names for resource in _resources(name)]
    yaml.safe_dump_all(definitions, sys.stdout, sort_keys=False, allow_unicode=True)


def _resources(name: str) -> "list[type[oarlock.Resource]]":
    if ":" not in name:
        raise InvalidInput(f"{name!r} is not of the form MODULE:CLASS, such as sites.model:Site")
    try:
        with contextlib.redirect_stdout(sys.stderr):  # what a module prints is no part of the YAML
            found = pkgutil.resolve_name(name)
    except Exception as error:  # the author's module may raise anything
        raise InvalidInput(f"cannot load {name}: {describe(error)}") from None
    if isinstance(found, type) and issubclass(found, oarlock.Resource):
        return [found]
    if isinstance(found, type) and issubclass(found, oarlock.Controller):
        if not found.resources:
            raise InvalidInput(f"the controller {name} lists no `resources`")
        return list(found.resources)
    raise InvalidInput(f"{name} is not a subclass of oarlock.Resource or oarlock.Controller")
