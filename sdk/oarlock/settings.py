"""Typed settings. Flags override the environment, which overrides the file."""

import json
import re
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, SecretStr

from oarlock.keys import Kind, is_namespace
from oarlock.times import format_duration, parse_duration
from oarlock.util.addresses import is_loopback as is_loopback
from oarlock.util.addresses import join_address as join_address
from oarlock.util.addresses import split_address as split_address


@dataclass(frozen=True)
class EnvAlias:
    """Annotates a setting with a second environment name, read when `OARLOCK_*` is unset."""

    name: str


def _address(text: str) -> str:
    split_address(text)
    return text


def _namespace(text: str) -> str:
    if not is_namespace(text):
        raise ValueError(f"{text!r} is not a namespace's name")
    return text


def _duration(value: object) -> object:
    return value if isinstance(value, timedelta) else parse_duration(str(value))


def _commas(value: object) -> object:
    if isinstance(value, str):
        return [item.strip() for item in re.split("[,\n]", value) if item.strip()]
    return value


def _lower(value: object) -> object:
    return value.lower() if isinstance(value, str) else value


Commas = BeforeValidator(_commas)
"""Annotates a tuple that a flag or variable gives as `a,b`."""

Address = Annotated[str, AfterValidator(_address)]
KindName = Annotated[str, AfterValidator(lambda text: str(Kind.parse(text)))]
Duration = Annotated[timedelta, BeforeValidator(_duration)]
Names = Annotated[tuple[str, ...], Commas]
NamespaceName = Annotated[str, AfterValidator(_namespace)]


class Settings(BaseModel):
    """What every Oarlock process takes. The docstring under a field is its help text."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        use_attribute_docstrings=True,
        str_strip_whitespace=True,
        allow_inf_nan=False,
        defer_build=True,
    )

    address: Address = "127.0.0.1:7400"
    """Where gRPC listens. Except on loopback, callers need TLS and a Kubernetes token."""
    probe_address: Address | None = None
    """Where /healthz, /readyz and /metrics listen, in plain HTTP. Unset means nowhere."""
    kubeconfig: Path | None = None
    """Unset means $KUBECONFIG, else ~/.kube/config, else the pod's ServiceAccount."""
    context: str | None = None
    """The kubeconfig context. Unset means the one that is current at the start."""
    system_namespace: NamespaceName = "oarlock-system"
    """Where Oarlock keeps its Lease, its Services and its pause ConfigMap."""
    namespaces: Annotated[tuple[NamespaceName, ...], Commas] = ()
    """Limit reconciles, the cache and the webhooks' work to these namespaces. Empty means all."""
    tls_dir: Path | None = None
    """Holds tls.crt, tls.key and ca.crt for gRPC. They are read again when they change."""
    token_file: Path | None = None
    """A token for the audience `oarlock`, presented to other Oarlock processes over TLS."""
    insecure: bool = False
    """Serve and connect in plaintext, with no authentication, even beyond loopback."""
    shutdown_grace: Duration = timedelta(seconds=10)
    """How long calls in progress may take to finish after SIGTERM."""
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(_lower)] = (
        "info"
    )
    """The least severe level to log. Writes are logged at every level."""

    def covers(self, namespace: str) -> bool:
        """Whether a namespace is ours to handle. Cluster-scoped objects always are."""
        return not self.namespaces or not namespace or namespace in self.namespaces

    def shown(self) -> dict[str, str]:
        """Every setting as its flag would give it."""
        return {flag_name(name): show(value) for name, value in self}


class ServiceSettings(Settings):
    """What every controller takes. Subclass it to add a controller's own."""

    address: Address = "127.0.0.1:7410"
    """Where gRPC listens. Except on loopback, callers need TLS and a Kubernetes token."""
    gateway: Annotated[tuple[Address, ...], Commas] = ()
    """The gateways to read from. A DNS name stands for all its addresses. The service connects to
    no other gateway."""
    admission_address: Address | None = None
    """Where webhooks listen, in HTTPS. Unset means nowhere."""
    admission_tls_dir: Path | None = None
    """Holds tls.crt and tls.key for webhooks. Unset means tls-dir."""
    observe_only: bool = False
    """Make every reconcile a dry run, and admit everything unchanged."""
    ignore_upstream: bool = False
    """Keep writing even while the project that this service replaces seems to be installed."""
    max_writes_per_second: float = Field(default=200, ge=0)
    """The limit on each replica's writes to the API server. 0 means no limit."""
    concurrency: int = Field(default=16, ge=1, le=1024)
    """How many reconciles one replica runs at once."""
    reconcile_timeout: Duration = Field(default=timedelta(seconds=30), gt=timedelta())
    """The deadline of one reconcile."""
    resync_period: Duration = timedelta(minutes=30)
    """Reconcile every key this often, to repair what no watch covers. 0 means never."""


def flag_name(field: str) -> str:
    return field.replace("_", "-")


def show(value: Any) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case float():
            return str(value).removesuffix(".0")
        case timedelta():
            return format_duration(value)
        case SecretStr():
            return "(hidden)"
        case tuple() | list() | frozenset():
            return ",".join(map(show, value))
        case dict():
            return json.dumps({key: show(item) for key, item in value.items()}) if value else ""
    return str(value)
