"""Writing a Revision's children, without fighting a webhook or another controller."""

import contextlib
from collections.abc import Mapping
from datetime import datetime, timedelta

from oarlock import Context, NotFound, Object, dig
from oarlock.children import drift
from oarlock.objects import fingerprint, merge
from oarlock.util.recent import Recent
from oarlock.util.write_limit import WriteLimit
from oarlock_revision.decide.steps import Step
from oarlock_revision.model.names import Child
from oarlock_revision.model.observed import Observed

_MAX_CHILDREN_REMEMBERED = 10_000


class ChildSync:
    """Applies steps, and remembers what became of them. One serves all Revisions.

    A difference is *overruled* if it is still there after our write, as when a webhook rewrites
    the image. Writing again would be futile, or would undo the webhook's work. The Revision's
    status keeps a copy of these differences, which outlasts a restart.
    """

    def __init__(self) -> None:
        self._overruled_by_uid: Recent[str, frozenset[str]] = Recent(_MAX_CHILDREN_REMEMBERED)
        self._repair_limit = WriteLimit(5, timedelta(minutes=1))

    def still_overruled(
        self, observed: Observed, wanted: Mapping[Child, Object], overruled: frozenset[str]
    ) -> frozenset[str]:
        """The overruled differences that still exist, for the status to keep."""
        if not overruled:
            return frozenset()
        existing: set[str] = set()
        for child, obj in wanted.items():
            if live := observed.owned(child):
                existing.update(drift.differences(live, obj))
        return overruled & existing

    def delay_for(self, step: Step, now: datetime) -> timedelta:
        """How long to put off a repair that another controller keeps undoing."""
        if step.verb != "update":
            return timedelta()
        uid = step.live["metadata"].get("uid", "")
        return self._repair_limit.wait(uid, fingerprint(step.patch), now)

    async def apply(self, ctx: Context, step: Step) -> Object | None:
        """Returns the child as it then is."""
        if step.verb == "delete":
            with contextlib.suppress(NotFound):
                await ctx.delete(step.live, reason=str(step))
            return None
        if step.verb == "create":
            written = await ctx.create(step.wanted, reason=str(step))
        else:
            written = await self._update(ctx, step)
        if not ctx.dry_run:
            uid = written["metadata"]["uid"]
            if overruled := drift.differences(written, step.wanted):
                self._overruled_by_uid[uid] = frozenset(overruled)
            else:
                self._overruled_by_uid.pop(uid, None)
        return written

    async def _update(self, ctx: Context, step: Step) -> Object:
        # The patch replaces whole lists, so it must not land on another writer's change.
        written = await ctx.patch(step.live, step.patch, reason=str(step), if_unchanged=True)
        asked, stored = dig(step.patch, "spec", "replicas"), dig(written, "spec", "replicas")
        count_was_held = asked is not None and asked != stored
        if count_was_held and 0 in (asked, stored):
            # The replica guard holds the count for another autoscaler, but entering and leaving
            # Reserve outrank that. The guard lets the scale subresource through.
            scaled = {"spec": {"replicas": asked}}
            reason = f"scale the Deployment {written['metadata']['name']} to {asked}"
            await ctx.patch(written, scaled, reason=reason, subresource="scale")
            written = merge(written, scaled)
        if not ctx.dry_run:
            self._repair_limit.record(written["metadata"]["uid"], fingerprint(step.patch), ctx.now)
        return written

    def remembered(self, observed: Observed) -> frozenset[str]:
        """The overruled differences of all the children. A fingerprint covers its child's kind."""
        overruled: frozenset[str] = frozenset()
        for child in Child:
            uid = dig(observed.owned(child), "metadata", "uid", default="")
            overruled |= self._overruled_by_uid.get(uid, frozenset())
        return overruled
