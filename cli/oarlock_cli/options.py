"""What the commands that ask a running Oarlock have in common."""

import functools
import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, fields
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from oarlock.errors import InvalidInput
from oarlock.host.installation import USUAL_NAMESPACE
from oarlock.keys import is_namespace
from oarlock.times import parse_duration

if TYPE_CHECKING:
    from oarlock_cli.client.session import Session
    from oarlock_cli.output.page import Report

Work = Callable[["Session"], Awaitable["Report"]]


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


def _connection(metavar: str, help: str, **more: Any) -> Any:
    return typer.Option(metavar=metavar, help=help, rich_help_panel="Connection", **more)


@dataclass(frozen=True)
class ClientOptions:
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
        str, _connection("NAME", "Where Oarlock is installed.", envvar="OARLOCK_SYSTEM_NAMESPACE")
    ] = USUAL_NAMESPACE
    timeout: Annotated[str, _connection("DURATION", "How long to wait for an answer.")] = "60s"

    def __post_init__(self) -> None:
        for name in filter(None, (self.namespace, self.system_namespace)):
            if not is_namespace(name):
                raise InvalidInput(f"{name[:80]!r} is not a namespace's name")
        if not self.seconds:
            raise InvalidInput("--timeout must be above zero")

    @property
    def seconds(self) -> float:
        return parse_duration(self.timeout).total_seconds()


def with_client_options(command: Callable[..., None]) -> Callable[..., None]:
    """Spread a command's first parameter, a ClientOptions, into flags."""
    shared = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for parameter in inspect.signature(ClientOptions).parameters.values()
    ]
    parameters = [*list(inspect.signature(command).parameters.values())[1:], *shared]

    @functools.wraps(command)
    def spread(**given: Any) -> None:
        options = ClientOptions(**{f.name: given.pop(f.name) for f in fields(ClientOptions)})
        command(options, **given)

    spread.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    spread.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return spread


def examples(*lines: str) -> str:
    """The end of a command's help."""
    return "\n".join(["Examples:", *(f"  {line}" for line in lines)])
