"""What admission knows of a namespace: from memory or, where that may be behind, the API server."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

from oarlock import Key, Kind, Object, Service
from oarlock.errors import NotServed, OarlockError, describe
from oarlock.host.logs import log
from oarlock.keys import LIMIT_RANGE, NAMESPACE
from oarlock.objects import is_terminating
from oarlock.util.shared_reads import SharedReads
from oarlock_cpu_boost.boosts.known import KnownBoosts
from oarlock_cpu_boost.model.boost import Boost
from oarlock_cpu_boost.model.boost_parser import parse_boost
from oarlock_cpu_boost.model.kinds import BOOST
from oarlock_cpu_boost.model.limit_ranges import CpuRange, parse_ranges
from oarlock_cpu_boost.model.quotas import RESOURCE_QUOTA, Quota, parse_quota

T = TypeVar("T")

_LOOKUP_SECONDS = 1.0
"""Half of the webhook's timeout."""


@dataclass(frozen=True)
class NamespaceView:
    obj: Object | None
    """None if it is not known."""
    boosts: list[Boost]
    """Its own StartupCPUBoosts."""
    ranges: list[CpuRange]
    quotas: list[Quota]


class Namespaces:
    def __init__(self, service: Service, boosts: KnownBoosts) -> None:
        self._service = service
        self._boosts = boosts
        self._limit_ranges = service.mirror(LIMIT_RANGE, parse_ranges)
        self._quotas = service.mirror(RESOURCE_QUOTA, parse_quota)
        self._lookups: SharedReads[NamespaceView] = SharedReads()

    @property
    def loaded(self) -> bool:
        return self._limit_ranges.loaded and self._quotas.loaded

    def remembered(self, name: str) -> NamespaceView:
        mirror = self._service.namespaces
        obj = mirror.get("", name) if mirror else None
        # The API server admits no pod to a terminating namespace, so this one was made again.
        if obj and is_terminating(obj):
            obj = None
        limit_ranges = self._limit_ranges.in_namespace(name).values()
        return NamespaceView(
            obj,
            self._boosts.in_namespace(name),
            [entry for entries in limit_ranges for entry in entries],
            list(self._quotas.in_namespace(name).values()),
        )

    async def current(self, name: str) -> NamespaceView:
        """With the labels that it has now or, if the API server does not say in time, last had."""
        mirror = self._service.namespaces
        if mirror and await mirror.is_current() and (view := self.remembered(name)).obj:
            return view
        try:
            async with asyncio.timeout(_LOOKUP_SECONDS):
                return await self._lookups.get(name, lambda: self._look_up(name))
        except (OarlockError, TimeoutError) as error:
            log.warning("namespace not read", namespace=name, error=describe(error))
            return self.remembered(name)

    def constraint_names(self, namespace: str) -> list[str]:
        """The kind and name of each LimitRange and ResourceQuota that it knows of."""
        return [
            f"{mirror.kind} {name}"
            for mirror in (self._limit_ranges, self._quotas)
            for name in sorted(mirror.in_namespace(namespace))
        ]

    async def _look_up(self, name: str) -> NamespaceView:
        obj = await self._service.kube.get(Key("", NAMESPACE, name))
        view = self.remembered(name)
        if not obj or (view.obj and view.obj["metadata"]["uid"] == obj["metadata"]["uid"]):
            return replace(view, obj=obj)
        # Memory has not seen the namespace, so neither what was created along with it.
        boosts, limit_ranges, quotas = await asyncio.gather(
            self._list(BOOST, name, parse_boost),
            self._list(LIMIT_RANGE, name, parse_ranges),
            self._list(RESOURCE_QUOTA, name, parse_quota),
        )
        return NamespaceView(obj, boosts, [each for part in limit_ranges for each in part], quotas)

    async def _list(self, kind: Kind, namespace: str, parse: Callable[[Object], T]) -> list[T]:
        try:
            return [parse(obj) for obj in await self._service.kube.list(kind, namespace)]
        except NotServed:
            return []
