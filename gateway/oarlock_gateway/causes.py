"""Why a key runs, and the span at the top of that run's trace."""

import time
from dataclasses import dataclass, field
from enum import IntEnum

from opentelemetry import trace
from opentelemetry.context import Context

from oarlock.host.quick_spans import QuickSpan
from oarlock.keys import Key


class Source(IntEnum):
    """What woke a key. When a queued key is woken again, its run names the higher source."""

    RESYNC = 0
    """Initial lists and periodic passes, which wait behind all other work."""
    TIMER = 1
    REQUEST = 2
    """Enqueue, or a kind that has come or gone."""
    EVENT = 3
    TRIGGER = 4


_SPAN_NAMES = {
    Source.RESYNC: "resync",
    Source.TIMER: "timer",
    Source.REQUEST: "enqueue",
    Source.EVENT: "watch event",
    Source.TRIGGER: "trigger",
}


@dataclass(slots=True)
class Cause:
    source: Source
    text: str
    object: Key | None = None
    version: str = ""
    """The resourceVersion that `object` changed to."""
    parent: Context | None = None
    """The trace to continue. Without one, the run begins its own."""
    time_ns: int = field(default_factory=time.time_ns)
    _trace_context: Context | None = None

    def trace_context(self) -> Context:
        """The parent of a run's spans. An event that leads to no run costs no span."""
        if self._trace_context is not None:
            return self._trace_context
        attributes = {"oarlock.cause": self.text}
        if self.object:
            attributes["oarlock.object"] = str(self.object)
        # A timer's trace begins when it fires, and a resync has one trace for each key.
        start = self.time_ns if self.source >= Source.REQUEST else time.time_ns()
        name, parent = _SPAN_NAMES[self.source], self.parent or Context()
        span = QuickSpan(name, attributes, trace.SpanKind.CONSUMER, parent=parent, start_time=start)
        span.end(start)
        context = trace.set_span_in_context(span, Context())
        if self.source is not Source.RESYNC:
            self._trace_context = context
        return context
