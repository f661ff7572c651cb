"""Reading many objects without asking for, or holding, more than is needed."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from oarlock import POD, Context, Kind, Object, Selector
from oarlock.fields import Field
from oarlock.kube import Kube
from oarlock_transition_rule.model.pods import name_of

_MOST_GETS = 16


@dataclass(frozen=True)
class Source:
    """Where one snapshot is read from, in the rule set's namespace."""

    ctx: Context
    kube: Kube
    live: bool
    """Go past the gateway's cache, if the context has one."""
    pod_fields: Sequence[Field]
    """Empty for whole pods."""

    @property
    def cached(self) -> bool:
        return self.ctx.cached and not self.live

    async def pods(self, selector: Selector) -> list[Object]:
        return await self.ctx.list(POD, selector=selector, fields=self.pod_fields, live=self.live)


async def read_named(
    ctx: Context,
    kind: Kind,
    names: Collection[str],
    fields: Sequence[Field],
    *,
    live: bool,
    namespace: str | None = None,
    most_gets: int = _MOST_GETS,
) -> list[Object]:
    """Those that exist: one by one while they are few, else picked from a list."""
    if len(names) > most_gets:
        listed = await ctx.list(kind, namespace=namespace, fields=fields, optional=True, live=live)
        return [obj for obj in listed if name_of(obj) in names]
    gets = (
        ctx.get(kind, name, namespace=namespace, fields=fields, optional=True, live=live)
        for name in names
    )
    return [obj for obj in await asyncio.gather(*gets) if obj]
