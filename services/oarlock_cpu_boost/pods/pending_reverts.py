"""Reports a revert that the API server took and the pod's node did not apply."""

from datetime import datetime, timedelta

from oarlock import Context, Done, Object
from oarlock.util.recent import Recent
from oarlock_cpu_boost.model.pod_status import resize_is_infeasible, unapplied_cpu

_CHECK_EVERY = timedelta(seconds=5)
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

    def check(self, ctx: Context, pod: Object) -> Done:
        """The result of reconciling a pod that is not boosted."""
        uid = pod["metadata"]["uid"]
        difference = unapplied_cpu(pod)
        summary = "not boosted"
        if difference:
            summary += f", but the node has not applied its CPU: {difference}"
        if ctx.dry_run or uid not in self._reverted_at:
            return Done(summary)
        if difference:
            grace_left = self._reverted_at[uid] + self._grace - ctx.now
            if grace_left > timedelta() and not resize_is_infeasible(pod):
                return Done(summary, requeue_after=min(_CHECK_EVERY, grace_left))
            message = f"The node has not applied the revert: {difference}"
            ctx.event(pod, "BoostRevertNotApplied", message, warning=True)
        del self._reverted_at[uid]
        return Done(summary)
