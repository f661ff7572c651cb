"""Looks for the pods that `decide.refusals` samples, and reports on the boost what follows."""

import asyncio
import contextlib
import itertools
from collections.abc import Mapping
from datetime import datetime

from oarlock import Object, Service, dig
from oarlock.errors import OarlockError
from oarlock.keys import EVENT, POD, is_name
from oarlock.kube import Conflict, decode_item
from oarlock.objects import labels
from oarlock.selectors import Selector, is_label_key, is_label_value
from oarlock_cpu_boost.decide.conditions import (
    PODS_REFUSED,
    refusal_condition,
    refusal_message,
    reports_refusal_of,
)
from oarlock_cpu_boost.decide.refusals import (
    Finding,
    PodGroup,
    RefusalTracker,
    Sample,
    matches_sample,
)
from oarlock_cpu_boost.decide.shares import own_view, status_with_share
from oarlock_cpu_boost.model.marks import MARK

_APPEAR_SECONDS = 2.0
"""How long the rest of admission may take before a pod counts as missing."""
_LOOKUPS_AT_ONCE = 4
_MAX_LABELS = 8
_MAX_NAME_LENGTH = 253
_REPORT_TRIES = 5


class RefusalChecks:
    def __init__(self, service: Service, refusals: RefusalTracker) -> None:
        self._service = service
        self._refusals = refusals
        self._lookup_slots = asyncio.Semaphore(_LOOKUPS_AT_ONCE)

    def expect(self, pod: Object, group: PodGroup, boost_version: object, now: datetime) -> None:
        """Note a pod that the webhook has just let through, and look for it if it is a sample."""
        name = pod["metadata"].get("name") or pod["metadata"].get("generateName", "")
        if len(name) > _MAX_NAME_LENGTH or not is_name(name):
            return
        if sample := self._refusals.note_admitted(group, boost_version, name, now):
            check = self._check(group, sample, _list_query(pod))
            self._service.tasks.spawn(check, "look for a pod")

    async def _check(self, group: PodGroup, sample: Sample, query: Mapping[str, str]) -> None:
        await asyncio.sleep(_APPEAR_SECONDS)
        appeared = None
        try:
            async with self._lookup_slots:
                appeared = sample.seen or await self._exists(group, sample, query)
        finally:
            finding = self._refusals.note_lookup(group, sample, appeared, self._service.clock())
        if finding:
            await self._report(group, finding)

    async def _exists(self, group: PodGroup, sample: Sample, query: Mapping[str, str]) -> bool:
        """Asks the API server, since a pod that a stale cache lacks is not missing."""
        kube = self._service.kube
        resource = await kube.discovery.resolve(POD)
        async for page in kube.pages(resource, group.namespace, query, metadata_only=True):
            pods = (decode_item(item, resource).object for item in page.items or ())
            if any(matches_sample(pod, group, sample) for pod in pods):
                return True
        return False

    async def _report(self, group: PodGroup, finding: Finding) -> None:
        message = ""
        if finding == "refused":
            message = refusal_message(group, await self._failed_creations(group))
        for _ in range(_REPORT_TRIES - 1):
            with contextlib.suppress(Conflict):
                return await self._write_condition(group, message)
        return await self._write_condition(group, message)

    async def _failed_creations(self, group: PodGroup) -> list[Object]:
        """The Events in which the group's controller says why, if they can be had."""
        if not group.owner_uid:
            return []
        fields = f"involvedObject.uid={group.owner_uid},reason=FailedCreate"
        try:
            return await self._service.kube.list(EVENT, group.namespace, fields=fields)
        except OarlockError:
            return []

    async def _write_condition(self, group: PodGroup, message: str) -> None:
        """Set the condition or, with no message, remove it if it is about this group."""
        ctx = await self._service.context(group.boost_key, caller="admission")
        boost = await ctx.object()
        if not boost:
            return
        install = self._service.settings.system_namespace
        own = own_view(boost, install)
        if not message and not reports_refusal_of(own, group):
            return
        share = dig(own, "status", default={})
        conditions = [c for c in share.get("conditions") or () if c["type"] != PODS_REFUSED]
        if message:
            conditions.append(refusal_condition(boost, message, ctx.now))
        status = status_with_share(boost, install, {**share, "conditions": conditions}, ctx.now)
        await ctx.set_status(boost, status, reason="report refusals")
        if message:
            ctx.event(boost, PODS_REFUSED, message, warning=True)


def _list_query(pod: Object) -> dict[str, str]:
    """Narrows a list of pods by this one's name or, if that is generated, by some of its labels."""
    if name := pod["metadata"].get("name"):
        return {"fieldSelector": f"metadata.name={name}"}
    usable = (
        (key, value)
        for key, value in labels(pod).items()
        if key != MARK and is_label_key(key) and is_label_value(value)
    )
    selector = Selector.from_labels(dict(itertools.islice(usable, _MAX_LABELS)))
    return {"labelSelector": str(selector)}
