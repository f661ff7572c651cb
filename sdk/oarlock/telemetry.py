"""Traces, set up from the standard `OTEL_*` variables and carried as W3C trace context."""

import os
from collections.abc import Callable, Iterable
from importlib import metadata
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from oarlock.errors import InvalidInput

VERSION = metadata.version("oarlock")

tracer = trace.get_tracer("oarlock", VERSION)
_w3c = TraceContextTextMapPropagator()


def configure_tracing(process: str) -> Callable[[], None]:
    """Start tracing, and return the function that flushes it.

    Spans are exported only where an endpoint or an exporter is named. Trace ids exist regardless,
    since they tie logs and history together.
    """
    resource = Resource.create({"service.version": VERSION})
    if str(resource.attributes["service.name"]).startswith("unknown_service"):
        resource = resource.merge(Resource({"service.name": f"oarlock-{process}"}))
    provider = TracerProvider(resource=resource, shutdown_on_exit=False)
    if exporter := _exporter():
        provider.add_span_processor(BatchSpanProcessor(exporter))
    trace.set_tracer_provider(provider)
    return provider.shutdown


def _otlp_setting(name: str) -> str | None:
    return os.getenv(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.getenv(f"OTEL_EXPORTER_OTLP_{name}")


def _exporter() -> SpanExporter | None:
    wanted = os.getenv("OTEL_TRACES_EXPORTER") or ("otlp" if _otlp_setting("ENDPOINT") else "none")
    if wanted == "none":
        return None
    if wanted != "otlp":
        raise InvalidInput(f"$OTEL_TRACES_EXPORTER must be otlp or none, not {wanted!r}")
    # Each exporter brings its own transport, so only the one in use is imported.
    match _otlp_setting("PROTOCOL") or "grpc":
        case "grpc":
            from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as over_grpc

            return over_grpc.OTLPSpanExporter()
        case "http/protobuf":
            from opentelemetry.exporter.otlp.proto.http import trace_exporter as over_http

            return over_http.OTLPSpanExporter()
        case other:
            raise InvalidInput(
                f"$OTEL_EXPORTER_OTLP_PROTOCOL must be grpc or http/protobuf, not {other!r}"
            )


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
