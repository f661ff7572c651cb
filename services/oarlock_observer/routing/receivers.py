"""A receiver, and the keys of each kind of sink. No message here may quote a secret."""

import base64
import re
import ssl
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator
from yarl import URL

from oarlock.settings import Duration
from oarlock_observer.routing.base import Config, NestedError

SINKS = ("stdout", "file", "webhook", "otlp", "elasticsearch", "opensearch")
"""Each is a field of `Receiver`."""

_HEADER_NAME = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+")
_NOT_IN_INDEX_NAME = re.compile(r'[A-Z\\/*?"<>| ,#:{}]|^[-_+]')
_DATE = re.compile(r"\{([-_.0-9]+)\}")
_GO_LAYOUT = {"2006": "%Y", "002": "%j", "06": "%y", "01": "%m", "02": "%d", "15": "%H", "04": "%M"}


def _no_template(value: Any, *location: str | int) -> Any:
    if isinstance(value, str) and "{{" in value:
        raise NestedError(
            "templates are not supported: every sink sends the record as it is", *location
        )
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            _no_template(item, *location, key)
    return value


def _headers(headers: dict[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not _HEADER_NAME.fullmatch(name):
            raise NestedError(f"{name!r} cannot be a header's name", name)
        if not value.strip().isprintable():
            raise NestedError("a header's value cannot hold a control character", name)
    return {name: _no_template(value.strip(), name) for name, value in headers.items()}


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


def _index_format(text: str) -> str:
    """From a name with Go date layouts in braces, to a format for strftime."""

    def translate(date: re.Match[str]) -> str:
        parts = "|".join(_GO_LAYOUT)
        result = re.sub(parts, lambda part: _GO_LAYOUT[part[0]], date[1])
        if any(character.isdigit() for character in result):
            raise ValueError(f"{date[0]} is not a date such as {{2006-01-02}}, made of {parts}")
        return result

    _index_name(_DATE.sub("0", text))
    return _DATE.sub(translate, text.replace("%", "%%"))


def _cloud_url(cloud_id: str) -> str:
    try:
        domain, cluster, *_ = base64.b64decode(cloud_id.rpartition(":")[2]).decode().split("$")
    except ValueError:
        raise ValueError("expected an Elastic Cloud ID, as name:base64") from None
    return _url(f"https://{cluster}.{domain}")


Url = Annotated[str, AfterValidator(_url)]
Text = Annotated[str, BeforeValidator(lambda value: "" if value is None else value)]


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
    def _files_load(self) -> Self:
        if bool(self.cert_file) != bool(self.key_file):
            raise ValueError("certFile and keyFile go together")
        try:
            self.context()
        except OSError as error:
            files = ", ".join(filter(None, (self.ca_file, self.cert_file, self.key_file)))
            raise ValueError(f"cannot load {files}: {error.strerror}") from None
        return self


class JsonConfig(Config):
    """The keys of every sink that sends JSON."""

    de_dot: bool = False
    layout: Annotated[dict[str, Any], AfterValidator(_no_template)] = Field(default_factory=dict)


class HttpConfig(Config):
    """The keys of every sink that uses HTTP."""

    headers: Annotated[dict[str, Text], AfterValidator(_headers)] = Field(default_factory=dict)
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


class Receiver(Config):
    name: str = Field(min_length=1)
    throttle: Duration = timedelta()
    """Send repeats of one thing at most this often, and always the last of them."""
    stdout: JsonConfig | None = None
    file: FileConfig | None = None
    webhook: WebhookConfig | None = None
    otlp: OtlpConfig | None = None
    elasticsearch: SearchConfig | None = None
    opensearch: SearchConfig | None = None

    @classmethod
    def unknown_key_message(cls, key: str) -> str:
        return f"unknown key or sink {key!r}; the sinks are {', '.join(SINKS)}"

    @model_validator(mode="before")
    @classmethod
    def _bare_stdout(cls, given: Any) -> Any:
        """`stdout:` needs no keys, but a null would count as unset."""
        bare = isinstance(given, dict) and given.get("stdout", {}) is None
        return {**given, "stdout": {}} if bare else given

    @model_validator(mode="after")
    def _has_one_sink(self) -> Self:
        if sum(getattr(self, sink) is not None for sink in SINKS) != 1:
            raise ValueError(f"a receiver needs exactly one of {', '.join(SINKS)}")
        return self

    @property
    def regular_file(self) -> Path | None:
        """The file that it appends to. None for a device or a pipe, which has no offsets."""
        if not self.file:
            return None
        path = Path(self.file.path)
        is_stream = path.parent == Path("/dev") or path.parent.name == "fd" or path.is_fifo()
        return None if is_stream else path.absolute()
