"""Reads the zones of the nodes that a policy's pods run on."""

from collections.abc import Sequence

from oarlock import Context
from oarlock.errors import OarlockError, describe
from oarlock.objects import labels
from oarlock_transition_rule.decide.plan import Snapshot
from oarlock_transition_rule.model.changes import Change
from oarlock_transition_rule.model.names import NODE
from oarlock_transition_rule.model.pods import name_of
from oarlock_transition_rule.model.policy.zone_budget import NO_ZONE, NodeZones, node_of
from oarlock_transition_rule.store.reads import read_named

MOST_NODE_GETS = 64
"""More than for other kinds, since a list of nodes is the whole cluster's."""


async def read_zones(
    ctx: Context, snapshot: Snapshot, changes: Sequence[Change], *, live: bool
) -> NodeZones:
    """A failure is not raised but kept in `error`, where it stops only new grants."""
    rule, ledger = snapshot.rule_set.zone_budget, snapshot.ledger
    if not (rule and rule.on_node and (changes or ledger.entries or ledger.turn)):
        return NodeZones()
    names = dict.fromkeys(filter(None, map(node_of, snapshot.pods)))
    fields = [("metadata", "labels", rule.label)]  # so a heartbeat wakes no policy
    try:
        nodes = await read_named(
            ctx, NODE, names, fields, live=live, namespace="", most_gets=MOST_NODE_GETS
        )
    except OarlockError as error:
        return NodeZones(error=f"cannot read the pods' nodes: {describe(error)}")
    found = {name_of(node): labels(node).get(rule.label, NO_ZONE) for node in nodes}
    return NodeZones({name: found.get(name) for name in names})
