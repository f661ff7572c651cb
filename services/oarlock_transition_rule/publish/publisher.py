"""Shows a stored plan, first in the status and then on the pods, and takes it all away again."""

import contextlib
from collections.abc import Collection

from oarlock import POD, Context, NotFound, Object
from oarlock.objects import is_terminating, removing_finalizer
from oarlock_transition_rule import validation
from oarlock_transition_rule.decide.plan import Environment, Evaluation
from oarlock_transition_rule.decide.status import may_lack_targets, pod_details, status_of
from oarlock_transition_rule.model.names import LEDGER_ANNOTATION, POLICY, finalizer_of, is_policy
from oarlock_transition_rule.model.pods import name_of, uid_of
from oarlock_transition_rule.publish.annotator import PodAnnotator
from oarlock_transition_rule.store.reads import read_named


async def publish(
    ctx: Context,
    annotator: PodAnnotator,
    evaluation: Evaluation,
    environment: Environment,
    only: Collection[str] | None = None,
) -> Object:
    """Returns the rule set. With `only`, pods of other UIDs are left to the next reconcile."""
    snapshot, plan, extensions = evaluation.snapshot, evaluation.plan, environment.extensions
    old_status = evaluation.obj.get("status") or {}
    selected = set(map(name_of, snapshot.pods))
    annotates = not snapshot.rule_set.is_policy
    departed = set(old_status.get("targets") or ()) - selected if annotates else set()
    if annotates and only is None:
        if may_lack_targets(old_status):
            candidates = await ctx.list(POD, fields=annotator.fields)
        else:
            candidates = await read_named(ctx, POD, departed, annotator.fields, live=False)
        await annotator.erase(pod for pod in candidates if name_of(pod) not in selected)
        departed = set(annotator.unwritten)

    status = status_of(snapshot, plan, extensions.stage_names, evaluation.now, departed)
    obj = await ctx.set_status(evaluation.obj, status, reason="publish verdicts")
    if not snapshot.rule_set.is_observed:
        _warn_about_spec(ctx, obj, environment, evaluation.now)
    if may_lack_targets(status) and not may_lack_targets(old_status):
        message = f"the status names {len(status['targets'])} of {len(selected)} selected pods"
        ctx.event(obj, "StatusTruncated", f"{message}; all are still judged")

    if annotates and validation.can_annotate(snapshot.rule_set.name):
        pods = [pod for pod in snapshot.pods if only is None or uid_of(pod) in only]
        await annotator.show(pods, pod_details(plan, extensions.stage_names))
    return obj


async def withdraw(ctx: Context, annotator: PodAnnotator, obj: Object | None) -> None:
    """Take the annotation off every pod, and once that is done, let go of the rule set."""
    if ctx.key.kind != POLICY:
        await annotator.erase(await ctx.list(POD, fields=annotator.fields, live=obj is not None))
    if not obj or annotator.unwritten:
        return
    if not (metadata := removing_finalizer(obj, finalizer_of(obj))):
        return
    if is_policy(obj) or not is_terminating(obj):
        metadata["annotations"] = {LEDGER_ANNOTATION: None}
    with contextlib.suppress(NotFound):
        await ctx.patch(
            obj, {"metadata": metadata}, reason="remove the finalizer", if_unchanged=True
        )


def _warn_about_spec(ctx: Context, obj: Object, environment: Environment, now: float) -> None:
    for field, problem in validation.problems(obj):
        ctx.event(obj, "InvalidRuleSet", f"{field}: {problem}", warning=True)
    for warning in validation.warnings(obj, environment.extensions, now, surge=environment.surge):
        ctx.event(obj, "IneffectiveRule", warning, warning=True)
