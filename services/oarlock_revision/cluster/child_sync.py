"""The writes that turn the children that exist into those that are wanted."""

import contextlib
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal

from oarlock import Context, Object
from oarlock.fields import dig
from oarlock.kube import NotFound
from oarlock.objects import merge
from oarlock.util.write_limit import WriteLimit
from oarlock_revision.decide import drift
from oarlock_revision.model.names import Child, fingerprint
from oarlock_revision.model.observed import Observed

_REMEMBERED = 10_000


@dataclass(frozen=True)
class Step:
    verb: Literal["create", "update", "delete"]
    child: Child
    live: Object
    wanted: Object
    patch: Object = field(default_factory=dict)

    @property
    def takes_down(self) -> bool:
        parks = self.verb == "update" and dig(self.wanted, "spec", "replicas") == 0
        return parks or self.verb == "delete"

    def __str__(self) -> str:
        name = (self.live or self.wanted)["metadata"]["name"]
        return f"{self.verb} the {self.child.kind.name} {name}"


class Upkeep:
    def __init__(self) -> None:
        self._overruled: OrderedDict[str, frozenset[str]] = OrderedDict()
        """By UID: how children still differed after our write, as when a webhook rewrites their
        image. Writing again would be futile, or would undo the webhook's work. The Revision's
        status keeps a copy, which outlasts a restart."""
        self._repairs = WriteLimit(5, timedelta(minutes=1))

    def plan(
        self, seen: Observed, wanted: Mapping[Child, Object], recorded: frozenset[str] = frozenset()
    ) -> list[Step]:
        """Deletions come first, so that an HPA is gone before its Deployment is scaled."""
        steps = [
            Step("delete", child, live, {})
            for child in reversed(Child)
            if child not in wanted and (live := seen.owned(child))
        ]
        for child, obj in wanted.items():
            if not seen.found.get(child):
                steps.append(Step("create", child, {}, obj))
            elif (live := seen.owned(child)) and (
                patch := drift.repair(live, obj, self._known(live, recorded))
            ):
                steps.append(Step("update", child, live, obj, patch))
        return steps

    def overruled(
        self, seen: Observed, wanted: Mapping[Child, Object], recorded: frozenset[str]
    ) -> frozenset[str]:
        """The overruled differences that still exist, for the status to keep."""
        return frozenset(
            difference
            for child, obj in wanted.items()
            if (live := seen.owned(child)) and (known := self._known(live, recorded))
            for difference in drift.differences(live, obj) & known
        )

    def wait(self, step: Step, now: datetime) -> timedelta:
        """How long to put off a repair that another controller keeps undoing."""
        if step.verb != "update":
            return timedelta()
        uid = step.live["metadata"].get("uid", "")
        return self._repairs.wait(uid, fingerprint(step.patch), now)

    async def take(self, ctx: Context, step: Step) -> Object | None:
        """Returns the child as it then is."""
        if step.verb == "delete":
            with contextlib.suppress(NotFound):
                await ctx.delete(step.live, reason=str(step))
            return None
        if step.verb == "create":
            written = await ctx.create(drift.stamped(step.wanted), reason=str(step))
        else:
            written = await self._update(ctx, step)
        if not ctx.dry_run:
            uid = written["metadata"]["uid"]
            self._overruled.pop(uid, None)
            if left := drift.differences(written, step.wanted):
                self._overruled[uid] = left
            if len(self._overruled) > _REMEMBERED:
                self._overruled.popitem(last=False)
        return written

    async def _update(self, ctx: Context, step: Step) -> Object:
        # The patch replaces whole lists, so it must not land on another writer's change.
        written = await ctx.patch(step.live, step.patch, reason=str(step), if_unchanged=True)
        count, kept = dig(step.patch, "spec", "replicas"), dig(written, "spec", "replicas")
        if count not in (None, kept) and 0 in (count, kept):
            # The replica guard holds the count for another autoscaler, but Reserve outranks that.
            scaled = {"spec": {"replicas": count}}
            reason = f"scale the Deployment {written['metadata']['name']} to {count}"
            await ctx.patch(written, scaled, reason=reason, subresource="scale")
            written = merge(written, scaled)
        if not ctx.dry_run:
            self._repairs.record(written["metadata"]["uid"], fingerprint(step.patch), ctx.now)
        return written

    def _known(self, live: Object, recorded: frozenset[str]) -> frozenset[str]:
        return recorded | self._overruled.get(live["metadata"].get("uid", ""), frozenset())
