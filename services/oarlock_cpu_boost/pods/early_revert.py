"""Reverts pods early when their boosts hold room in a ResourceQuota that another pod needs."""

import asyncio

from oarlock import POD, Key, Service
from oarlock.errors import OarlockError, describe
from oarlock.host.logs import log
from oarlock_cpu_boost.decide.quota_room import awaits_first_status, pods_holding_room
from oarlock_cpu_boost.model.cpu import Amounts
from oarlock_cpu_boost.model.marks import MARK
from oarlock_cpu_boost.model.quotas import RESOURCE_QUOTA, parse_quota
from oarlock_cpu_boost.pods.reconciler import PodReconciler

_INTERVAL_SECONDS = 1.0
"""Between two looks at one quota. A controller retries a refused pod far more often at first."""


class EarlyReverter:
    """Runs one task for each full quota, for as long as pods keep being refused."""

    def __init__(self, service: Service, pods: PodReconciler) -> None:
        self._service = service
        self._pods = pods
        self._needs: dict[Key, set[Amounts]] = {}
        """For each quota that has a task: what the pods refused since its last look need."""

    def make_room(self, quota: Key, needed: Amounts) -> None:
        """A pod is about to be refused. A hint that is lost comes again when it is retried."""
        if quota not in self._needs:
            self._needs[quota] = set()
            self._service.tasks.spawn(self._keep_making_room(quota), "make room in a quota")
        self._needs[quota].add(needed)

    async def _keep_making_room(self, quota: Key) -> None:
        try:
            while needs := self._needs[quota]:
                self._needs[quota] = set()
                await self._revert_pods_holding_room(quota, needs)
                await asyncio.sleep(_INTERVAL_SECONDS)
        finally:
            del self._needs[quota]

    async def _revert_pods_holding_room(self, quota: Key, needs: set[Amounts]) -> None:
        kube, namespace = self._service.kube, quota.namespace
        # A list, since the service has no right to get a quota.
        found = await kube.list(RESOURCE_QUOTA, namespace, fields=f"metadata.name={quota.name}")
        if not found:
            return
        listed = await kube.list_leniently(POD, namespace, labels=MARK)
        marked = [pod for pod, unreadable in listed if not unreadable]
        why = f"another pod needs the room in the ResourceQuota {quota.name}"
        for pod in pods_holding_room(parse_quota(found[0]), needs, marked):
            if awaits_first_status(pod, self._service.clock()):
                continue
            key = Key(namespace, POD, pod["metadata"]["name"])
            try:
                ctx = await self._service.context(key, caller="admission")
                await self._pods.revert_now(ctx, why)
            except OarlockError as error:
                log.warning("boost not ended early", object=str(key), error=describe(error))
