"""Where records are sent."""

from oarlock_observer.model.records import Cluster
from oarlock_observer.routing.receivers import Receiver
from oarlock_observer.sinks.base import Sink


def make_sink(receiver: Receiver, cluster: Cluster) -> Sink:
    """Only the sinks in use are imported."""
    if receiver.webhook:
        from oarlock_observer.sinks.webhook import WebhookSink

        return WebhookSink(receiver.webhook)
    if receiver.otlp:
        from oarlock_observer.sinks.otlp import OtlpSink

        return OtlpSink(receiver.otlp, cluster)
    if search := receiver.elasticsearch or receiver.opensearch:
        from oarlock_observer.sinks.search import SearchSink

        return SearchSink(search)
    from oarlock_observer.sinks.files import FileSink, StreamSink

    if receiver.file and receiver.own_file:
        return FileSink(receiver.file, receiver.own_file)
    block = receiver.file or receiver.stdout
    assert block
    return StreamSink(block, receiver.file.path if receiver.file else "/dev/stdout")
