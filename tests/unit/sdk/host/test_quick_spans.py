"""A quick span is exported as the SDK's own would be, and `encode` writes what the library does."""

import pytest
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanKind, StatusCode

from oarlock.host.quick_spans import QuickSpan
from oarlock.host.span_export import SdkBackend, encode
from oarlock.host.tracing import parent_from

ATTRIBUTES = {"oarlock.key": "shop/Pod/web", "oarlock.verb": "patch"}
SAMPLED = {"traceparent": f"00-{'a' * 32}-{'b' * 16}-01"}
PARENTS = {
    "none": {},
    "sampled": SAMPLED,
    "not sampled": {"traceparent": f"00-{'a' * 32}-{'b' * 16}-00"},
    "with a state": {**SAMPLED, "tracestate": "vendor=1"},
}


@pytest.fixture
def tracing(monkeypatch):
    def start():
        provider, exporter = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
        provider.add_span_processor(processor := SimpleSpanProcessor(exporter))
        backend = SdkBackend(provider, processor, InstrumentationScope("oarlock"))
        monkeypatch.setattr(QuickSpan, "backend", backend)
        return provider, exporter

    return start


def without_ids_and_times(spans):
    request = encode_spans(spans)
    for resource in request.resource_spans:
        for span in resource.scope_spans[0].spans:
            for field in ("span_id", "start_time_unix_nano", "end_time_unix_nano"):
                span.ClearField(field)
            if not span.parent_span_id:
                span.ClearField("trace_id")
    return request


@pytest.mark.parametrize("parent", PARENTS)
@pytest.mark.parametrize(
    "variables",
    [
        {},
        {"TRACES_SAMPLER": "always_off"},
        {"ATTRIBUTE_VALUE_LENGTH_LIMIT": "4"},
        {"SPAN_ATTRIBUTE_COUNT_LIMIT": "1"},
    ],
    ids=str,
)
def test_it_is_exported_as_the_sdks_own_span(tracing, monkeypatch, variables, parent):
    for name, value in variables.items():
        monkeypatch.setenv(f"OTEL_{name}", value)
    provider, exporter = tracing()
    context = parent_from(PARENTS[parent].items())
    usual = provider.get_tracer("oarlock").start_span("write", context, SpanKind.CLIENT, ATTRIBUTES)
    usual.end()
    expected = without_ids_and_times(exporter.get_finished_spans())
    exporter.clear()
    quick = QuickSpan("write", ATTRIBUTES, SpanKind.CLIENT, parent=context)
    quick.end()
    assert without_ids_and_times(exporter.get_finished_spans()) == expected
    assert quick.get_span_context().trace_flags == usual.get_span_context().trace_flags


def test_in_a_block_it_is_the_parent_and_records_an_exception(tracing):
    provider, exporter = tracing()

    def work():
        with QuickSpan("outer", {}):
            provider.get_tracer("other").start_span("inner").end()
            raise KeyError("gone")

    with pytest.raises(KeyError):
        work()
    inner, outer = exporter.get_finished_spans()
    assert (inner.parent, outer.status.description) == (outer.context, "KeyError: 'gone'")
    assert [event.name for event in outer.events] == ["exception"]
    assert trace.get_current_span() is trace.INVALID_SPAN


def test_encode_writes_every_span_as_the_library_does(tracing):
    provider, exporter = tracing()
    tracer = provider.get_tracer("oarlock")
    for kind in SpanKind:
        for headers in PARENTS.values():
            QuickSpan("plain", ATTRIBUTES, kind, parent=parent_from(headers.items())).end()
    with QuickSpan("failed", {}) as failed:
        failed.fail("no")
        with QuickSpan("linked", {}) as linked:
            linked.link(failed.get_span_context())
            QuickSpan("child", {}).end()
    tracer.start_span("a number", attributes={"count": 1}).end()
    provider.get_tracer("another").start_span("another scope").end()
    with tracer.start_as_current_span("ok") as span:
        span.set_status(StatusCode.OK)

    def by_id(request):
        return {
            span.span_id: (resource.resource, scope.scope, span)
            for resource in request.resource_spans
            for scope in resource.scope_spans
            for span in scope.spans
        }

    spans = exporter.get_finished_spans()
    assert len(spans) == 21
    assert by_id(encode(spans)) == by_id(encode_spans(spans))
