"""Metrics that are read off the gateway when scraped, and so cost nothing in between."""

import asyncio
from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from oarlock_gateway.api import reports
from oarlock_gateway.gateway import Gateway

_GAUGES = {
    "leader_election_master_status": ("1 while this gateway dispatches.", ["name"]),
    "workqueue_depth": ("Keys waiting for a free replica.", ["name", "controller", "priority"]),
    "workqueue_unfinished_work_seconds": (
        "Time spent on the runs in hand.",
        ["name", "controller"],
    ),
    "workqueue_longest_running_processor_seconds": (
        "Age of the oldest run in hand.",
        ["name", "controller"],
    ),
    "controller_runtime_active_workers": ("Calls in flight.", ["controller"]),
    "controller_runtime_max_concurrent_reconciles": ("Room on all ready replicas.", ["controller"]),
    "oarlock_ready_replicas": ("Replicas that answer.", ["controller"]),
    "oarlock_keys": ("Keys that the gateway holds state for.", ["controller"]),
    "oarlock_failing_keys": ("Keys whose last reconcile failed.", ["controller"]),
    "oarlock_paused_keys": ("Keys that are paused.", ["controller"]),
    "oarlock_controller_paused": ("1 while the whole controller is paused.", ["controller"]),
    "oarlock_history_bytes": ("Memory taken by the history of runs.", ["controller"]),
    "oarlock_watch_state": ("1 for the state that a watch is in.", ["kind", "state"]),
    "oarlock_watch_objects": ("Objects in the cache.", ["kind"]),
    "oarlock_watch_unreadable_objects": ("Objects that cannot be decoded.", ["kind"]),
    "oarlock_watch_dependencies": ("Distinct queries that keys depend on.", ["kind"]),
    "oarlock_watch_last_contact_timestamp_seconds": ("When the API server last spoke.", ["kind"]),
}


class Gauges(Collector):
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway

    def collect(self) -> Iterator[GaugeMetricFamily]:
        families = {
            name: GaugeMetricFamily(name, text, labels=labels)
            for name, (text, labels) in _GAUGES.items()
        }
        for name, labels, value in self._samples():
            families[name].add_metric(labels, value)
        return iter(families.values())

    def _samples(self) -> Iterator[tuple[str, list[str], float]]:
        gateway, now = self._gateway, asyncio.get_running_loop().time()
        yield "leader_election_master_status", [gateway.settings.lease_name], gateway.leading
        for name, dispatcher in gateway.dispatchers.items():
            status = reports.controller_status(gateway, dispatcher)
            queue, replicas = dispatcher.queue, dispatcher.replicas
            ages = [now - since for since in queue.running.values()]
            room = sum(r.description.concurrency for r in replicas.ready if r.description)
            yield "workqueue_depth", [name, name, "0"], queue.depth(low_priority=False)
            yield "workqueue_depth", [name, name, "-100"], queue.depth(low_priority=True)
            yield "workqueue_unfinished_work_seconds", [name, name], sum(ages)
            yield "workqueue_longest_running_processor_seconds", [name, name], max(ages, default=0)
            yield "controller_runtime_active_workers", [name], sum(r.running for r in replicas)
            yield "controller_runtime_max_concurrent_reconciles", [name], room
            yield "oarlock_ready_replicas", [name], len(replicas.ready)
            yield "oarlock_keys", [name], status.keys
            yield "oarlock_failing_keys", [name], status.failing
            yield "oarlock_paused_keys", [name], status.paused
            yield "oarlock_controller_paused", [name], bool(status.paused_reason)
            yield "oarlock_history_bytes", [name], dispatcher.runner.history.bytes
        for watch in gateway.cache.reported():
            kind, reflector = str(watch.kind), watch.reflector
            yield "oarlock_watch_state", [kind, reflector.state.name.lower()], 1
            yield "oarlock_watch_objects", [kind], len(watch.store)
            yield "oarlock_watch_unreadable_objects", [kind], len(watch.store.unreadable)
            yield "oarlock_watch_dependencies", [kind], len(watch.dependencies)
            if contact := reflector.last_contact:
                yield "oarlock_watch_last_contact_timestamp_seconds", [kind], contact.timestamp()
