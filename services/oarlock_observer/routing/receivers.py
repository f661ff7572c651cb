"""A receiver: a name and one sink."""

from contextlib import suppress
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
from oarlock_observer.routing.sink_keys.alerting import (
    AlertmanagerConfig,
    OpsgenieConfig,
    SlackConfig,
    TeamsConfig,
)
from oarlock_observer.routing.sink_keys.telemetry import LokiConfig, PrometheusConfig, SyslogConfig

SINKS = (
    *("stdout", "file", "webhook", "otlp", "elasticsearch", "opensearch"),
    *("loki", "syslog", "prometheus", "slack", "teams", "opsgenie", "alertmanager"),
)
"""Each is a field of `Receiver`."""
MISSING_SINKS = {
    "kafka": "otlp, to an OpenTelemetry Collector with the kafka exporter",
    "pubsub": "otlp, to an OpenTelemetry Collector with the googlecloudpubsub exporter",
    "bigquery": "stdout, with a Cloud Logging sink to BigQuery",
    "kinesis": "webhook, to Vector with the aws_kinesis_streams sink",
    "firehose": "webhook, to Vector with the aws_kinesis_firehose sink",
    "sqs": "webhook, to Vector with the aws_sqs sink",
    "sns": "alertmanager, with its receiver for SNS",
    "eventbridge": "webhook, to an API Gateway or a Lambda function that puts the event",
    "opscenter": "webhook, to a Lambda function that creates the item",
    "pipe": "file, whose path can be a named pipe or a device",
    "inMemory": "stdout",
    # These are in its forks.
    "email": "alertmanager, with its receiver for email",
    "fluentd": "webhook, to Fluentd's http input",
    "udp": "syslog, with network: udp",
    "logzio": "webhook, to Logz.io's HTTP listener",
    "feishu": "webhook, with the bot's message as its layout",
    "zulip": "webhook, to Zulip's Slack-compatible webhook, with a layout that has text",
}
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
    loki: LokiConfig | None = None
    syslog: SyslogConfig | None = None
    prometheus: PrometheusConfig | None = None
    slack: SlackConfig | None = None
    teams: TeamsConfig | None = None
    opsgenie: OpsgenieConfig | None = None
    alertmanager: AlertmanagerConfig | None = None

    @classmethod
    def unknown_key_message(cls, key: str) -> str:
        if key in MISSING_SINKS:
            return f"Oarlock has no {key} sink; use {MISSING_SINKS[key]}"
        return f"unknown key or sink {key!r}; the sinks are {', '.join(SINKS)}"

    @model_validator(mode="before")
    @classmethod
    def _bare_sinks(cls, given: Any) -> Any:
        """These need no keys, but a null would count as unset."""
        if not isinstance(given, dict):
            return given
        return given | {key: {} for key in ("stdout", "prometheus") if given.get(key, {}) is None}

    @model_validator(mode="after")
    def _has_one_sink(self) -> Self:
        if sum(getattr(self, sink) is not None for sink in SINKS) != 1:
            raise ValueError(f"a receiver needs exactly one of {', '.join(SINKS)}")
        return self

    @property
    def kind(self) -> str:
        """Which of SINKS it has."""
        return next(sink for sink in SINKS if getattr(self, sink) is not None)

    @property
    def empty_credential(self) -> str:
        """The key of its sink that is empty, so that nothing can be sent."""
        if self.slack and not self.slack.token:
            return "token"
        return "apiKey" if self.opsgenie and not self.opsgenie.api_key else ""

    @property
    def regular_file(self) -> Path | None:
        """The file that it appends to. None for a device or a pipe, which has no offsets."""
        if not self.file:
            return None
        path = Path(self.file.path)
        is_stream = path.parent == Path("/dev") or path.parent.name == "fd"
        with suppress(OSError):  # the sink reports a path that cannot be used
            is_stream = is_stream or path.is_fifo()
        return None if is_stream else path.absolute()
