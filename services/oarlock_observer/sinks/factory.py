"""Making the sink that a receiver asks for."""

from pkgutil import resolve_name

from oarlock.times import Clock
from oarlock_observer.model.records import Cluster
from oarlock_observer.routing.receivers import Receiver
from oarlock_observer.sinks.base import Sink
from oarlock_observer.sinks.files import FileSink, StreamSink
from oarlock_observer.sinks.options import DEFAULT_OPTIONS, SinkOptions

_CLASSES = {
    "webhook": "webhook:WebhookSink",
    "otlp": "otlp:OtlpSink",
    "elasticsearch": "search:SearchSink",
    "opensearch": "search:SearchSink",
    "loki": "telemetry.loki:LokiSink",
    "syslog": "telemetry.syslog:SyslogSink",
    "prometheus": "telemetry.prometheus:PrometheusSink",
    "slack": "alerting.slack:SlackSink",
    "teams": "alerting.teams:TeamsSink",
    "opsgenie": "alerting.opsgenie:OpsgenieSink",
    "alertmanager": "alerting.alertmanager:AlertmanagerSink",
}
"""By name, so that only those in use are imported and take memory."""


def make_sink(
    receiver: Receiver, cluster: Cluster, clock: Clock, options: SinkOptions = DEFAULT_OPTIONS
) -> Sink:
    if receiver.stdout:
        return StreamSink(receiver.stdout, "/dev/stdout", options)
    if receiver.file:
        if path := receiver.regular_file:
            return FileSink(receiver.file, path, clock, options)
        return StreamSink(receiver.file, receiver.file.path, options)
    make = resolve_name(f"{__package__}.{_CLASSES[receiver.kind]}")
    also: dict[str, dict[str, object]] = {
        "otlp": {"cluster": cluster},
        "prometheus": {"receiver": receiver.name},
    }
    config = getattr(receiver, receiver.kind)
    sink: Sink = make(config, clock=clock, options=options, **also.get(receiver.kind, {}))
    return sink
