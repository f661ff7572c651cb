"""Looks for the pods that `refusals` waits for, and reports on the boost what it finds."""

import asyncio
import contextlib
import itertools
from collections.abc import Mapping
from datetime import datetime

from oarlock import Key, Object, times
from oarlock.errors import OarlockError, one_line
from oarlock.fields import dig
from oarlock.keys import EVENT, POD, is_name
from oarlock.kube import Conflict
from oarlock.kube.client import decode_item
from oarlock.objects import annotations, condition, controller_of, labels
from oarlock.selectors import Selector, is_label_key, is_label_value
from oarlock.service import Service
from oarlock_cpu_boost.decide.refusals import LONGEST_WAIT, Finding, Group, Refusals, Sample
from oarlock_cpu_boost.model.boost import BOOST
from oarlock_cpu_boost.model.marks import MARK

PODS_REFUSED = "PodsRefused"
"""The boost's condition, and its Event."""

_APPEAR_SECONDS = 2.0
"""How long the rest of admission may take before a pod counts as missing."""
_LOOKS_AT_ONCE = 4
_MOST_LABELS = 8
_LONGEST_NAME = 253
_REPORT_TRIES = 5


def is_outdated(entry: Object, boost: Object, now: datetime) -> bool:
    """Whether a condition is a report of refusals that no replica acts on any more."""
    return entry["type"] == PODS_REFUSED and (
        entry.get("observedGeneration") != boost["metadata"]["generation"]
        or now - times.parse_time(entry["lastTransitionTime"]) >= LONGEST_WAIT
    )


class RefusalChecks:
    def __init__(self, service: Service, refusals: Refusals) -> None:
        self._service = service
        self._refusals = refusals
        self._turn = asyncio.Semaphore(_LOOKS_AT_ONCE)

    def follow(self, pod: Object, group: Group, version: object, now: datetime) -> None:
        """Note a pod that this service has just let through."""
        name = pod["metadata"].get("name", "")
        source = name or pod["metadata"].get("generateName", "")
        if len(source) > _LONGEST_NAME or not is_name(source):
            return
        if sample := self._refusals.admitted(group, version, source, now):
            query = {"fieldSelector": f"metadata.name={name}"} if name else _by_labels(pod)
            self._service.tasks.spawn(self._check(group, sample, query), "look for a pod")

    async def _check(self, group: Group, sample: Sample, query: Mapping[str, str]) -> None:
        await asyncio.sleep(_APPEAR_SECONDS)
        appeared = None
        try:
            async with self._turn:
                appeared = sample.seen or await self._exists(group, sample, query)
        finally:
            finding = self._refusals.settle(group, sample, appeared, times.now())
        if finding:
            await self._report(group, finding)

    async def _exists(self, group: Group, sample: Sample, query: Mapping[str, str]) -> bool:
        """Asks the API server, since a pod that a stale cache lacks is not missing."""
        kube = self._service.kube
        resource = await kube.discovery.resolve(POD)
        async for page in kube.pages(resource, group.namespace, query, metadata_only=True):
            pods = (decode_item(item, resource).object for item in page.items or ())
            if any(stands_for(pod, group, sample) for pod in pods):
                return True
        return False

    async def _report(self, group: Group, finding: Finding) -> None:
        message = await self._explain(group) if finding == "refused" else ""
        for tries_left in reversed(range(_REPORT_TRIES)):
            try:
                await self._write(group, message)
                return
            except Conflict:
                if not tries_left:
                    raise

    async def _explain(self, group: Group) -> str:
        message = f"{group} are refused, and admitted without the boost, so they run unboosted"
        failures: list[Object] = []
        if group.owner_uid:
            about = f"involvedObject.uid={group.owner_uid},reason=FailedCreate"
            with contextlib.suppress(OarlockError):
                failures = await self._service.kube.list(EVENT, group.namespace, fields=about)
        if not failures:
            return f"{message}. An admission policy may cap their CPU: see oarlock.dev/max-cpu"
        last = max(failures, key=lambda event: event.get("lastTimestamp") or "")
        return f"{message}. Their controller reports: {one_line(last.get('message'), 500)}"

    async def _write(self, group: Group, message: str) -> None:
        """Set the condition or, with no message, remove it if it is about this group."""
        ctx = await self._service.context(
            Key(group.namespace, BOOST, group.boost), caller="admission"
        )
        if not (boost := await ctx.object()):
            return
        if not (
            message or str(group) in dig(condition(boost, PODS_REFUSED), "message", default="")
        ):
            return
        status = dig(boost, "status", default={})
        conditions = [c for c in status.get("conditions") or () if c["type"] != PODS_REFUSED]
        if message:
            entry = {"type": PODS_REFUSED, "status": "True", "reason": "BoostedPodsNeverAppeared"}
            entry |= {"message": message, "lastTransitionTime": times.format_time(ctx.now)}
            conditions.append({**entry, "observedGeneration": boost["metadata"]["generation"]})
        await ctx.set_status(boost, {**status, "conditions": conditions}, reason="report refusals")
        if message:
            ctx.event(boost, PODS_REFUSED, message, warning=True)


def stands_for(pod: Object, group: Group, sample: Sample) -> bool:
    """Whether a stored pod is the sample, or as good. A generated name is unknown at admission."""
    metadata = pod["metadata"]
    if sample.among_unboosted and MARK not in annotations(pod):
        return False
    return metadata["name"] == sample.source or (
        metadata.get("generateName") == sample.source
        and dig(controller_of(pod), "uid", default="") == group.owner_uid
        and times.parse_time(metadata["creationTimestamp"]) >= sample.at.replace(microsecond=0)
    )


def _by_labels(pod: Object) -> dict[str, str]:
    """Some of its labels, to keep the list short."""
    usable = (
        (key, value)
        for key, value in labels(pod).items()
        if key != MARK and is_label_key(key) and is_label_value(value)
    )
    return {
        "labelSelector": str(Selector.from_labels(dict(itertools.islice(usable, _MOST_LABELS))))
    }
