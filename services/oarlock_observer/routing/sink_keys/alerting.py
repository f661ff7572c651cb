"""The keys of the sinks that tell people. No message here may quote a secret."""

from datetime import timedelta
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from oarlock.settings import Duration
from oarlock_observer.routing.sink_config import HttpConfig, JsonConfig, Url
from oarlock_observer.routing.sink_keys.labels import Labels
from oarlock_observer.routing.templated import Templated
from oarlock_observer.templates import Template

_UNSET = Template("")


def _token(text: str) -> str:
    """It may be empty, as in the exporter. Its receiver then pauses, and the others go on."""
    if not (text.isascii() and text.strip().isprintable()):
        raise ValueError("expected one line of ASCII")
    return text.strip()


def _not_empty(template: Template) -> Template:
    if not template.text.strip():
        raise ValueError("this cannot be empty")
    return template


def _host_or_url(given: Any) -> Any:
    if isinstance(given, str) and "://" not in given:
        return f"https://{given.strip() or 'api.opsgenie.com'}"
    return given


Token = Annotated[str, AfterValidator(_token)]


class SlackConfig(HttpConfig):
    token: Token = Field(default="", repr=False)
    channel: Annotated[Templated, AfterValidator(_not_empty)]
    url: Url = "https://slack.com/api/chat.postMessage"
    message: Templated = _UNSET
    fields: dict[str, Templated] = Field(default_factory=dict)
    color: Templated = _UNSET
    title: Templated = _UNSET
    footer: Templated = _UNSET
    author_name: Templated = Field(default=_UNSET, alias="author_name")


class TeamsConfig(JsonConfig, HttpConfig):
    endpoint: Url = Field(repr=False)
    format: Literal["card", "text"] | None = None

    @property
    def sends_payload(self) -> bool:
        return False

    def sends_text(self, compatible: bool) -> bool:
        """By default a workflow gets a card, as it would accept the text and post nothing."""
        if self.format:
            return self.format == "text"
        return compatible and "/workflows/" not in self.endpoint.partition("?")[0]


class OpsgenieConfig(HttpConfig):
    api_key: Token = Field(default="", repr=False)
    url: Annotated[Url, BeforeValidator(_host_or_url)] = Field(
        default="", alias="URL", validate_default=True
    )
    priority: Annotated[
        Literal["P1", "P2", "P3", "P4", "P5"], BeforeValidator(lambda given: given or "P3")
    ] = "P3"
    message: Templated = _UNSET
    alias: Templated = _UNSET
    description: Templated = _UNSET
    tags: tuple[Templated, ...] = Field(default=(), max_length=20)
    details: dict[str, Templated] = Field(default_factory=dict)


class AlertmanagerConfig(HttpConfig):
    urls: Annotated[
        tuple[Url, ...], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
    ] = Field(alias="url", min_length=1, repr=False)
    """One for each replica."""
    labels: Labels = Field(default_factory=dict)
    annotations: Labels = Field(default_factory=dict)
    generator_url: Templated = Field(default=_UNSET, alias="generatorURL")
    resolve_after: Duration = Field(
        default=timedelta(minutes=15), gt=timedelta(), le=timedelta(days=365)
    )
