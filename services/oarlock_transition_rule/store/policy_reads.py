"""Reads what a policy's decision needs beyond a rule set's."""

import asyncio
import dataclasses
from collections.abc import Sequence

from oarlock import NAMESPACE, Context
from oarlock_transition_rule.decide.plan import Environment, Snapshot
from oarlock_transition_rule.model.changes import Change
from oarlock_transition_rule.model.namespaces import why_unguarded
from oarlock_transition_rule.store.disruption_approvals import with_approvals
from oarlock_transition_rule.store.nodes import read_zones
from oarlock_transition_rule.store.snapshot import pod_fields
from oarlock_transition_rule.store.surge_reads import read_surges


async def with_policy_reads(
    ctx: Context,
    snapshot: Snapshot,
    changes: Sequence[Change],
    environment: Environment,
    *,
    live: bool,
) -> Snapshot:
    fields = pod_fields(snapshot.rule_set, environment.extensions)
    unguarded, nodes, surges = await asyncio.gather(
        _why_unguarded(ctx, environment),
        read_zones(ctx, snapshot, changes, live=live),
        read_surges(ctx, snapshot, changes, fields, live),
    )
    snapshot = dataclasses.replace(snapshot, unguarded=unguarded, nodes=nodes, surges=surges)
    return await with_approvals(ctx, snapshot, live=live)


async def _why_unguarded(ctx: Context, environment: Environment) -> str:
    """No grant rests on it, so the cache will do."""
    name = ctx.key.namespace
    namespace = await ctx.get(NAMESPACE, name, namespace="", fields=["metadata.labels"])
    return why_unguarded(name, namespace, environment.system_namespace)
