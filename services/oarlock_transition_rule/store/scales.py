"""How many pods are wanted by workloads that the gateway does not watch for this service."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass

import msgspec

from oarlock.errors import InvalidInput, NotServed
from oarlock.fields import dig
from oarlock.keys import Kind, Object, is_name
from oarlock.kube import Kube, NotFound, Resource
from oarlock.objects import is_terminating
from oarlock.selectors import EVERYTHING, Selector
from oarlock_transition_rule.model.ledger import Workload

JOB_FIELDS = (
    "spec.parallelism",
    "spec.completions",
    "spec.suspend",
    "status.succeeded",
    "status.conditions",
)

_GETS_AT_ONCE = 16
_SELECTOR_LENGTH = 4096
_JOB_ENDS = ("Complete", "SuccessCriteriaMet", "Failed", "FailureTarget")


@dataclass(frozen=True)
class Scale:
    replicas: int
    selector: Selector
    """All the workload's pods match it, and maybe others."""


def kind_of(workload: Workload) -> Kind:
    return Kind.of({"apiVersion": workload.api_version, "kind": workload.kind})


def scale_of(obj: Object) -> Scale:
    """Of a workload that was read whole."""
    replicas = 0 if is_terminating(obj) else _replicas(obj)
    try:
        return Scale(replicas, Selector.from_spec(dig(obj, "spec", "selector")))
    except InvalidInput:
        return Scale(replicas, EVERYTHING)


def _replicas(obj: Object) -> int:
    if obj["kind"] == "DaemonSet":
        return int(dig(obj, "status", "desiredNumberScheduled", default=0))
    if obj["kind"] != "Job":
        return int(dig(obj, "spec", "replicas", default=1))
    conditions = dig(obj, "status", "conditions", default=())
    ended = any(c.get("type") in _JOB_ENDS and c.get("status") == "True" for c in conditions)
    at_once = int(dig(obj, "spec", "parallelism", default=1))
    done = int(dig(obj, "status", "succeeded", default=0))
    completions = dig(obj, "spec", "completions")
    if ended or dig(obj, "spec", "suspend") or (completions is None and done):
        return 0
    return at_once if completions is None else max(0, min(at_once, int(completions) - done))


async def read_scales(
    kube: Kube, namespace: str, workloads: Iterable[Workload]
) -> dict[Workload, Scale | None]:
    """None for those of a kind with no scale subresource. Those that are gone are left out."""
    scales: dict[Workload, Scale | None] = {}
    queue = iter(workloads)

    async def work() -> None:
        for workload in queue:
            if not (resource := await _resource(kube, kind_of(workload))):
                continue
            if "scale" not in resource.subresources:
                scales[workload] = None
            elif scale := await _read_scale(kube, resource, namespace, workload):
                scales[workload] = scale
                continue
            kube.discovery.forget(resource.kind)  # its definition may gain or lose `scale`

    await asyncio.gather(*(work() for _ in range(_GETS_AT_ONCE)))
    return scales


async def _resource(kube: Kube, kind: Kind) -> Resource | None:
    """An owner reference may name a version that is no longer served, or anything at all."""
    if not all(map(is_name, filter(None, (kind.group, kind.version)))):
        return None
    for each in (kind, Kind(kind.name, kind.group)):
        try:
            return await kube.discovery.resolve(each)
        except NotServed:
            continue
    return None


async def _read_scale(
    kube: Kube, resource: Resource, namespace: str, workload: Workload
) -> Scale | None:
    try:
        body = await kube.transport.request("GET", resource.path(namespace, workload.name, "scale"))
    except (NotFound, InvalidInput):
        return None
    scale = msgspec.json.decode(body)
    if dig(scale, "metadata", "uid") != workload.uid:
        return None
    replicas = dig(scale, "spec", "replicas", default=0)
    return Scale(replicas, _selector(dig(scale, "status", "selector", default="")))


def _selector(text: str) -> Selector:
    try:
        return (
            Selector.parse(" ".join(text.split())) if len(text) <= _SELECTOR_LENGTH else EVERYTHING
        )
    except InvalidInput:
        return EVERYTHING
