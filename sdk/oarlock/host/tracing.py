"""Traces, set up from the standard `OTEL_*` variables and carried as W3C trace context."""

import logging
import os
import re
from collections.abc import Callable, Iterable
from importlib import metadata
from typing import TYPE_CHECKING, Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from oarlock.host.quick_spans import QuickSpan

if TYPE_CHECKING:
    from opentelemetry.sdk.trace.export import SpanExporter

VERSION = metadata.version("oarlock")

tracer = trace.get_tracer("oarlock", VERSION)
_w3c = TraceContextTextMapPropagator()
_log = logging.getLogger(__name__)  # oarlock.host.logs imports this module

_VALUES = {
    "OTEL_EXPORTER_OTLP_(TRACES_)?PROTOCOL": "grpc|http/protobuf|http/json",
    "OTEL_EXPORTER_OTLP_(TRACES_)?COMPRESSION": "gzip|deflate|none",
    "OTEL_BSP_MAX_(QUEUE|EXPORT_BATCH)_SIZE|OTEL_BSP_EXPORT_TIMEOUT": "0*[1-9][0-9]*",
    "OTEL_BSP_SCHEDULE_DELAY|OTEL_.*_(COUNT|LENGTH)_LIMIT": "[0-9]+",
}
"""By variable, the values that it may have. The SDK raises an exception for most others."""


def configure_tracing(process: str) -> Callable[[], None]:
    """Start tracing, and return the function that flushes it.

    Spans are exported only where an endpoint or an exporter is named. Trace ids exist regardless,
    since they tie logs and history together. As OpenTelemetry specifies, a bad value is ignored
    with a warning, and never stops the process.
    """
    _tidy_variables()
    # Only now, since the SDK reads some of them as it is imported.
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import SynchronousMultiSpanProcessor, TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor
    from opentelemetry.sdk.util.instrumentation import InstrumentationScope

    from oarlock.host.span_export import SdkBackend

    resource = Resource.create({"service.version": VERSION})
    if str(resource.attributes["service.name"]).startswith("unknown_service"):
        resource = resource.merge(Resource({"service.name": f"oarlock-{process}"}))
    processors = SynchronousMultiSpanProcessor()  # type: ignore[no-untyped-call]
    provider = TracerProvider(
        resource=resource, shutdown_on_exit=False, active_span_processor=processors
    )
    for name in _exporter_names():
        try:
            provider.add_span_processor(BatchSpanProcessor(_exporter(name)))
        except Exception as error:  # such as values that contradict each other
            _log.warning("no span is exported to %s: %s", name, error)
    trace.set_tracer_provider(provider)
    if not isinstance(provider.get_tracer("oarlock", VERSION), trace.NoOpTracer):  # as if disabled
        QuickSpan.backend = SdkBackend(
            provider, processors, InstrumentationScope("oarlock", VERSION)
        )
    return provider.shutdown


def _tidy_variables() -> None:
    """Leave in the environment, where the SDK looks, only values that it can read."""
    for names, values in _VALUES.items():
        for name in [name for name in os.environ if re.fullmatch(names, name)]:
            given = os.environ.pop(name).strip()
            if re.fullmatch(values, given.lower()):
                os.environ[name] = given.lower()
            elif given:
                _log.warning("ignoring $%s: %r does not match %s", name, given, values)


def _otlp_setting(name: str) -> str | None:
    return os.getenv(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.getenv(f"OTEL_EXPORTER_OTLP_{name}")


def _exporter_names() -> list[str]:
    given = {name.strip() for name in os.getenv("OTEL_TRACES_EXPORTER", "").lower().split(",")}
    known = given & {"otlp", "console", "none"}
    for name in sorted(given - known - {""}):
        _log.warning("ignoring %r in $OTEL_TRACES_EXPORTER: use otlp, console or none", name)
    if not known:
        return ["otlp"] if _otlp_setting("ENDPOINT") else []
    return sorted(known - {"none"})


def _exporter(name: str) -> "SpanExporter":
    """Each exporter brings its own transport, so only those in use are imported."""
    if name == "console":
        from opentelemetry.sdk.trace.export import ConsoleSpanExporter

        return ConsoleSpanExporter(formatter=lambda span: f"{span.to_json(indent=None)}\n")
    protocol = _otlp_setting("PROTOCOL") or "grpc"
    if protocol == "grpc":
        import grpc
        from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as over_grpc

        from oarlock.host.span_export import encode

        # Its own reading of the variable refuses `none`.
        methods = {"gzip": grpc.Compression.Gzip, "deflate": grpc.Compression.Deflate}
        compression = methods.get(
            _otlp_setting("COMPRESSION") or "", grpc.Compression.NoCompression
        )

        class Exporter(over_grpc.OTLPSpanExporter):
            def _translate_data(self, data: Any) -> Any:
                return encode(data)

        return Exporter(compression=compression)
    if protocol == "http/json":
        _log.warning("sending spans as http/protobuf, which shares its endpoint with http/json")
    from opentelemetry.exporter.otlp.proto.http import trace_exporter as over_http

    return over_http.OTLPSpanExporter()


def trace_id() -> str:
    """The current trace's id, or nothing outside a trace."""
    context = trace.get_current_span().get_span_context()
    return f"{context.trace_id:032x}" if context.is_valid else ""


def trace_headers() -> dict[str, str]:
    """Headers or metadata that make the current span the parent of the receiver's."""
    headers: dict[str, str] = {}
    _w3c.inject(headers)
    return headers


def parent_from(headers: Iterable[tuple[str, Any]] | None) -> Context:
    """The sender's span, to pass as `context=`. With none, the new span starts a trace."""
    return _w3c.extract({name.lower(): value for name, value in headers or ()}, Context())
