"""The observer's Prometheus metrics."""

import collections
from collections.abc import Iterable, Iterator

from prometheus_client import REGISTRY, Counter, Gauge
from prometheus_client.core import Metric, UnknownMetricFamily
from prometheus_client.registry import Collector

_STATUSES_KEPT = 200
"""A status can be any text, so further ones count as `Other`."""

records = Counter("oarlock_observer_records_total", "Records stored.", ["source"])
pruned = Counter("oarlock_observer_pruned_records_total", "Records that retention removed.")
deliveries = Counter(
    "oarlock_observer_deliveries_total",
    "Records that left a backlog: delivered, refused (now dead letters) or pruned.",
    ["receiver", "outcome"],
)
delivery_failures = Counter(
    "oarlock_observer_delivery_failures_total", "Attempts that will be repeated.", ["receiver"]
)
backlog = Gauge("oarlock_observer_backlog_records", "Records awaiting delivery.", ["receiver"])
dead_letters = Gauge("oarlock_observer_dead_letters", "Dead letters kept.", ["receiver"])
lag = Gauge(
    "oarlock_observer_feed_lag_seconds",
    "For how long a feed has been behind, away or unable to store. 0 while it is current.",
    ["kind"],
)
routes_refused = Gauge(
    "oarlock_observer_routes_refused",
    "1 while a bad routes file leaves an older one in force.",
)
routes_reloads = Counter(
    "oarlock_observer_routes_reloads_total",
    "Changes to the routes file: loaded or refused.",
    ["outcome"],
)
database_bytes = Gauge("oarlock_observer_database_bytes", "The database and its log, on disk.")
free_bytes = Gauge("oarlock_observer_volume_free_bytes", "Free space on the database's volume.")


class _PodStatuses(Collector):
    """Untyped, because a Counter would add `_total` to a name that dashboards already use."""

    def __init__(self) -> None:
        self._counts: collections.Counter[str] = collections.Counter()

    def count(self, statuses: Iterable[str]) -> None:
        for status in statuses:
            known = status in self._counts or len(self._counts) < _STATUSES_KEPT
            self._counts[status if known else "Other"] += 1

    def collect(self) -> Iterator[Metric]:
        family = UnknownMetricFamily(
            "kube_pod_status_reason_count", "Pod updates, by the pod's status.", labels=["reason"]
        )
        for status, count in list(self._counts.items()):
            family.add_metric([status], count)
        yield family


pod_statuses = _PodStatuses()
REGISTRY.register(pod_statuses)
