"""The figures for Prometheus. A fact is observed by the one replica whose write has stored it."""

from collections.abc import Iterable, Iterator

from prometheus_client import Counter, Histogram
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from oarlock import Key
from oarlock_cpu_boost.boosts.known import KnownBoosts
from oarlock_cpu_boost.decide.figures.facts import Fact, Part, Subject

MAX_WORKLOADS = 300
"""With series of their own. Any more share those of their boost that name no workload."""

_LABELS = ("boost_kind", "boost", "namespace", "workload")
_SECONDS = (1, 2, 5, 10, 20, 30, 45, 60, 90, 120, 180, 300, 600, 1800)
_CORE_SECONDS = (0, 1, 3, 10, 30, 100, 300, 1000, 3000)


class FigureMetrics(Collector):
    def __init__(self, boosts: KnownBoosts) -> None:
        self._boosts = boosts
        self._series: dict[tuple[str, ...], tuple[Key, str]] = {}
        """For the values of `_LABELS` that are in use: the key and the UID of their boost."""
        self._pods = Counter(
            "oarlock_boost_pods_total",
            "Pods that a boost selected. A boosted pod with a reason was capped.",
            [*_LABELS, "outcome", "reason"],
            registry=None,
        )
        self._ready = Histogram(
            "oarlock_boost_ready_seconds",
            "From a pod's first container start until it was Ready.",
            [*_LABELS, "group"],
            buckets=_SECONDS,
            registry=None,
        )
        self._lasted = Histogram(
            "oarlock_boost_duration_seconds",
            "From when a boosted pod was scheduled until its boost ended.",
            _LABELS,
            buckets=_SECONDS,
            registry=None,
        )
        self._cost = Histogram(
            "oarlock_boost_extra_core_seconds",
            "The raise of a pod's CPU requests, in cores, times how long it lasted.",
            _LABELS,
            buckets=_CORE_SECONDS,
            registry=None,
        )
        self._all = (self._pods, self._ready, self._lasted, self._cost)

    def observe(self, facts: Iterable[Fact]) -> None:
        self._drop_deleted_boosts()
        for fact in facts:
            labels, record = self._labels(fact.subject), fact.subject.record
            if fact.part is Part.ADMISSION:
                self._pods.labels(*labels, record.outcome.lower(), record.reason or "").inc()
            if fact.start_up and fact.start_up.seconds is not None:
                self._ready.labels(*labels, record.outcome.lower()).observe(fact.start_up.seconds)
            if fact.ending:
                self._lasted.labels(*labels).observe(fact.ending.lasted)
            if fact.ending or fact.part is Part.RESTART:
                self._cost.labels(*labels).observe(fact.core_seconds)

    def collect(self) -> Iterator[Metric]:
        self._drop_deleted_boosts()
        for metric in self._all:
            yield from metric.collect()

    def _labels(self, subject: Subject) -> tuple[str, ...]:
        boost, (namespace, kind, name) = subject.boost, subject.workload
        labels = (boost.kind.name, boost.name, namespace, f"{kind}/{name}" if name else kind)
        if labels not in self._series and len(self._series) >= MAX_WORKLOADS:
            labels = (boost.kind.name, boost.name, boost.namespace, "")
        self._series[labels] = boost, subject.record.boost_uid
        return labels

    def _drop_deleted_boosts(self) -> None:
        for labels, (key, uid) in list(self._series.items()):
            if not (boost := self._boosts.get(key)) or boost.uid != uid:
                del self._series[labels]
                for metric in self._all:
                    metric.remove_by_labels(dict(zip(_LABELS, labels, strict=True)))
