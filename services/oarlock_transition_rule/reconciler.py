"""One rule set's reconcile, its explanation and its cleanup."""

import math
from datetime import timedelta

from oarlock import POD, Context, Done, Key, Retry, Service, Terminal
from oarlock.objects import is_terminating
from oarlock_transition_rule.decide.explanation import explanation_of, summary_of
from oarlock_transition_rule.decide.plan import Evaluation
from oarlock_transition_rule.evaluator import Evaluator
from oarlock_transition_rule.model.names import POLICY, RULE_SET
from oarlock_transition_rule.model.pods import name_of
from oarlock_transition_rule.publish import remarks
from oarlock_transition_rule.publish.annotator import PodAnnotator
from oarlock_transition_rule.publish.attention import attention_for, enforcement_attention
from oarlock_transition_rule.publish.publisher import publish, withdraw
from oarlock_transition_rule.settings import TransitionRuleSettings
from oarlock_transition_rule.store.disruption_approvals import delete_old_approvals
from oarlock_transition_rule.store.ledger import read_live_rule_set
from oarlock_transition_rule.store.reads import read_named
from oarlock_transition_rule.store.surge_withdrawal import return_all

SOON = timedelta(milliseconds=100)

_SLICE_SECONDS = 3.0
"""How long a dispatched reconcile writes to pods before it looks at them afresh."""


class Reconciler:
    def __init__(
        self, service: Service, settings: TransitionRuleSettings, evaluator: Evaluator
    ) -> None:
        self._service = service
        self._settings = settings
        self._evaluator = evaluator

    async def reconcile(self, ctx: Context) -> Done:
        _require_rule_set(ctx.key)
        if ctx.in_plan:  # first, since the forecast may end in the evaluation
            ctx.remark(*remarks.refusals(await ctx.object()))
        evaluation = await self._evaluator.evaluate_and_store(ctx)
        seconds = self._settings.reconcile_timeout.total_seconds() / 2
        annotator = PodAnnotator(ctx, min(seconds, _SLICE_SECONDS) if ctx.can_requeue else seconds)
        if evaluation:
            self._report(ctx, evaluation)
            if ctx.in_plan:
                ctx.remark(*remarks.on_evaluation(evaluation))
            await publish(ctx, annotator, evaluation, self._evaluator.environment)
        else:
            obj = await read_live_rule_set(ctx)
            if not obj or is_terminating(obj):
                if delay := await return_all(ctx, obj, wait=True):
                    return Done("a released pod's eviction may still be under way", delay)
                await withdraw(ctx, annotator, obj)

        timers = [evaluation.plan.wake_at if evaluation else None]
        if ctx.key.kind == POLICY:
            timers.append(await delete_old_approvals(ctx, self._settings.approval_retention))
        first = min(filter(None, timers), default=None)
        wake_after = (
            max(SOON, timedelta(seconds=first - ctx.clock().timestamp())) if first else None
        )
        return _outcome(ctx, evaluation, annotator, wake_after)

    async def explain(self, ctx: Context) -> str:
        _require_rule_set(ctx.key)
        async with self._evaluator.read_only_limit:
            evaluation = await self._evaluator.evaluate(ctx, await ctx.object(), grant=False)
            if not evaluation:
                return "the rule set does not exist, or is being deleted"
            # A decision reads no container's state, each change of which would wake the policy.
            names = set(map(name_of, evaluation.plan.awaited))
            fields = ("metadata.creationTimestamp", "status")
            awaited = await read_named(ctx, POD, names, fields, live=False)
        return explanation_of(evaluation, self._service.observing_reason, awaited)

    async def cleanup(self, ctx: Context) -> None:
        """Return released pods, and remove the detail annotations, the ledger and the finalizer."""
        await return_all(ctx, await ctx.object(), wait=False)
        annotator = PodAnnotator(ctx, math.inf)
        obj = await ctx.object()
        if obj and ctx.key.kind == POLICY:  # the rest stays, as a new install adopts its slots
            status = {k: v for k, v in obj.get("status", {}).items() if k != "conditions"}
            obj = await ctx.set_status(obj, status, reason="it is no longer enforced")
        await withdraw(ctx, annotator, obj)
        if annotator.unwritten:
            raise Retry(annotator.error or "some pods were replaced meanwhile")

    def _report(self, ctx: Context, evaluation: Evaluation) -> None:
        observing = self._service.observing_reason
        ctx.report(*enforcement_attention(evaluation, observing))
        if not observing:  # a service that only observes holds no pod
            ctx.report(*attention_for(evaluation, self._settings.long_hold))


def _outcome(
    ctx: Context, evaluation: Evaluation | None, annotator: PodAnnotator, after: timedelta | None
) -> Done:
    fault = evaluation.snapshot.rule_set.fault if evaluation else ""
    if after and (annotator.error or fault):  # neither must delay an expiry or a pod's return
        ctx.enqueue(ctx.key, reason="a timer of the rule set", after=after)
    if annotator.error:
        raise Retry(annotator.error)
    if annotator.unwritten:
        return Done(f"{len(annotator.unwritten)} pods are still to be written", SOON)
    if fault:
        raise Terminal(f"it selects no pod, as {fault}")
    return Done(summary_of(evaluation.snapshot, evaluation.plan) if evaluation else "", after)


def _require_rule_set(key: Key) -> None:
    """Anyone can trigger a pod or an approval, whether or not it leads to a policy."""
    if key.kind not in (RULE_SET, POLICY):
        raise Terminal(f"the {key.kind.name} {key.name} is no rule set, and leads to no policy")
