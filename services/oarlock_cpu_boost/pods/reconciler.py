"""Reconciles one marked pod: reverts it when due, and boosts it again after a restart."""

from collections.abc import Mapping
from datetime import timedelta

from oarlock import POD, ApiError, Conflict, Context, Done, Key, NotFound, Object, Retry, Terminal
from oarlock.attention import Attention
from oarlock.errors import InvalidInput
from oarlock.objects import has_finished, labels
from oarlock_cpu_boost.decide.counter import ContainerCounter
from oarlock_cpu_boost.decide.expiry import EXPIRY_FIELDS, boost_expiry
from oarlock_cpu_boost.decide.refusals import PodGroup, RefusalTracker
from oarlock_cpu_boost.decide.restore import cpu_to_restore
from oarlock_cpu_boost.model.cpu import containers_cpu, describe_changes
from oarlock_cpu_boost.model.marks import MARK, Marks, boost_name, read_marks
from oarlock_cpu_boost.pods import writes
from oarlock_cpu_boost.pods.ownership import read_owner, why_released
from oarlock_cpu_boost.pods.pending_reverts import PendingReverts
from oarlock_cpu_boost.pods.restarts import boost_restarting_containers
from oarlock_cpu_boost.settings import CpuBoostSettings

_GRACE_FOR_A_TRANSIENT_ERROR = timedelta(seconds=30)


class PodReconciler:
    def __init__(
        self,
        settings: CpuBoostSettings,
        counters: Mapping[str, ContainerCounter],
        refusals: RefusalTracker,
    ) -> None:
        self._boost_on_restart = settings.boost_on_restart
        self._unschedulable_grace = settings.unschedulable_grace
        self._counters = counters
        self._refusals = refusals
        self._pending_reverts = PendingReverts(settings.revert_grace)

    async def reconcile(self, ctx: Context) -> Done:
        pod = await ctx.object()
        if not pod:
            return Done("the pod is gone")
        marks = read_marks_or_report(ctx, pod)
        if marks and marks.active:
            if not ctx.in_plan:
                group = PodGroup.of(pod, ctx.key.namespace, boost_name(pod), marks)
                self._refusals.note_reconciled(group, marks.boosted_at)
            boost = await read_owner(ctx, pod, EXPIRY_FIELDS)
            return await self.revert_if_due(ctx, pod, marks, boost)
        if marks and self._boost_on_restart:
            done = await boost_restarting_containers(ctx, pod, marks)
            if done:
                return done
        return await self._pending_reverts.check(ctx, pod)

    async def revert_if_due(
        self, ctx: Context, pod: Object, marks: Marks, boost: Object | None
    ) -> Done:
        if boost and not ctx.dry_run:
            counter = self._counters[boost["metadata"]["uid"]]
            counter.note_boosted(pod["metadata"]["uid"], marks.container_count)
        if why := await why_released(ctx, pod, boost):
            return await self._revert_and_report(ctx, pod, marks, why, keep_marks=False)
        expiry = boost_expiry(pod, marks, boost, self._unschedulable_grace, ctx.now)
        if not expiry.due:
            changes = describe_changes(containers_cpu(pod), cpu_to_restore(pod, marks))
            summary = f"boosted: will revert {changes or 'its marks'} {expiry.why}"
            return Done(summary, requeue_after=expiry.wait)
        keep_marks = self._boost_on_restart and boost is not None and not has_finished(pod)
        return await self._revert_and_report(ctx, pod, marks, expiry.why, keep_marks=keep_marks)

    async def revert_now(self, ctx: Context, why: str) -> None:
        """Revert a pod before its boost is over."""
        pod = await ctx.object()
        if not pod:
            return
        marks = read_marks_or_report(ctx, pod)
        if marks and marks.active:
            await self._revert_and_report(ctx, pod, marks, why, keep_marks=self._boost_on_restart)

    async def cleanup(self, ctx: Context) -> None:
        pod = await ctx.object()
        if not pod:
            return
        if marks := read_marks_or_report(ctx, pod):
            why = "cpu-boost is being removed"
            await writes.revert(
                ctx, pod, marks, why, keep_marks=False, boost_on_restart=self._boost_on_restart
            )

    async def _revert_and_report(
        self, ctx: Context, pod: Object, marks: Marks, why: str, *, keep_marks: bool
    ) -> Done:
        try:
            changes = await writes.revert(
                ctx, pod, marks, why, keep_marks=keep_marks, boost_on_restart=self._boost_on_restart
            )
        except Conflict:  # a lost race is retried, and needs no Event
            raise
        except ApiError as error:
            # A 404 may also mean that the API server has no pods/resize.
            if isinstance(error, NotFound) and await _is_gone(ctx, pod):
                return Done("the pod is gone")
            message = f"cannot revert the boost: {error.message}"
            ctx.event(pod, "BoostRevertFailed", message, warning=True)
            is_transient = error.code >= 500 or error.code == 429
            grace = _GRACE_FOR_A_TRANSIENT_ERROR if is_transient else timedelta()
            _report_stuck_boost(ctx, error.message, grace)
            raise Retry(message) from None
        if ctx.dry_run:
            return Done(f"would revert {changes} now: {why}")
        ctx.event(pod, "BoostReverted", f"Reverted {changes}: {why}")
        first_check = self._pending_reverts.add(pod, ctx.now)
        return Done(f"reverted {changes}: {why}", requeue_after=first_check)


def read_marks_or_report(ctx: Context, pod: Object) -> Marks | None:
    """Raises Terminal if they do not say what the CPU was: they then stay, as evidence."""
    try:
        marks = read_marks(pod)
        if not marks and MARK in labels(pod):
            raise InvalidInput(f"the pod has the label {MARK} but not the annotation")
    except InvalidInput as error:
        message = f"cannot restore the original CPU: {error}"
        ctx.event(pod, "BoostUnreadable", message, warning=True)
        _report_stuck_boost(ctx, str(error))
        raise Terminal(message) from None
    return marks


def _report_stuck_boost(ctx: Context, cause: str, grace: timedelta = timedelta()) -> None:
    if ctx.key.kind == POD:  # and not again under the key of its boost
        ctx.report(Attention(f"its CPU boost cannot be reverted: {cause}", grace=grace))


async def _is_gone(ctx: Context, pod: Object) -> bool:
    namespace, _, name = Key.of(pod)
    return await ctx.get(POD, name, namespace=namespace, live=True) is None
