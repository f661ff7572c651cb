"""The label and the annotation on a boosted pod, in a form that upstream reads and writes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

import msgspec

from oarlock.errors import InvalidInput
from oarlock.keys import Object
from oarlock.objects import annotations, labels
from oarlock.times import format_time, parse_time
from oarlock_cpu_boost.model.cpu import (
    Amounts,
    CpuByContainer,
    format_millis,
    parse_optional_millis,
)

MARK = "autoscaling.x-k8s.io/startup-cpu-boost"
"""The key of both: the label names the boost, and the annotation holds the original CPU."""

LABEL_PATH = ("metadata", "labels", MARK)
ANNOTATION_PATH = ("metadata", "annotations", MARK)

REMOVE_MARKS: Object = {"metadata": {"labels": {MARK: None}, "annotations": {MARK: None}}}


class _Annotation(msgspec.Struct, kw_only=True, omit_defaults=True):
    """The stored form. Fields are written in this order."""

    state: str | None = None
    timestamp: str
    requests: dict[str, str] | None = msgspec.field(default=None, name="initCPURequests")
    limits: dict[str, str] | None = msgspec.field(default=None, name="initCPULimits")
    boosted_requests: dict[str, str] | None = msgspec.field(default=None, name="boostedCPURequests")
    boosted_limits: dict[str, str] | None = msgspec.field(default=None, name="boostedCPULimits")
    terminations: dict[str, int] | None = None


_decode = msgspec.json.Decoder(_Annotation).decode


@dataclass(frozen=True)
class Marks:
    """What a pod's annotation says."""

    boosted_at: datetime
    originals: CpuByContainer
    active: bool = True
    """False once reverted, on a pod that keeps its marks to be boosted again."""
    terminations: Mapping[str, int] = field(default_factory=dict)
    """How often each container had ended by the revert, so that a later restart is seen as new."""
    boosted: CpuByContainer = field(default_factory=dict)
    """What the boost set. Empty on a pod that upstream or an earlier release marked."""

    @property
    def container_count(self) -> int:
        """What the pod counts for in a boost's status."""
        return sum(cpu.request is not None for cpu in self.originals.values())

    def encode(self) -> str:
        requests, limits = _to_stored(self.originals)
        boosted_requests, boosted_limits = _to_stored(self.boosted)
        annotation = _Annotation(
            state="Active" if self.active else "Reverted",
            timestamp=format_time(self.boosted_at, micro=True),
            requests=requests,
            limits=limits,
            boosted_requests=boosted_requests,
            boosted_limits=boosted_limits,
            terminations=dict(self.terminations) or None,
        )
        return msgspec.json.encode(annotation).decode()

    def as_patch(self) -> Object:
        return {"metadata": {"annotations": {MARK: self.encode()}}}


def boost_name(pod: Object) -> str:
    """The value of the pod's label, which names its boost; empty if it has none."""
    return labels(pod).get(MARK, "")


def read_marks(pod: Object) -> Marks | None:
    """None if the pod has no annotation. Raises InvalidInput if it cannot be read."""
    text = annotations(pod).get(MARK)
    if text is None:
        return None
    try:
        annotation = _decode(text)
        originals = _from_stored(annotation.requests or {}, annotation.limits or {})
        boosted = _from_stored(annotation.boosted_requests or {}, annotation.boosted_limits or {})
        return Marks(
            boosted_at=parse_time(annotation.timestamp),
            originals=originals,
            active=annotation.state != "Reverted",
            terminations=annotation.terminations or {},
            boosted={name: cpu for name, cpu in boosted.items() if name in originals},
        )
    except (msgspec.DecodeError, InvalidInput, RecursionError) as error:
        raise InvalidInput(f"the annotation {MARK} is unreadable: {error}") from None


def _to_stored(cpu: CpuByContainer) -> tuple[dict[str, str] | None, dict[str, str] | None]:
    """The requests and the limits by container. None leaves a field out of the annotation."""
    requests, limits = {}, {}
    for name, (request, limit) in cpu.items():
        if request is not None:
            requests[name] = format_millis(request)
        if limit is not None:
            limits[name] = format_millis(limit)
    return requests or None, limits or None


def _from_stored(requests: Mapping[str, str], limits: Mapping[str, str]) -> dict[str, Amounts]:
    return {
        name: Amounts(
            parse_optional_millis(requests.get(name)), parse_optional_millis(limits.get(name))
        )
        for name in (*requests, *limits)
    }
