"""Making the sink that a receiver asks for."""

from oarlock.times import Clock
from oarlock_observer.model.records import Cluster
from oarlock_observer.routing.receivers import Receiver
from oarlock_observer.sinks.base import Sink
from oarlock_observer.sinks.options import DEFAULT_OPTIONS, SinkOptions


def make_sink(
    receiver: Receiver, cluster: Cluster, clock: Clock, options: SinkOptions = DEFAULT_OPTIONS
) -> Sink:
    """Only the sinks in use are imported, to save memory."""
    if receiver.webhook:
        from oarlock_observer.sinks.webhook import WebhookSink

        return WebhookSink(receiver.webhook, clock, options)
    if receiver.otlp:
        from oarlock_observer.sinks.otlp import OtlpSink

        return OtlpSink(receiver.otlp, cluster, clock, options)
    if search := receiver.elasticsearch or receiver.opensearch:
        from oarlock_observer.sinks.search import SearchSink

        return SearchSink(search, clock, options)
    if receiver.file:
        from oarlock_observer.sinks.files import FileSink, StreamSink

        if path := receiver.regular_file:
            return FileSink(receiver.file, path, clock, options)
        return StreamSink(receiver.file, receiver.file.path, options)
    if receiver.stdout:
        from oarlock_observer.sinks.files import StreamSink

        return StreamSink(receiver.stdout, "/dev/stdout", options)
    raise NotImplementedError(f"make_sink lacks the kind of sink that {receiver.name} uses")
