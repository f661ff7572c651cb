"""From quick spans to OpenTelemetry's SDK, and from any spans to an OTLP request.

Import it only after the `OTEL_*` variables are tidied, since the SDK reads some as it loads.
"""

import traceback
from collections.abc import Sequence

from opentelemetry.attributes import BoundedAttributes
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import SpanFlags
from opentelemetry.sdk.trace import Event, ReadableSpan, SpanLimits, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.sampling import Decision
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, TraceFlags

from oarlock.host.quick_spans import QuickSpan

_LOCAL_PARENT = SpanFlags.SPAN_FLAGS_CONTEXT_HAS_IS_REMOTE_MASK
_REMOTE_PARENT = _LOCAL_PARENT | SpanFlags.SPAN_FLAGS_CONTEXT_IS_REMOTE_MASK


class SdkBackend:
    def __init__(
        self, provider: TracerProvider, processor: SpanProcessor, scope: InstrumentationScope
    ) -> None:
        self._sampler = provider.sampler
        self._ids = provider.id_generator
        self._resource = provider.resource
        self._processor = processor
        self._scope = scope
        limits = SpanLimits()
        self._most_attributes = limits.max_span_attributes
        self._longest_value = limits.max_span_attribute_length

    def begin(self, span: QuickSpan, parent: Context | None) -> SpanContext:
        if span.parent.is_valid:
            trace_id, is_random = span.parent.trace_id, span.parent.trace_flags.random_trace_id
        else:
            trace_id, is_random = self._ids.generate_trace_id(), self._ids.is_trace_id_random()
        result = self._sampler.should_sample(parent, trace_id, span.name, span.kind)
        flags = (
            TraceFlags.SAMPLED
            if result.decision is Decision.RECORD_AND_SAMPLE
            else TraceFlags.DEFAULT
        )
        if is_random:
            flags |= TraceFlags.RANDOM_TRACE_ID
        span_id = self._ids.generate_span_id()
        return SpanContext(trace_id, span_id, False, TraceFlags(flags), result.trace_state)

    def end(self, span: QuickSpan, end_time: int) -> None:
        context = span.get_span_context()
        if not context.trace_flags.sampled:
            return
        too_many = (
            self._most_attributes is not None and len(span.attributes) > self._most_attributes
        )
        limited = too_many or self._longest_value is not None
        self._processor.on_end(
            ReadableSpan(
                span.name,
                context,
                span.parent if span.parent.is_valid else None,
                self._resource,
                self._limited(span) if limited else span.attributes,
                [_exception_event(span.exception, end_time)] if span.exception else (),
                span.links,
                span.kind,
                status=span.status,
                start_time=span.start_time,
                end_time=end_time,
                instrumentation_scope=self._scope,
            )
        )

    def _limited(self, span: QuickSpan) -> BoundedAttributes:
        return BoundedAttributes(
            self._most_attributes, span.attributes, max_value_len=self._longest_value
        )


def _exception_event(error: Exception, time_ns: int) -> Event:
    attributes = {
        "exception.type": f"{type(error).__module__}.{type(error).__qualname__}",
        "exception.message": str(error),
        "exception.stacktrace": "".join(traceback.format_exception(error)),
    }
    return Event("exception", attributes, time_ns)


def encode(spans: Sequence[ReadableSpan]) -> ExportTraceServiceRequest:
    """What `encode_spans` gives, but for the order. Plain spans take a third of its time."""
    if not spans:
        return encode_spans(spans)
    first, *rest = spans
    plain: list[ReadableSpan] = []
    others: list[ReadableSpan] = []
    for span in rest:
        (plain if _is_plain(span, first) else others).append(span)
    request = encode_spans([first, *others])
    add = request.resource_spans[0].scope_spans[0].spans.add
    for span in plain:
        context, parent = span.context, span.parent
        assert context
        message = add(
            trace_id=context.trace_id.to_bytes(16),
            span_id=context.span_id.to_bytes(8),
            parent_span_id=parent.span_id.to_bytes(8) if parent else b"",
            name=span.name,
            kind=span.kind.value + 1,  # OTLP counts from UNSPECIFIED
            start_time_unix_nano=span.start_time,
            end_time_unix_nano=span.end_time,
            flags=_REMOTE_PARENT if parent and parent.is_remote else _LOCAL_PARENT,
        )
        message.status.SetInParent()
        for key, value in (span.attributes or {}).items():
            message.attributes.add(key=key).value.string_value = str(value)
    return request


def _is_plain(span: ReadableSpan, like: ReadableSpan) -> bool:
    """It has nothing but ids, times and string attributes, and comes from the same tracer."""
    return (
        span.resource is like.resource
        and span.instrumentation_scope == like.instrumentation_scope
        and span.status.is_unset
        and not (span.events or span.links or (span.context and span.context.trace_state))
        and not (span.dropped_attributes or span.dropped_events or span.dropped_links)
        and all(type(value) is str for value in (span.attributes or {}).values())
    )
