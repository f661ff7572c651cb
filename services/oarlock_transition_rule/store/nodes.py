"""Reads the zones of the nodes that a policy's pods run on: by name, and only that one label."""

import asyncio
from collections.abc import Sequence

from oarlock import Context, Object
from oarlock.errors import OarlockError, describe
from oarlock.objects import labels
from oarlock.util.recent import Recent
from oarlock_transition_rule.decide.plan import Snapshot
from oarlock_transition_rule.model.changes import Change
from oarlock_transition_rule.model.names import NODE
from oarlock_transition_rule.model.pods import is_serving, uid_of
from oarlock_transition_rule.model.policy.zone_budget import NO_ZONE, NodeZones, node_of

ALWAYS_READ = 32
"""The nodes that one evaluation reads however well it remembers them."""
MEMORY_SECONDS = 300
_MOST_REMEMBERED = 20_000
_READS_AT_ONCE = 32


class NodeReader:
    """A node seldom changes its zone, so a policy on thousands of them need not ask each anew."""

    def __init__(self) -> None:
        self._seen: Recent[tuple[str, str], tuple[str, float]] = Recent(_MOST_REMEMBERED)
        """By node and label: the zone, and when it was read."""

    async def read(
        self, ctx: Context, snapshot: Snapshot, changes: Sequence[Change], *, live: bool
    ) -> NodeZones:
        """A failure is not raised but kept in `error`, where it stops only new grants."""
        rule, ledger = snapshot.rule_set.zone_budget, snapshot.ledger
        if not (rule and rule.on_node and (changes or ledger.entries or ledger.turn)):
            return NodeZones()
        names = _most_telling_first(snapshot, changes)
        zones: dict[str, str | None] = {}
        if others := names[ALWAYS_READ:]:
            zones |= await ctx.input(
                f"the remembered {rule.label} of nodes",
                dict[str, str],
                lambda: self._recall(others, rule.label, ctx.clock().timestamp()),
                reveals=[NODE],
            )
        unread = [name for name in names if name not in zones]
        try:
            for start in range(0, len(unread), _READS_AT_ONCE):
                some = unread[start : start + _READS_AT_ONCE]
                found = await asyncio.gather(*(self._get(ctx, n, rule.label, live) for n in some))
                zones.update(zip(some, found, strict=True))
        except OarlockError as error:
            return NodeZones(error=f"cannot read the pods' nodes: {describe(error)}")
        return NodeZones(zones)

    def _recall(self, names: Sequence[str], label: str, now: float) -> dict[str, str]:
        seen = {name: self._seen[name, label] for name in names if (name, label) in self._seen}
        return {name: zone for name, (zone, at) in seen.items() if 0 <= now - at < MEMORY_SECONDS}

    async def _get(self, ctx: Context, name: str, label: str, live: bool) -> str | None:
        fields = [("metadata", "labels", label)]  # so a heartbeat wakes no policy
        node = await ctx.get(NODE, name, namespace="", fields=fields, live=live)
        if not node:
            self._seen.pop((name, label), None)
            return None
        zone = labels(node).get(label, NO_ZONE)
        self._seen[name, label] = zone, ctx.clock().timestamp()
        return zone


def _most_telling_first(snapshot: Snapshot, changes: Sequence[Change]) -> list[str]:
    """The nodes of the pods that ask now, then of those that are down, then of those in a stage."""
    asking = {change.uid for change in changes}
    staged = {entry.uid for entry in snapshot.ledger.entries}

    def priority(pod: Object) -> tuple[bool, bool, bool]:
        return uid_of(pod) not in asking, is_serving(pod), uid_of(pod) not in staged

    names = map(node_of, sorted(snapshot.pods, key=priority))
    return list(dict.fromkeys(filter(None, names)))
