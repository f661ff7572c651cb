"""Reports a revert that the API server took and the pod's node did not apply."""

from datetime import datetime, timedelta

from oarlock import POD, Attention, Context, Done, Object
from oarlock.util.recent import Recent
from oarlock_cpu_boost.model.pod_status import resize_is_infeasible, unapplied_cpu

_CHECK_EVERY = timedelta(seconds=5)
_KEEP_KEY_FOR = timedelta(hours=1)
"""A pod without marks has no root, so only a timer keeps its key and its report. It can be long,
since the pod has been read, and any change to it wakes the key."""
_MAX_PODS = 10_000


class PendingReverts:
    """The pods that this replica reverted, until each one's node is seen to have followed."""

    def __init__(self, grace: timedelta) -> None:
        self._grace = grace
        self._reverted_at: Recent[str, datetime] = Recent(_MAX_PODS)
        """By the pod's UID."""

    def add(self, pod: Object, now: datetime) -> timedelta:
        """Returns how long to wait before the first `check`."""
        self._reverted_at[pod["metadata"]["uid"]] = now
        return min(_CHECK_EVERY, self._grace)

    async def check(self, ctx: Context, pod: Object) -> Done:
        """The result of reconciling a pod that is not boosted."""
        if unapplied_cpu(pod):  # read it, since the root's fields leave out its CPU
            pod = await ctx.get(POD, ctx.key.name) or pod
        uid = pod["metadata"]["uid"]
        difference = unapplied_cpu(pod)
        if not difference:
            if not ctx.dry_run:
                self._reverted_at.pop(uid, None)
            return Done("not boosted")

        summary = f"not boosted, but the node has not applied its CPU: {difference}"
        grace = timedelta() if resize_is_infeasible(pod) else self._grace
        reverted_at = self._reverted_at.get(uid)
        problem = f"its node has not applied its CPU, so a boost may still hold: {difference}"
        ctx.report(Attention(problem, since=reverted_at, grace=grace))
        if reverted_at and not ctx.dry_run:
            if (grace_left := reverted_at + grace - ctx.now) > timedelta():
                return Done(summary, requeue_after=min(_CHECK_EVERY, grace_left))
            message = f"The node has not applied the revert: {difference}"
            ctx.event(pod, "BoostRevertNotApplied", message, warning=True)
            del self._reverted_at[uid]
        return Done(summary, requeue_after=_KEEP_KEY_FOR)
