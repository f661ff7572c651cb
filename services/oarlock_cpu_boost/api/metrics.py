"""Upstream's metrics, read off the boosts in memory, so that a deleted boost leaves no series.

Cluster boosts have the like under names of their own, with this installation's share.
"""

from collections import Counter
from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from oarlock.fields import dig
from oarlock_cpu_boost.boosts.known import KnownBoosts
from oarlock_cpu_boost.decide.shares import ACTIVE_COUNT, TOTAL_COUNT, own_view
from oarlock_cpu_boost.model.boost import Boost


class BoostMetrics(Collector):
    def __init__(self, boosts: KnownBoosts, install: str) -> None:
        self._boosts = boosts
        self._install = install

    def collect(self) -> Iterator[Metric]:
        namespaced = [boost for boost in self._boosts.all() if not boost.is_cluster_wide]
        configurations = GaugeMetricFamily(
            "boost_configurations", "StartupCPUBoosts in the namespace.", labels=["namespace"]
        )
        for namespace, count in Counter(boost.key.namespace for boost in namespaced).items():
            configurations.add_metric([namespace], count)
        yield configurations
        yield from self._containers("boost", ["namespace", "boost"], namespaced)

        if cluster_wide := self._boosts.cluster_wide():
            yield GaugeMetricFamily(
                "cluster_boost_configurations", "ClusterStartupCPUBoosts.", len(cluster_wide)
            )
            yield from self._containers("cluster_boost", ["boost"], cluster_wide)

    def _containers(self, prefix: str, labels: list[str], boosts: list[Boost]) -> list[Metric]:
        total = CounterMetricFamily(
            f"{prefix}_containers_total", "Containers ever boosted.", labels=labels
        )
        active = GaugeMetricFamily(
            f"{prefix}_containers_active", "Containers boosted now.", labels=labels
        )
        for boost in boosts:
            values = [boost.name] if boost.is_cluster_wide else [boost.key.namespace, boost.name]
            status = dig(own_view(boost.obj, self._install), "status", default={})
            total.add_metric(values, status.get(TOTAL_COUNT, 0))
            active.add_metric(values, status.get(ACTIVE_COUNT, 0))
        return [total, active]
