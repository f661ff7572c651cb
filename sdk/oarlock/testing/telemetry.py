"""Spans and metrics, as a test reads them."""

from typing import Any

import msgspec
from prometheus_client.parser import text_string_to_metric_families


class Link(msgspec.Struct, frozen=True):
    trace_id: str
    span_id: str


class Span(msgspec.Struct, frozen=True):
    service: str
    name: str
    kind: str
    trace_id: str
    span_id: str
    parent_id: str
    """Empty for the root of a trace."""
    links: list[Link]
    start_ns: int
    end_ns: int
    status: str
    status_message: str
    attributes: dict[str, Any]
    events: list[dict[str, Any]]


class Metrics:
    """One scrape."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.samples = [
            sample for family in text_string_to_metric_families(text) for sample in family.samples
        ]

    def __contains__(self, name: str) -> bool:
        return any(sample.name == name for sample in self.samples)

    def value(self, name: str, /, **labels: str) -> float:
        """The sum of the samples that have these labels; 0 if there are none."""
        return sum(
            sample.value
            for sample in self.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        )
