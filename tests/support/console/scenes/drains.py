"""A node upgrade under way: node-2 is cordoned, and each kind of rule holds a pod on it."""

import asyncio
from datetime import UTC, datetime, timedelta

from oarlock.testing import eventually
from tests.support.transition_rule.builders import budget, pod_budget, policy, rule_set, workload
from tests.support.transition_rule.gates import approval, between, freeze
from tests.support.transition_rule.space import POLICY, READY_AFTER, Space

NAMESPACE = "orders"
NODE = "node-2"
SANDBOX_OPTIONS = {"settings": {"transition-rule": {"surge": True}}}

_ZONE = "topology.kubernetes.io/zone"
_LASTS = timedelta(hours=2)
"""A refused eviction is forgotten after two minutes, so the scene asks by gRPC."""


async def fill(sandbox):
    return await asyncio.to_thread(_fill, sandbox)


def _fill(sandbox):
    sandbox.cluster.create_namespace(NAMESPACE)
    space = Space(sandbox, NAMESPACE, POLICY)
    replicas = {"ledger": 2, "kafka": 4, "reports": 2, "redis": 2}
    for name, count in replicas.items():
        space.create(on_node(workload("StatefulSet", name, count)))
    # search-4 stays down, and so does the replacement that the surge of cart starts.
    for kind, name, count in (("StatefulSet", "search", 5), ("Deployment", "cart", 1)):
        space.create(on_node(workload(kind, name, count, annotations={READY_AFTER: "never"})))
    eventually(lambda: len(space.pods("app=search")) == 5)
    (cart,) = eventually(lambda: [pod["metadata"]["name"] for pod in space.pods("app=cart")])
    started = [cart, *(f"search-{index}" for index in range(4))]
    for name in started:
        space.make_ready(name)
    eventually(lambda: len(space.available()) == sum(replicas.values()) + len(started))
    _add_rules(space)
    space.opt_in()

    sandbox.api.patch("Node", NODE, "", {"spec": {"unschedulable": True}})
    held = ("ledger-0", "ledger-1", "kafka-0", "kafka-1", "kafka-2", "search-0", "search-1")
    for name in (*held, "reports-0", cart):
        space.request(name, "upgrade", ttl=_LASTS)
    eventually(lambda: space.rule_set("cart")["status"]["surges"])
    eventually(lambda: sum("nodeName" in pod["spec"] for pod in space.pods("app=cart")) == 2)
    return space


def on_node(manifest, node=NODE):
    """Its pods prefer the node, so their replacements can run elsewhere once that is cordoned."""
    term = {"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}
    preferred = [{"weight": 100, "preference": {"matchExpressions": [term]}}]
    affinity = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}
    spec = manifest["spec"]["template"]["spec"]
    # The scheduler would otherwise spread them, and that outweighs a preference.
    spread = {
        "maxSkew": 1,
        "topologyKey": "kubernetes.io/os",
        "whenUnsatisfiable": "ScheduleAnyway",
    }
    spec |= {"affinity": affinity, "topologySpreadConstraints": [spread]}
    return manifest


def _add_rules(space):
    now = datetime.now(UTC).replace(second=0, microsecond=0)
    quarter_end = between(now.timestamp() - 3600, (now + timedelta(hours=7)).timestamp())
    by_zone = {"nodeLabel": _ZONE, "maxUnavailableValue": 1, "coolDown": "10m"}
    policies = {
        "ledger": [approval("8h"), budget(1, name="one-at-a-time")],
        "kafka": [{"name": "by-zone", "zoneBudget": by_zone}],
        "reports": [freeze(quarter_end, name="quarter-end")],
        "cart": [{"name": "replace-first", "surge": {}}],
    }
    for name, rules in policies.items():
        space.add_rules(policy(*rules, name=name, selector=_of(name)))
    two = budget(2, name="two-at-a-time")
    Space(space.sandbox, space.name).add_rules(
        rule_set(two, name="search", guard="eviction", selector=_of("search"))
    )
    space.create(pod_budget("redis", _of("redis"), minAvailable=2))
    space.create(pod_budget("kafka", _of("kafka"), maxUnavailable=2))


def _of(app):
    return {"matchLabels": {"app": app}}
