"""Reads what a policy's decision needs beyond a rule set's."""

import asyncio
import dataclasses
from collections.abc import Sequence

from oarlock import NAMESPACE, Context
from oarlock_transition_rule.decide.plan import Environment, Snapshot
from oarlock_transition_rule.model.changes import Change
from oarlock_transition_rule.model.namespaces import why_unguarded
from oarlock_transition_rule.store.disruption_approvals import with_approvals
from oarlock_transition_rule.store.nodes import NodeReader
from oarlock_transition_rule.store.snapshot import pod_fields
from oarlock_transition_rule.store.surge_reads import read_surges


class PolicyReader:
    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self._nodes = NodeReader()

    async def complete(
        self, ctx: Context, snapshot: Snapshot, changes: Sequence[Change], *, live: bool
    ) -> Snapshot:
        fields = pod_fields(snapshot.rule_set, self._environment.extensions)
        unguarded, nodes, surges = await asyncio.gather(
            self._why_unguarded(ctx),
            self._nodes.read(ctx, snapshot, changes, live=live),
            read_surges(ctx, snapshot, changes, fields, live),
        )
        snapshot = dataclasses.replace(snapshot, unguarded=unguarded, nodes=nodes, surges=surges)
        return await with_approvals(ctx, snapshot, live=live)

    async def _why_unguarded(self, ctx: Context) -> str:
        """No grant rests on it, so the cache will do."""
        name = ctx.key.namespace
        namespace = await ctx.get(NAMESPACE, name, namespace="", fields=["metadata.labels"])
        return why_unguarded(name, namespace, self._environment.system_namespace)
