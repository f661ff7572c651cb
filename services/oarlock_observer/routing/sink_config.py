"""The keys that sinks share, and those of the general ones. No message here may quote a secret."""

import base64
import re
import ssl
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    ValidationInfo,
    model_validator,
)
from yarl import URL

from oarlock.settings import Duration
from oarlock_observer.routing.base import Config, Mode, NestedError
from oarlock_observer.routing.templated import Layout, parse_template
from oarlock_observer.templates import Template, Time

_HEADER_NAME = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+")
_NOT_IN_INDEX_NAME = re.compile(r'[A-Z\\/*?"<>| ,#:{}]|^[-_+]')
_DATE = re.compile(r"\{([^{}]+)\}")
_PLAIN_DATE_PARTS = "2006|002|06|01|02|15|04"
_PLAIN_DATE = re.compile(f"(?:{_PLAIN_DATE_PARTS}|[-_.])+")


def _header_value(text: object) -> Template:
    template = parse_template(text)
    if not template.is_plain:
        return template
    if not template.text.strip().isprintable():
        raise ValueError("a header's value cannot hold a control character")
    return Template(template.text.strip())


def _header_names(headers: dict[str, Template]) -> dict[str, Template]:
    for name in headers:
        if not _HEADER_NAME.fullmatch(name):
            raise NestedError(f"{name!r} cannot be a header's name", name)
    return headers


def _url(text: str) -> str:
    try:
        url = URL(text.strip())
        if url.scheme in ("http", "https") and url.host and url.port:
            return text.strip()
    except ValueError:
        pass
    raise ValueError("expected a URL such as https://example.com/path")


def _index_name(name: str) -> str:
    if _NOT_IN_INDEX_NAME.search(name):
        raise ValueError(f"{name!r} cannot be an index's name, which is lower case and plain")
    return name


def format_index(index_format: str, time: datetime) -> str:
    """Fill in the Go date layouts that a name has in braces."""
    return _DATE.sub(lambda date: _format_date(date[1], Time.of(time)), index_format)


def _format_date(layout: str, time: Time) -> str:
    if not _PLAIN_DATE.fullmatch(layout):
        return time.format(layout)
    # Part by part, or Go would find a day of the year, padded with spaces, in `__2006`.
    return re.sub(_PLAIN_DATE_PARTS, lambda part: time.format(part[0]), layout)


def _index_format(text: str, info: ValidationInfo) -> str:
    # Go takes any digits for some part of a date, so a slip such as {2024-01-02} goes unnoticed.
    for date in () if Mode.of(info).compatible else _DATE.finditer(text):
        if not _PLAIN_DATE.fullmatch(date[1]):
            raise ValueError(
                f"{date[0]} is not a date such as {{2006-01-02}}, made of {_PLAIN_DATE_PARTS}"
            )
    _index_name(format_index(text, datetime(2006, 1, 2, tzinfo=UTC)))
    return text


def _cloud_url(cloud_id: str) -> str:
    try:
        domain, cluster, *_ = base64.b64decode(cloud_id.rpartition(":")[2]).decode().split("$")
    except ValueError:
        raise ValueError("expected an Elastic Cloud ID, as name:base64") from None
    return _url(f"https://{cluster}.{domain}")


Url = Annotated[str, AfterValidator(_url)]
Text = Annotated[str, BeforeValidator(lambda value: "" if value is None else value)]
Headers = Annotated[
    dict[str, Annotated[Template, PlainValidator(_header_value)]], AfterValidator(_header_names)
]


class TlsConfig(Config):
    ca_file: str = ""
    cert_file: str = ""
    key_file: str = ""
    server_name: str = ""
    insecure_skip_verify: bool = False

    def context(self) -> ssl.SSLContext:
        context = ssl.create_default_context(cafile=self.ca_file or None)
        if self.insecure_skip_verify:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        if self.cert_file:
            context.load_cert_chain(self.cert_file, self.key_file, password="")
        return context

    @model_validator(mode="after")
    def _files_load(self, info: ValidationInfo) -> Self:
        if bool(self.cert_file) != bool(self.key_file):
            raise ValueError("certFile and keyFile go together")
        if Mode.of(info).offline:
            return self
        try:
            self.context()
        except OSError as error:
            files = ", ".join(filter(None, (self.ca_file, self.cert_file, self.key_file)))
            raise ValueError(f"cannot load {files}: {error.strerror}") from None
        return self


class JsonConfig(Config):
    """The keys of every sink that sends JSON."""

    de_dot: bool = False
    layout: Layout | None = None

    @property
    def sends_payload(self) -> bool:
        """Whether, in compatible mode, it is sent the exporter's JSON."""
        return self.layout is None

    def has_layout(self, compatible: bool) -> bool:
        """The exporter sends `{}` for an empty layout. Otherwise that counts as none."""
        return self.layout is not None if compatible else bool(self.layout)


class HttpConfig(Config):
    """The keys of every sink that uses HTTP."""

    headers: Headers = Field(default_factory=dict)
    tls: TlsConfig | None = None
    timeout: Duration = Field(default=timedelta(seconds=10), gt=timedelta())


class FileConfig(JsonConfig):
    path: str = Field(min_length=1)
    maxsize: int = Field(default=0, ge=0)
    """In MiB. 0 means 100."""
    maxage: int = Field(default=0, ge=0, le=36500)
    """In days. 0 means no limit."""
    maxbackups: int = Field(default=0, ge=0)


class WebhookConfig(JsonConfig, HttpConfig):
    endpoint: Url


class OtlpConfig(HttpConfig):
    endpoint: Url
    encoding: Literal["protobuf", "json"] = "protobuf"
    compression: Literal["none", "gzip"] = "none"


class SearchConfig(JsonConfig, HttpConfig):
    hosts: tuple[Url, ...] = ()
    cloud_url: Annotated[str, AfterValidator(lambda text: text and _cloud_url(text))] = Field(
        default="", alias="cloudID"
    )
    username: str = ""
    password: str = Field(default="", repr=False)
    api_key: str = Field(default="", repr=False, pattern=r"^\s*[!-~]*\s*$")
    index: Annotated[str, AfterValidator(_index_name)] = ""
    index_format: Annotated[str, AfterValidator(_index_format)] = ""
    use_event_id: bool = Field(default=False, alias="useEventID")
    type: str = ""

    @model_validator(mode="after")
    def _has_a_host(self) -> Self:
        if bool(self.hosts) == bool(self.cloud_url):
            raise ValueError("give either hosts or cloudID")
        return self
