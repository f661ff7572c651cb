"""Reconciles one marked pod: reverts it when due, and boosts it again after a restart."""

from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timedelta

from oarlock import Context, Done, Object, Retry, Terminal
from oarlock.errors import InvalidInput
from oarlock.keys import POD
from oarlock.kube import ApiError, Conflict, Forbidden, Invalid, NotFound
from oarlock.objects import annotations, labels
from oarlock_cpu_boost.decide.counter import Tally
from oarlock_cpu_boost.decide.expiry import (
    DURATION_FIELDS,
    Ending,
    ending,
    is_finished,
    lacking_a_node,
)
from oarlock_cpu_boost.decide.plan import plan_boost
from oarlock_cpu_boost.decide.refusals import Group, Refusals
from oarlock_cpu_boost.decide.restore import restoration
from oarlock_cpu_boost.model import pod_status
from oarlock_cpu_boost.model.boost import BOOST, parse_boost
from oarlock_cpu_boost.model.cpu import ByContainer, containers_cpu, describe_changes, resize_patch
from oarlock_cpu_boost.model.marks import MARK, UNMARK, Marks, owner_name, read_marks
from oarlock_cpu_boost.model.quotas import LIMIT_RANGE, Constraints, parse_ranges
from oarlock_cpu_boost.settings import CpuBoostSettings

_RECHECK = timedelta(seconds=5)
"""How often to look whether a node has applied a revert."""
_MOST_UNCONFIRMED = 10_000
_RESIZE_TRIES = 5


class PodReconciler:
    def __init__(
        self, settings: CpuBoostSettings, tallies: Mapping[str, Tally], refusals: Refusals
    ) -> None:
        self._refusals = refusals
        self._settings = settings
        self._tallies = tallies
        self._unconfirmed: OrderedDict[str, datetime] = OrderedDict()
        """By UID: when each pod was reverted, until its node is seen to have followed."""

    async def reconcile(self, ctx: Context) -> Done:
        if not (pod := await ctx.object()):
            return Done("the pod is gone")
        marks = self.marks_of(ctx, pod)
        if marks and marks.active:
            self._refusals.saw(
                Group.of(pod, ctx.key.namespace, owner_name(pod), marks), marks.boosted_at
            )
            boost = await ctx.get(BOOST, owner_name(pod), fields=DURATION_FIELDS, optional=True)
            return await self.end_if_due(ctx, pod, marks, boost)
        if marks and self._settings.boost_on_restart:
            names = pod_status.restarting(pod, marks, ctx.now)
            if names and (done := await self._boost_again(ctx, pod, marks, names)):
                return done
        return self._confirm(ctx, pod)

    async def cleanup(self, ctx: Context) -> None:
        if (pod := await ctx.object()) and (marks := self.marks_of(ctx, pod)):
            await self._revert(ctx, pod, marks, "cpu-boost is being removed", keep_marks=False)

    async def end_now(self, ctx: Context, why: str) -> None:
        """Revert a pod before its boost is over."""
        if (pod := await ctx.object()) and (marks := self.marks_of(ctx, pod)) and marks.active:
            await self._end(ctx, pod, marks, why, keep_marks=self._settings.boost_on_restart)

    def marks_of(self, ctx: Context, pod: Object) -> Marks | None:
        """Raises Terminal if they do not say what the CPU was: they then stay, as evidence."""
        try:
            marks = read_marks(pod)
            if not marks and MARK in labels(pod):
                raise InvalidInput(f"the pod has the label {MARK} but not the annotation")
        except InvalidInput as error:
            message = f"cannot restore the original CPU: {error}"
            ctx.event(pod, "BoostUnreadable", message, warning=True)
            raise Terminal(message) from None
        return marks

    async def end_if_due(
        self, ctx: Context, pod: Object, marks: Marks, boost: Object | None
    ) -> Done:
        if boost and not ctx.dry_run:
            self._tallies[boost["metadata"]["uid"]].note(pod["metadata"]["uid"], marks.containers)
        end = self._ending(pod, marks, boost, ctx.now)
        if not end.due:
            changes = describe_changes(containers_cpu(pod), restoration(pod, marks)) or "its marks"
            return Done(f"boosted: will revert {changes} {end.why}", end.wait)
        keep_marks = self._settings.boost_on_restart and boost is not None and not is_finished(pod)
        return await self._end(ctx, pod, marks, end.why, keep_marks=keep_marks)

    def _ending(self, pod: Object, marks: Marks, boost: Object | None, now: datetime) -> Ending:
        end = ending(pod, marks.boosted_at, boost, now)
        stuck = lacking_a_node(pod, self._settings.unschedulable_grace, now)
        if end.due or not stuck:
            return end
        cpu = containers_cpu(pod)
        if all(new.request == cpu[name].request for name, new in restoration(pod, marks).items()):
            return end
        wait = min(filter(None, (end.wait, stuck.wait)), default=None)
        return stuck if stuck.due else Ending(False, f"{end.why} or {stuck.why}", wait)

    async def _end(
        self, ctx: Context, pod: Object, marks: Marks, why: str, *, keep_marks: bool
    ) -> Done:
        try:
            changes = await self._revert(ctx, pod, marks, why, keep_marks=keep_marks)
        except NotFound as error:
            if await ctx.get(POD, pod["metadata"]["name"], live=True) is None:
                return Done("the pod is gone")
            raise self._failed(ctx, pod, error) from None  # so it is pods/resize that is missing
        except Conflict:
            raise
        except ApiError as error:
            raise self._failed(ctx, pod, error) from None
        if ctx.dry_run:
            return Done(f"would revert {changes} now: {why}")
        ctx.event(pod, "BoostReverted", f"Reverted {changes}: {why}")
        self._unconfirmed[pod["metadata"]["uid"]] = ctx.now
        if len(self._unconfirmed) > _MOST_UNCONFIRMED:
            self._unconfirmed.popitem(last=False)
        return Done(f"reverted {changes}: {why}", min(_RECHECK, self._settings.revert_grace))

    async def _revert(
        self, ctx: Context, pod: Object, marks: Marks, why: str, *, keep_marks: bool
    ) -> str:
        """The CPU first and the marks after, so that a crash between the two loses nothing.

        Returns what it changed, in words.
        """
        before = containers_cpu(pod)
        wanted = restoration(pod, marks) if marks.active else {}
        if wanted:
            try:
                pod = await _resize(ctx, pod, wanted, f"restore the original CPU: {why}")
            except (Forbidden, Invalid):
                if not is_finished(pod):  # a finished pod holds no CPU, whatever its spec says
                    raise
                wanted = {}
        reverted = replace(marks, active=False, terminations=pod_status.terminations(pod))
        await ctx.patch(
            pod,
            reverted.as_patch() if keep_marks else UNMARK,
            reason="mark the boost as reverted" if keep_marks else "remove the boost's marks",
            # The node answers a resize with a status write, which this would often lose to. Just
            # after one, only a second boost could make it wrong.
            if_unchanged=not wanted or self._settings.boost_on_restart,
        )
        return describe_changes(before, wanted) or "its marks"

    def _failed(self, ctx: Context, pod: Object, error: ApiError) -> Retry:
        message = f"cannot revert the boost: {error.message}"
        ctx.event(pod, "BoostRevertFailed", message, warning=True)
        return Retry(message)

    def _confirm(self, ctx: Context, pod: Object) -> Done:
        """Report a revert that the API server took and the node did not."""
        uid, difference = pod["metadata"]["uid"], pod_status.unapplied(pod)
        summary = "not boosted"
        if difference:
            summary += f", but the node has not applied its CPU: {difference}"
        if ctx.dry_run or uid not in self._unconfirmed:
            return Done(summary)
        if difference:
            left = self._unconfirmed[uid] + self._settings.revert_grace - ctx.now
            if left > timedelta() and not pod_status.is_infeasible(pod):
                return Done(summary, min(_RECHECK, left))
            message = f"The node has not applied the revert: {difference}"
            ctx.event(pod, "BoostRevertNotApplied", message, warning=True)
        del self._unconfirmed[uid]
        return Done(summary)

    async def _boost_again(
        self, ctx: Context, pod: Object, marks: Marks, names: list[str]
    ) -> Done | None:
        obj = await ctx.get(BOOST, owner_name(pod), optional=True)
        end = ending(pod, ctx.now, obj, ctx.now)
        if not obj or end.due or (boost := parse_boost(obj)).unusable or boost.paused:
            return None
        ranges = [entry for found in await ctx.list(LIMIT_RANGE) for entry in parse_ranges(found)]
        plan = plan_boost(pod, boost, Constraints(ranges), only=names)
        if plan.boosted == plan.originals:
            return None

        # The marks first and the CPU after: raised CPU is never without a record.
        cpu = containers_cpu(pod)
        originals = {n: cpu[n] for n in cpu if n in marks.originals or n in names}
        renewed = Marks(ctx.now, originals, boosted=originals | plan.boosted)
        reason = f"{', '.join(plan.boosted)} restarted"
        pod = await ctx.patch(pod, renewed.as_patch(), reason=reason, if_unchanged=True)
        changes = describe_changes(cpu, plan.boosted)
        try:
            await _resize_while_marked(ctx, pod, plan.boosted, f"boost {changes}")
        except (Forbidden, Invalid) as error:
            message = f"cannot boost {changes}: {error.message}"
            ctx.event(pod, "BoostRefused", message, warning=True)
            await self._revert(ctx, pod, renewed, message, keep_marks=True)
            return Done(message)
        ctx.event(pod, "Boosted", f"Boosted {changes} after a restart")
        return Done(requeue_after=end.wait)


async def _resize(ctx: Context, pod: Object, wanted: ByContainer, reason: str) -> Object:
    patch = resize_patch(wanted)
    return await ctx.patch(
        pod, patch, reason=reason, type="strategic", subresource="resize", if_unchanged=True
    )


async def _resize_while_marked(ctx: Context, pod: Object, wanted: ByContainer, reason: str) -> None:
    """A restarting pod's status changes fast, so a lost race is retried while the marks stand."""
    for _ in range(_RESIZE_TRIES - 1):
        try:
            await _resize(ctx, pod, wanted, reason)
            return
        except Conflict:
            fresh = await ctx.get(POD, pod["metadata"]["name"], live=True)
            if not fresh or annotations(fresh).get(MARK) != annotations(pod)[MARK]:
                raise
            if containers_cpu(fresh) != containers_cpu(pod):  # someone else's resize stands
                raise
            pod = fresh
    await _resize(ctx, pod, wanted, reason)
