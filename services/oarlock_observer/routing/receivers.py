"""A receiver: a name and one sink."""

from datetime import timedelta
from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from oarlock.settings import Duration
from oarlock_observer.routing.base import Config
from oarlock_observer.routing.sink_config import (
    FileConfig,
    JsonConfig,
    OtlpConfig,
    SearchConfig,
    WebhookConfig,
)

SINKS = ("stdout", "file", "webhook", "otlp", "elasticsearch", "opensearch")
"""Each is a field of `Receiver`."""
MISSING_SINKS: dict[str, str] = {}
"""kubernetes-event-exporter's other sinks, each with what to use instead."""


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
