"""The writes that turn the children that exist into those that are wanted."""

import contextlib
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from oarlock import Context, Object
from oarlock.fields import dig
from oarlock.kube import NotFound
from oarlock_revision import drift
from oarlock_revision.names import Child, fingerprint
from oarlock_revision.observed import Observed

_REMEMBERED = 10_000


@dataclass(frozen=True)
class Step:
    verb: Literal["create", "update", "delete"]
    child: Child
    live: Object
    wanted: Object

    @property
    def takes_down(self) -> bool:
        parks = self.verb == "update" and dig(self.wanted, "spec", "replicas") == 0
        return parks or self.verb == "delete"

    def __str__(self) -> str:
        name = (self.live or self.wanted)["metadata"]["name"]
        return f"{self.verb} the {self.child.kind.name} {name}"


class Upkeep:
    def __init__(self) -> None:
        self._overruled: OrderedDict[str, str] = OrderedDict()
        """By UID: children that still differed after our write, as when a webhook rewrites their
        image. Writing again is futile until either side changes."""

    def plan(self, seen: Observed, wanted: Mapping[Child, Object]) -> list[Step]:
        """Deletions come first, so that an HPA is gone before its Deployment is scaled."""
        steps = [
            Step("delete", child, live, {})
            for child in reversed(Child)
            if child not in wanted and (live := seen.owned(child))
        ]
        for child, obj in wanted.items():
            if not seen.found.get(child):
                steps.append(Step("create", child, {}, obj))
            elif (live := seen.owned(child)) and self._needs_update(live, obj):
                steps.append(Step("update", child, live, obj))
        return steps

    async def take(self, ctx: Context, step: Step) -> Object | None:
        """Returns the child as it then is."""
        if step.verb == "delete":
            with contextlib.suppress(NotFound):
                await ctx.delete(step.live, reason=str(step))
            return None
        if step.verb == "create":
            written = await ctx.create(drift.stamped(step.wanted), reason=str(step))
        else:
            # The patch replaces whole lists, so it must not land on another writer's change.
            patch = drift.repair(step.live, step.wanted)
            written = await ctx.patch(step.live, patch, reason=str(step), if_unchanged=True)
        if not ctx.dry_run and (left := drift.repair(written, step.wanted)):
            self._overruled[written["metadata"]["uid"]] = _difference(written, left)
            if len(self._overruled) > _REMEMBERED:
                self._overruled.popitem(last=False)
        return written

    def _needs_update(self, live: Object, wanted: Object) -> bool:
        patch = drift.repair(live, wanted)
        overruled = self._overruled.get(live["metadata"]["uid"])
        return bool(patch) and overruled != _difference(live, patch)


def _difference(live: Object, patch: Object) -> str:
    spec = {**live.get("spec", {}), "replicas": None}
    return fingerprint([spec, live.get("data"), patch])
