"""Ends boosts early when they hold room in a ResourceQuota that another pod needs."""

import asyncio
import contextlib
from collections.abc import Iterable
from datetime import datetime, timedelta

from oarlock import Key, Object, times
from oarlock.errors import InvalidInput, OarlockError, describe
from oarlock.fields import dig
from oarlock.host.logs import log
from oarlock.keys import POD
from oarlock.service import Service
from oarlock_cpu_boost.decide.expiry import is_finished
from oarlock_cpu_boost.decide.restore import restoration
from oarlock_cpu_boost.model.cpu import Amounts, Footprint, containers_cpu
from oarlock_cpu_boost.model.marks import MARK, read_marks
from oarlock_cpu_boost.model.quotas import RESOURCE_QUOTA, Quota, parse_quota
from oarlock_cpu_boost.pods.reconciler import PodReconciler

_REST_SECONDS = 1.0
"""Between two looks at one quota. A controller retries a refused pod far more often at first."""
_FIRST_STATUS = timedelta(seconds=30)


def in_the_way(quota: Quota, needs: Iterable[Amounts], pods: Iterable[Object]) -> list[Object]:
    """The boosted pods that hold room for a pod which would fit without the boosts.

    It is all of them, not just enough: more pods usually wait, and each refusal doubles the time
    until their controller tries again.
    """
    held = [(pod, _boosted_by(pod)) for pod in pods if quota.covers(pod) and not is_finished(pod)]
    totals = [sum(extra[side] for _, extra in held) for side in (0, 1)]
    short: set[int] = set()
    for needed in needs:
        lacking = quota.lacking(needed)
        if all(amount <= total for amount, total in zip(lacking, totals, strict=True) if amount):
            short |= {side for side, amount in enumerate(lacking) if amount}
    return [pod for pod, extra in held if any(extra[side] > 0 for side in short)]


def awaits_first_status(pod: Object, now: datetime) -> bool:
    """Whether it is better reverted a little later.

    Kubernetes recounts a quota when a container's status changes. After a resize that comes before
    the first status, the room returns only at its next resync, minutes later.
    """
    age = now - times.parse_time(pod["metadata"]["creationTimestamp"])
    return not dig(pod, "status", "containerStatuses") and age < _FIRST_STATUS


def _boosted_by(pod: Object) -> list[int]:
    """What a revert would take off the pod's total request, and off its total limit."""
    with contextlib.suppress(InvalidInput):  # the pod's own key reports that
        if (marks := read_marks(pod)) and marks.active:
            cpu, footprint = containers_cpu(pod), Footprint(pod)
            totals = footprint.total(cpu), footprint.total(cpu | restoration(pod, marks))
            return [(now or 0) - (then or 0) for now, then in zip(*totals, strict=True)]
    return [0, 0]


class QuotaRelief:
    def __init__(self, service: Service, pods: PodReconciler) -> None:
        self._service = service
        self._pods = pods
        self._wanted: dict[tuple[str, str], set[Amounts]] = {}
        """By namespace and quota, while a task serves it: what the pods refused lately need."""

    def make_room(self, namespace: str, quota: str, needed: Amounts) -> None:
        """A pod is about to be refused. A hint that is lost comes again when it is retried."""
        key = (namespace, quota)
        if key not in self._wanted:
            self._service.tasks.spawn(self._serve(key), "make room in a quota")
        self._wanted.setdefault(key, set()).add(needed)

    async def _serve(self, key: tuple[str, str]) -> None:
        try:
            while needs := self._wanted[key]:
                self._wanted[key] = set()
                await self._relieve(*key, needs)
                await asyncio.sleep(_REST_SECONDS)
        finally:
            del self._wanted[key]

    async def _relieve(self, namespace: str, name: str, needs: set[Amounts]) -> None:
        kube = self._service.kube
        found = await kube.list(RESOURCE_QUOTA, namespace, fields=f"metadata.name={name}")
        if not found:
            return
        listed = await kube.list_leniently(POD, namespace, labels=MARK)
        marked = [pod for pod, unreadable in listed if not unreadable]
        why = f"another pod needs the room in the ResourceQuota {name}"
        for pod in in_the_way(parse_quota(found[0]), needs, marked):
            if awaits_first_status(pod, times.now()):
                continue
            key = Key(namespace, POD, pod["metadata"]["name"])
            try:
                await self._pods.end_now(await self._service.context(key, caller="admission"), why)
            except OarlockError as error:
                log.warning("boost not ended early", object=str(key), error=describe(error))
