"""Reads the approvals that people have given, and deletes the old ones."""

import dataclasses
from datetime import timedelta

from oarlock import ApiError, Conflict, Context, NotFound, Object
from oarlock.attention import Attention
from oarlock.errors import NotServed
from oarlock.kube import Invalid, Kube
from oarlock.objects import is_terminating
from oarlock_transition_rule.decide.plan import Snapshot
from oarlock_transition_rule.decide.policy.retention import seconds_to_keep
from oarlock_transition_rule.model.names import DISRUPTION_APPROVAL
from oarlock_transition_rule.model.pods import created_at, uid_of
from oarlock_transition_rule.model.policy.disruption_approvals import newest_approvals
from oarlock_transition_rule.store.ledger import read_live_rule_set
from oarlock_transition_rule.store.workers import for_each

_FIELDS = ("spec", "metadata.creationTimestamp", "metadata.deletionTimestamp")
_MOST_DELETES = 64
"""In one reconcile, so that a backlog does not delay the policy's verdicts."""
_RETRY_SECONDS = 300


async def with_approvals(ctx: Context, snapshot: Snapshot, *, live: bool) -> Snapshot:
    """Call it after the other reads, so that a revocation is seen as late as can be."""
    if not snapshot.rule_set.of_type("approval"):
        return snapshot
    newest = newest_approvals(await _approvals_of_policy(ctx, live=live), ctx.key.name)
    return dataclasses.replace(snapshot, disruption_approvals=newest)


async def approvals_of_pod(kube: Kube, pod: Object) -> list[Object]:
    """Live, for every policy. There may be others among them."""
    namespace = pod["metadata"]["namespace"]
    try:
        return await kube.list(DISRUPTION_APPROVAL, namespace, fields=f"spec.podUID={uid_of(pod)}")
    except Invalid:  # before 1.31, Kubernetes cannot select by a custom resource's fields
        return await kube.list(DISRUPTION_APPROVAL, namespace)
    except NotServed:
        return []


async def delete_old_approvals(ctx: Context, retention: timedelta) -> float | None:
    """Those of the key's policy, which need not exist. Returns when the next is due."""
    approvals = await _approvals_of_policy(ctx, live=False)
    approvals = sorted((each for each in approvals if not is_terminating(each)), key=created_at)
    if not approvals:
        return None
    now = ctx.clock().timestamp()
    keep = seconds_to_keep(await ctx.object(), retention.total_seconds())
    if keep is not None and created_at(approvals[0]) + keep <= now and ctx.cached:
        # The cache may lack a longer `validFor`.
        keep = seconds_to_keep(await read_live_rule_set(ctx), retention.total_seconds())
    if keep is None:
        return None

    refusals: list[ApiError] = []

    async def delete(approval: Object) -> None:
        try:
            await ctx.delete(approval, reason="it has expired, and is past approval-retention")
        except (NotFound, Conflict):
            pass
        except ApiError as error:  # a failed reconcile would back off, and miss the policy's timers
            refusals.append(error)

    old = [each for each in approvals if created_at(each) + keep <= now]
    if ctx.can_requeue and not ctx.dry_run:
        old = old[:_MOST_DELETES]
    await for_each(old, delete)
    if refusals:
        ctx.report(Attention(f"its old approvals cannot be deleted: {refusals[0]}"))
        return now + _RETRY_SECONDS
    return created_at(approvals[len(old)]) + keep if len(old) < len(approvals) else None


async def _approvals_of_policy(ctx: Context, *, live: bool) -> list[Object]:
    where = ("spec.policy", ctx.key.name)
    return await ctx.list(
        DISRUPTION_APPROVAL, where=where, fields=_FIELDS, optional=True, live=live
    )
