"""Upstream's metrics, read off the boosts in memory, so that a deleted boost leaves no series."""

from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from oarlock.cluster.mirror import Mirror
from oarlock.fields import dig
from oarlock_cpu_boost.model.boost import Boost


class BoostMetrics(Collector):
    def __init__(self, boosts: Mirror[Boost]) -> None:
        self._boosts = boosts

    def collect(self) -> Iterator[Metric]:
        labels = ["namespace", "boost"]
        configurations = GaugeMetricFamily(
            "boost_configurations", "StartupCPUBoosts in the namespace.", labels=["namespace"]
        )
        total = CounterMetricFamily(
            "boost_containers_total", "Containers ever boosted.", labels=labels
        )
        active = GaugeMetricFamily(
            "boost_containers_active", "Containers boosted now.", labels=labels
        )
        for namespace in list(self._boosts.namespaces()):
            boosts = dict(self._boosts.in_namespace(namespace))
            configurations.add_metric([namespace], len(boosts))
            for name, boost in boosts.items():
                status = dig(boost.obj, "status", default={})
                total.add_metric([namespace, name], status.get("totalContainerBoosts", 0))
                active.add_metric([namespace, name], status.get("activeContainerBoosts", 0))
        yield from (configurations, total, active)
