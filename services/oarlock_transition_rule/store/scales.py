"""Reads the scale subresource of custom workloads."""

from collections.abc import Collection
from dataclasses import dataclass

import msgspec

from oarlock import Context, dig
from oarlock.errors import InvalidInput, NotServed
from oarlock.keys import Kind, is_name
from oarlock.kube import Kube, NotFound, Resource
from oarlock.selectors import EVERYTHING, Selector
from oarlock_transition_rule.model.ledger import Workload
from oarlock_transition_rule.model.workloads import Scale, kind_of
from oarlock_transition_rule.store.workers import for_each

_LONGEST_SELECTOR = 4096


@dataclass(frozen=True)
class _Answer:
    """What the API server says of one workload."""

    exists: bool = True
    replicas: int | None = None
    """None if its kind has no scale subresource."""
    selector: str = ""


_GONE = _Answer(exists=False)


async def read_scales(
    ctx: Context, kube: Kube, workloads: Collection[Workload]
) -> dict[Workload, Scale | None]:
    """None for those of a kind with no scale subresource. Those that are gone are left out."""
    scales: dict[Workload, Scale | None] = {}

    async def read(workload: Workload) -> None:
        kind = kind_of(workload)
        answer = await ctx.input(
            f"the scale of the {kind} {workload.name} with the UID {workload.uid}",
            _Answer,
            lambda: _ask(kube, ctx.key.namespace, workload),
            reveals=[kind],
        )
        if answer.replicas is not None:
            scales[workload] = Scale(answer.replicas, _parse_selector(answer.selector))
        elif answer.exists:
            scales[workload] = None

    await for_each(workloads, read)
    return scales


async def _ask(kube: Kube, namespace: str, workload: Workload) -> _Answer:
    resource = await _resolve(kube, kind_of(workload))
    if not resource:
        return _GONE
    answer = _Answer()
    if "scale" in resource.subresources:
        answer = await _read_scale(kube, resource, namespace, workload)
    if answer.replicas is None:
        kube.discovery.forget(resource.kind)  # its definition may gain or lose `scale`
    return answer


async def _resolve(kube: Kube, kind: Kind) -> Resource | None:
    """An owner reference may name a version that is no longer served, or anything at all."""
    if any(part and not is_name(part) for part in (kind.group, kind.version)):
        return None
    for each in (kind, Kind(kind.name, kind.group)):
        try:
            return await kube.discovery.resolve(each)
        except NotServed:
            continue
    return None


async def _read_scale(
    kube: Kube, resource: Resource, namespace: str, workload: Workload
) -> _Answer:
    """A workload is gone even if another has its name."""
    try:
        body = await kube.transport.request("GET", resource.path(namespace, workload.name, "scale"))
    except (NotFound, InvalidInput):
        return _GONE
    scale = msgspec.json.decode(body)
    if dig(scale, "metadata", "uid") != workload.uid:
        return _GONE
    replicas = dig(scale, "spec", "replicas", default=0)
    return _Answer(replicas=replicas, selector=dig(scale, "status", "selector", default=""))


def _parse_selector(text: str) -> Selector:
    """One that cannot be used becomes the selector of every pod, which is only slower."""
    if len(text) > _LONGEST_SELECTOR:
        return EVERYTHING
    try:
        return Selector.parse(" ".join(text.split()))
    except InvalidInput:
        return EVERYTHING
