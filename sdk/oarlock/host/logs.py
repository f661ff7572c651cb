"""Structured logs: one JSON object per line on stderr, with the trace id."""

import logging
import sys

import msgspec
import structlog
from structlog.typing import EventDict, FilteringBoundLogger, WrappedLogger

from oarlock.host.tracing import trace_id

log: FilteringBoundLogger = structlog.get_logger()
"""Give it a fixed message, and values as fields: `log.info("pod reverted", pod=name)`."""

_encoder = msgspec.json.Encoder(enc_hook=str)


def _render(_: WrappedLogger, level: str, event: EventDict) -> bytes:
    line = {"time": event.pop("time"), "level": level, "msg": event.pop("event"), **event}
    if current := trace_id():
        line.setdefault("trace_id", current)
    try:
        return _encoder.encode(line)
    except UnicodeEncodeError:  # a lone surrogate in somebody's text
        return _encoder.encode({key: ascii(value) for key, value in line.items()})


_PROCESSORS: list[structlog.typing.Processor] = [
    structlog.contextvars.merge_contextvars,
    structlog.processors.TimeStamper(fmt="iso", key="time"),
    structlog.processors.format_exc_info,
    _render,
]

write_log: FilteringBoundLogger = structlog.wrap_logger(
    None, wrapper_class=structlog.make_filtering_bound_logger(0), cache_logger_on_first_use=True
)
"""The record of writes, which no log level silences."""


class _LibraryHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        log.warning(
            "library message",
            library=record.name,
            text=record.getMessage(),
            exc_info=record.exc_info,
        )


def configure_logs(level: str) -> None:
    structlog.configure(
        processors=_PROCESSORS,
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.BytesLoggerFactory(sys.stderr.buffer),
        cache_logger_on_first_use=True,
    )
    logging.basicConfig(level=logging.WARNING, handlers=[_LibraryHandler()], force=True)
