"""The flags and arguments that several commands share."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from importlib.metadata import entry_points
from pathlib import Path
from typing import Annotated, Any

import typer

from oarlock.errors import InvalidInput
from oarlock.host.installation import USUAL_NAMESPACE
from oarlock.keys import is_namespace
from oarlock.times import parse_duration

DEFAULT_SANDBOX_DIR = Path(".sandbox")
USUAL_CONSOLE_PORT = 7480
SANDBOX_VARIABLE = "OARLOCK_SANDBOX"
SYSTEM_NAMESPACE_VARIABLE = "OARLOCK_SYSTEM_NAMESPACE"


def installed_controllers(incomplete: str = "") -> list[str]:
    """The names that begin so, among the controllers of this Python environment."""
    names = entry_points(group="oarlock.controllers").names
    return sorted(name for name in names if name.startswith(incomplete))


SandboxDir = Annotated[
    Path, typer.Option("--dir", help="Where the sandbox keeps its data and logs.")
]

PauseTarget = Annotated[
    list[str],
    typer.Argument(
        metavar="CONTROLLER|KIND/NAME",
        help="A controller, namespace/NAME, or any object as kubectl spells it.",
        autocompletion=installed_controllers,
    ),
]

Since = Annotated[
    str,
    typer.Option(
        "--since", metavar="TIME", help="Such as 12h, 02:10, 'yesterday 22:00' or 2026-03-01."
    ),
]
Until = Annotated[
    str, typer.Option("--until", metavar="TIME", help="Written as --since is. Unset means now.")
]
Utc = Annotated[bool, typer.Option("--utc", help="Read and show times in UTC, not local time.")]


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


class PlanFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"


PlanOutput = Annotated[
    PlanFormat, typer.Option("--output", "-o", metavar="FORMAT", help="text, json or markdown.")
]


def _connection(metavar: str, help: str, **more: Any) -> Any:
    return typer.Option(metavar=metavar, help=help, rich_help_panel="Connection", **more)


@dataclass(frozen=True)
class ClientOptions:
    """The flags of every command that asks a running Oarlock."""

    namespace: Annotated[
        str | None,
        typer.Option("--namespace", "-n", metavar="NAME", help="Unset means the context's."),
    ] = None
    output: Annotated[
        Format, typer.Option("--output", "-o", metavar="FORMAT", help="text or json.")
    ] = Format.TEXT
    kubeconfig: Annotated[
        Path | None, _connection("FILE", "Unset means $KUBECONFIG, else ~/.kube/config.")
    ] = None
    context: Annotated[str | None, _connection("NAME", "The kubeconfig context.")] = None
    gateway: Annotated[
        str | None,
        _connection(
            "HOST:PORT", "Dial this in plaintext. Unset means $OARLOCK_GATEWAY, else the cluster's."
        ),
    ] = None
    system_namespace: Annotated[
        str, _connection("NAME", "Where Oarlock is installed.", envvar=SYSTEM_NAMESPACE_VARIABLE)
    ] = USUAL_NAMESPACE
    timeout: Annotated[str, _connection("DURATION", "How long to wait for an answer.")] = "60s"

    def __post_init__(self) -> None:
        for name in (self.namespace, self.system_namespace):
            if name and not is_namespace(name):
                raise InvalidInput(f"{name[:80]!r} is not a namespace's name")
        if not self.timeout_seconds:
            raise InvalidInput("--timeout must be above zero")

    @property
    def timeout_seconds(self) -> float:
        return parse_duration(self.timeout).total_seconds()


def with_client_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command a flag for each field of ClientOptions, and pass them as its first argument.

    Typer makes flags from a function's signature, so the wrapper is given one that has them all.
    A parameter of the command's own, such as an `output` with more formats, replaces that field.
    """
    _, *own = inspect.signature(command).parameters.values()
    shared = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for parameter in inspect.signature(ClientOptions).parameters.values()
        if parameter.name not in {each.name for each in own}
    ]
    parameters = [*own, *shared]

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        flags = {parameter.name: arguments.pop(parameter.name) for parameter in shared}
        command(ClientOptions(**flags), **arguments)

    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper
