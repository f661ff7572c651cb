"""The keys of the sinks for logs and metrics. No message here may quote a secret."""

import re
from datetime import timedelta
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from oarlock.settings import Duration
from oarlock_observer.routing.base import Config, NestedError
from oarlock_observer.routing.sink_config import HttpConfig, JsonConfig, Url
from oarlock_observer.routing.sink_keys.labels import Labels
from oarlock_observer.templates import Template

_ADDRESS = re.compile(r"(\[[0-9A-Fa-f:.]+\]|([\w-]{1,63}\.)*[\w-]{1,63}\.?):(\d{1,5})", re.ASCII)


def _address(text: str) -> str:
    found = _ADDRESS.fullmatch(text.strip())
    if not (found and 0 < int(found[3]) < 1 << 16):
        raise ValueError("expected a host and a port, such as syslog.example.com:514")
    return found[0]


def _tag(text: str) -> str:
    if not re.fullmatch("[!-~]{0,48}", text):
        raise ValueError("expected up to 48 characters of ASCII, with no space")
    return text


def _prefix(text: str) -> str:
    if text and not re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", text):
        raise ValueError("expected the start of a metric's name, such as event_exporter_")
    return text


def _own_labels(labels: dict[str, Template]) -> dict[str, Template]:
    for name in ("receiver", "overflow"):
        if name in labels:
            raise NestedError("the sink sets this label itself", name)
    return labels


class LokiConfig(JsonConfig, HttpConfig):
    url: Url = Field(repr=False)
    stream_labels: Labels = Field(default_factory=dict)
    username: str = ""
    password: str = Field(default="", repr=False)


class SyslogConfig(JsonConfig):
    network: Literal["tcp", "tcp4", "tcp6", "udp", "udp4", "udp6"] = "tcp"
    address: Annotated[str, AfterValidator(_address)]
    tag: Annotated[str, AfterValidator(_tag)] = ""
    max_size: int | None = Field(default=None, ge=480)
    """In bytes."""
    timeout: Duration = Field(default=timedelta(seconds=10), gt=timedelta())


class PrometheusConfig(Config):
    labels: Annotated[Labels, AfterValidator(_own_labels)] | None = None
    max_series: int = Field(default=1000, ge=1, le=100_000)
    # The exporter's forks have these three.
    events_metrics_name_prefix: Annotated[str, AfterValidator(_prefix)] = ""
    reason_filter: dict[str, tuple[str, ...]] | None = None
    """The reasons to count, by kind."""
    metric_expiration_seconds: int = Field(default=86400, ge=0)
    """0 means never."""
