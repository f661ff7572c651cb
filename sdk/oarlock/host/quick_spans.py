"""Spans for the paths that every key takes, at a fraction of the cost of the SDK's own.

They share its sampler, ids, limits and exporters. Their attributes are strings, given at the start,
and code that runs under one cannot add to it. Use `tracing.tracer` for everything else.
"""

import time
from collections.abc import Mapping
from types import TracebackType
from typing import TYPE_CHECKING, Protocol, Self

from opentelemetry import context as otel
from opentelemetry import trace
from opentelemetry.trace import Link, SpanContext, SpanKind, Status, StatusCode

if TYPE_CHECKING:
    from opentelemetry.context import Context

_UNSET = Status()


class Backend(Protocol):
    def begin(self, span: "QuickSpan", parent: "Context | None") -> SpanContext: ...

    def end(self, span: "QuickSpan", end_time: int) -> None: ...


class QuickSpan(trace.NonRecordingSpan):
    """In a `with` block it is the current span, and an exception marks it as failed."""

    backend: Backend | None = None
    """Set by `configure_tracing`. Without one, nothing is traced."""

    def __init__(
        self,
        name: str,
        attributes: Mapping[str, str],
        kind: SpanKind = SpanKind.INTERNAL,
        *,
        parent: "Context | None" = None,
        start_time: int = 0,
    ) -> None:
        self.name = name
        self.attributes = attributes
        self.kind = kind
        self.start_time = start_time or time.time_ns()
        self.parent = trace.get_current_span(parent).get_span_context()
        self.status = _UNSET
        self.links: tuple[Link, ...] = ()
        self.exception: Exception | None = None
        super().__init__(self.backend.begin(self, parent) if self.backend else self.parent)

    def fail(self, message: str) -> None:
        self.status = Status(StatusCode.ERROR, message)

    def link(self, other: SpanContext) -> None:
        self.links += (Link(other),)

    def end(self, end_time: int | None = None) -> None:
        if self.backend:
            self.backend.end(self, end_time or time.time_ns())

    def __enter__(self) -> Self:
        self._token = otel.attach(trace.set_span_in_context(self))
        return self

    def __exit__(
        self,
        type_: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        otel.detach(self._token)
        if isinstance(error, Exception):
            self.exception = error
            self.fail(f"{type(error).__name__}: {error}")
        self.end()
