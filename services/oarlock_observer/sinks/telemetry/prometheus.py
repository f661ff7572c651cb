"""Counters of a receiver's records, on the observer's metrics port."""

from collections import Counter, OrderedDict
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from prometheus_client import REGISTRY
from prometheus_client.core import CounterMetricFamily, Metric
from prometheus_client.registry import Collector

from oarlock.times import Clock
from oarlock_observer.model.records import to_line
from oarlock_observer.routing.sink_keys.telemetry import PrometheusConfig
from oarlock_observer.sinks import text
from oarlock_observer.sinks.base import SendResult, Sink, render_each
from oarlock_observer.sinks.options import SinkOptions
from oarlock_observer.sinks.outgoing import Outgoing

_HELP = "Records that the routes sent to a prometheus receiver."
_LONGEST_LABEL = 128

_Labels = tuple[tuple[str, str], ...]
_OVERFLOW: _Labels = (("overflow", "true"),)


class _Count(NamedTuple):
    value: int
    last_rise: datetime


class _Series:
    """Those of one receiver."""

    def __init__(self, name: str, config: PrometheusConfig, clock: Clock) -> None:
        self.name = name
        self.config = config
        self.counts: OrderedDict[_Labels, _Count] = OrderedDict()
        """The one that has been idle for longest is first."""
        self._clock = clock

    @property
    def size(self) -> int:
        """What `maxSeries` limits."""
        return len(self.counts) - (_OVERFLOW in self.counts)

    def count(self, labels: _Labels) -> None:
        if labels not in self.counts and self.size >= self.config.max_series:
            labels = _OVERFLOW
        before = self.counts.pop(labels, None)
        self.counts[labels] = _Count(before.value + 1 if before else 1, self._clock())

    def expire(self) -> None:
        lifetime, now = self.config.metric_expiration_seconds, self._clock()
        while lifetime and self.counts:
            if (now - next(iter(self.counts.values())).last_rise).total_seconds() < lifetime:
                break
            self.counts.popitem(last=False)


class _Counters(Collector):
    """They outlive a sink, since a reload of the routes makes a new one for a changed receiver."""

    def __init__(self) -> None:
        self.by_receiver: dict[str, _Series] = {}
        self.open_sinks: Counter[str] = Counter()
        """By receiver. A reload makes the new sink before it closes the old one."""

    def collect(self) -> Iterator[Metric]:
        families: dict[str, Metric] = {}
        for receiver, series in self.by_receiver.items():
            series.expire()
            family = families.setdefault(series.name, CounterMetricFamily(series.name, _HELP))
            for labels, count in series.counts.items():
                family.add_sample(series.name, dict(labels, receiver=receiver), count.value)
        yield from families.values()


counters = _Counters()
REGISTRY.register(counters)


class PrometheusSink(Sink):
    def __init__(
        self, config: PrometheusConfig, receiver: str, clock: Clock, options: SinkOptions
    ) -> None:
        super().__init__(options)
        self._config = config
        self._receiver = receiver
        self._clock = clock
        prefix = config.events_metrics_name_prefix or "oarlock_observer_"
        self._name = f"{prefix}matched_records_total"
        counters.open_sinks[receiver] += 1

    async def close(self) -> None:
        counters.open_sinks[self._receiver] -= 1
        if not counters.open_sinks[self._receiver]:
            counters.by_receiver.pop(self._receiver, None)

    def preview(self, item: Outgoing) -> str:
        if not self._passes_filter(item):
            return "not counted: reasonFilter does not list it"
        labels = (("receiver", self._receiver), *self._labels(item))
        pairs = ",".join(f"{name}={to_line(value)}" for name, value in labels)
        return f"{self._name}{{{pairs}}} +1"

    async def send(self, items: Sequence[Outgoing], result: SendResult) -> None:
        series = self._series()
        series.expire()
        for _, labels in render_each(filter(self._passes_filter, items), self._labels, result):
            series.count(labels)
        result.delivered += [item.seq for item in items if item.seq not in result.refused]

    def _series(self) -> _Series:
        """Counts go on after a reload, unless it changed their name or labels, or left no room."""
        series, config = counters.by_receiver.get(self._receiver), self._config
        if series and series.config is config:
            return series
        if not (
            series
            and (series.name, series.config.labels) == (self._name, config.labels)
            and series.size <= config.max_series
        ):
            series = counters.by_receiver[self._receiver] = _Series(self._name, config, self._clock)
        series.config = config
        return series

    def _passes_filter(self, item: Outgoing) -> bool:
        wanted, record = self._config.reason_filter, item.record
        return wanted is None or record.reason in wanted.get(record.object.kind, ())

    def _labels(self, item: Outgoing) -> _Labels:
        record = item.record
        labels = {
            "namespace": record.namespace,
            "kind": record.object.kind,
            "reason": record.reason,
            "type": record.type,
            "source": record.source,
        }
        if self._config.labels is not None:
            labels = text.render_all(item, self._config.labels)
        pairs = sorted(text.without_empty(labels).items())
        return tuple((name, text.shorten(value, _LONGEST_LABEL)) for name, value in pairs)
