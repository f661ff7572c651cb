"""Sends the patches that release and return pods."""

from oarlock import Conflict, Context, NotFound, Object
from oarlock.errors import OarlockError, describe
from oarlock.kube import Forbidden
from oarlock_transition_rule import metrics
from oarlock_transition_rule.decide.plan import Evaluation
from oarlock_transition_rule.decide.policy.surge_records import cannot_surge, next_failure
from oarlock_transition_rule.model.ledger import Failure, Ledger, Surge, read_ledger
from oarlock_transition_rule.model.names import PRE_CHECK
from oarlock_transition_rule.model.policy.surge_marks import release_patch, return_patch
from oarlock_transition_rule.model.policy.surge_view import Move
from oarlock_transition_rule.store.ledger import read_live_rule_set, store_ledger
from oarlock_transition_rule.store.workers import for_each


async def move_pods(ctx: Context, evaluation: Evaluation) -> Object:
    """For a plan that was read live and stored. Returns the policy, as it is stored afterwards.

    A refusal goes into the plan and the ledger. Raises Conflict if a pod has changed meanwhile.
    """
    plan, policy = evaluation.plan, evaluation.obj
    if not (plan.moves and await _records_stand(ctx, plan.moves)):
        return policy
    before = plan.ledger.copy()
    lost_races: list[OarlockError] = []
    news: list[tuple[Surge, str]] = []

    async def send(move: Move) -> None:
        surge, earlier = move.surge, move.surge.failure
        try:
            await _send(ctx, policy, move)
        except (Conflict, NotFound) as error:
            lost_races.append(error)
        except OarlockError as error:
            failure = next_failure(earlier, cause_of(error), evaluation.now)
            _note_failure(evaluation, surge, failure)
            if not earlier or earlier.message != failure.message:
                news.append((surge, failure.message))

    await for_each(plan.moves, send)
    stored = await store_ledger(ctx, policy, plan.ledger, before)
    for surge, message in news:
        report_failure(ctx, stored, surge, message)
    if lost_races:
        raise lost_races[0]
    return stored


async def return_pod(ctx: Context, policy: Object | None, pod: Object, surge: Surge) -> None:
    """Conditional on the pod's version."""
    reason = f"return the pod to ReplicaSet {surge.origin.replica_set}"
    try:
        await ctx.patch(pod, return_patch(pod, surge.origin), reason=reason, if_unchanged=True)
    except Forbidden as error:
        # Some clusters want further rights for this flag, and the pod can do without it.
        if "blockOwnerDeletion" not in error.message:
            raise
        patch = return_patch(pod, surge.origin, block_deletion=False)
        await ctx.patch(pod, patch, reason=reason, if_unchanged=True)
    _count(ctx, "returned")
    if policy:
        message = f"the pod {surge.pod} is back in ReplicaSet {surge.origin.replica_set}"
        ctx.event(policy, "SurgeReturned", message)


def cause_of(error: OarlockError) -> str:
    """With the remedy, if it is the refusal of OwnerReferencesPermissionEnforcement."""
    cause = describe(error)
    if "on a resource you can't delete" in cause:
        return f"{cause} (grant `delete` on pods in the chart's transition-rule.extraRules)"
    return cause


def report_failure(ctx: Context, policy: Object, surge: Surge, cause: str) -> None:
    verb = "return" if surge.returning else "release"
    ctx.event(policy, "SurgeFailed", f"cannot {verb} the pod {surge.pod}: {cause}", warning=True)


async def _records_stand(ctx: Context, moves: list[Move]) -> bool:
    """The pods were read after the ledger, and another replica may have moved on in between.

    Once this holds, a pod cannot move on without a new version, which the patch is tied to.
    """
    if ctx.dry_run:
        return True
    ledger = read_ledger(await read_live_rule_set(ctx) or {}) or Ledger()
    stored = {(surge.uid, surge.returning) for surge in ledger.surges}
    return all((move.surge.uid, move.surge.returning) in stored for move in moves)


async def _send(ctx: Context, policy: Object, move: Move) -> None:
    pod, surge, deployment = move
    if not deployment:
        await return_pod(ctx, policy, pod, surge)
        return
    patch = release_patch(pod, ctx.key.name, surge, deployment)
    reason = f"release the pod from ReplicaSet {surge.origin.replica_set}, which starts another"
    await ctx.patch(pod, patch, reason=reason, if_unchanged=True)
    _count(ctx, "released")
    message = f"the pod {surge.pod} serves on while Deployment {surge.deployment} replaces it"
    ctx.event(policy, "SurgeStarted", message)


def _note_failure(evaluation: Evaluation, surge: Surge, failure: Failure) -> None:
    """Make the plan what the next evaluation would come to, so that the reply has the cause."""
    plan, rule = evaluation.plan, evaluation.snapshot.rule_set.of_type("surge")
    surge.failure = failure
    plan.wake_at = min(plan.wake_at or failure.retry_at, failure.retry_at)
    plan.recheck_at = min(plan.recheck_at or failure.retry_at, failure.retry_at)
    staged = plan.find(surge.uid, PRE_CHECK)
    if rule and staged and staged.held_by == rule.name and not surge.returning:
        staged.hold(rule.name, cannot_surge(failure.message))
    metrics.surges.labels("failed").inc()


def _count(ctx: Context, change: str) -> None:
    if not ctx.dry_run:
        metrics.surges.labels(change).inc()
