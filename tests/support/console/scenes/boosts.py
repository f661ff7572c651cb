"""Boosts with figures that cpu-boost has counted itself.

CPU makes no simulated pod start sooner, so each pod is told how long to take, by its group.
"""

import asyncio
import itertools

from oarlock.objects import labels
from oarlock.testing import eventually
from oarlock_cpu_boost.model.figures.record import CONTROL
from tests.support.cpu_boost.builders import boost, container, percent
from tests.support.cpu_boost.namespace import BoostNamespace, deployment, in_parallel

PAYMENTS, REPORTING = "payments", "reporting"

_START_UPS = {
    # The namespace, the replicas, and the seconds of boosted and of control pods.
    "checkout": (PAYMENTS, 20, [8, 9, 9, 10, 12], [15, 16, 17, 17, 20]),
    "ledger": (PAYMENTS, 16, [6], [6]),
    "fraud-check": (PAYMENTS, 4, [9, 11], [13, 14]),
    "exporter": (REPORTING, 3, [5, 6, 8], []),
}


async def fill(sandbox):
    """Afterwards the two pods of `warehouse` are still boosted."""
    await asyncio.to_thread(_fill, sandbox)


def _fill(sandbox):
    spaces = {name: _namespace(sandbox, name) for name in (PAYMENTS, REPORTING)}
    jvm = {"runtime": "jvm"}
    selector = {"matchLabels": jvm}
    spaces[PAYMENTS].add_boost(
        boost(percent(200), name="jvm", selector=selector, control_percent="50")
    )
    spaces[REPORTING].add_boost(boost(percent(100), name="jvm", selector=selector))
    spaces[REPORTING].add_boost(boost(name="spark", selector={"matchLabels": {"app": "sprak"}}))

    def start(name):
        namespace, replicas, boosted, control = _START_UPS[name]
        ns, times = spaces[namespace], (itertools.cycle(boosted), itertools.cycle(control))
        ns.create(deployment(name, container(), replicas, jvm))
        ns.wait_replicas(name, replicas)
        for pod in ns.replicas(name):
            seconds = next(times[CONTROL in labels(pod)])
            ns.tell_node(pod["metadata"]["name"], ready_after=f"{seconds}s")

    spaces[PAYMENTS].create(deployment("receipts", container("none/none"), 2, jvm))
    in_parallel(start, _START_UPS)
    for ns in spaces.values():
        ns.wait_counted(120)
    spaces[REPORTING].create(deployment("warehouse", container(), 2, jvm))
    spaces[REPORTING].wait_replicas("warehouse", 2)


def _namespace(sandbox, name):
    sandbox.api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
    eventually(lambda: sandbox.api.get("ServiceAccount", "default", name))
    return BoostNamespace(sandbox, name)
