"""The label and the annotation on a boosted pod, in a form that upstream reads and writes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

import msgspec

from oarlock.errors import InvalidInput
from oarlock.keys import Object
from oarlock.objects import annotations, labels
from oarlock.times import format_time, parse_time
from oarlock_cpu_boost.model.cpu import Amounts, ByContainer, millis, quantity

MARK = "autoscaling.x-k8s.io/startup-cpu-boost"
"""The key of both: the label names the boost, and the annotation holds the original CPU."""

LABEL_PATH = ("metadata", "labels", MARK)
ANNOTATION_PATH = ("metadata", "annotations", MARK)

UNMARK: Object = {"metadata": {"labels": {MARK: None}, "annotations": {MARK: None}}}


class _Annotation(msgspec.Struct, kw_only=True, omit_defaults=True):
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
    boosted_at: datetime
    originals: ByContainer
    active: bool = True
    """False once reverted, on a pod that keeps its marks to be boosted again."""
    terminations: Mapping[str, int] = field(default_factory=dict)
    """How often each container had ended by the revert, so that a later restart is seen as new."""
    boosted: ByContainer = field(default_factory=dict)
    """What the boost set. Empty on a pod that upstream or an earlier release marked."""

    @property
    def containers(self) -> int:
        """What the pod counts for in a boost's status."""
        return sum(cpu.request is not None for cpu in self.originals.values())

    def encode(self) -> str:
        annotation = _Annotation(
            state="Active" if self.active else "Reverted",
            timestamp=format_time(self.boosted_at, micro=True),
            requests=_write_side(self.originals, 0),
            limits=_write_side(self.originals, 1),
            boosted_requests=_write_side(self.boosted, 0),
            boosted_limits=_write_side(self.boosted, 1),
            terminations=dict(self.terminations) or None,
        )
        return msgspec.json.encode(annotation).decode()

    def as_patch(self) -> Object:
        return {"metadata": {"annotations": {MARK: self.encode()}}}


def owner_name(pod: Object) -> str:
    return labels(pod).get(MARK, "")


def read_marks(pod: Object) -> Marks | None:
    """None if the pod has no annotation. Raises InvalidInput if it cannot be read."""
    text = annotations(pod).get(MARK)
    if text is None:
        return None
    try:
        annotation = _decode(text)
        originals = _read_sides(annotation.requests or {}, annotation.limits or {})
        boosted = _read_sides(annotation.boosted_requests or {}, annotation.boosted_limits or {})
        return Marks(
            parse_time(annotation.timestamp),
            originals,
            annotation.state != "Reverted",
            annotation.terminations or {},
            {name: cpu for name, cpu in boosted.items() if name in originals},
        )
    except (msgspec.DecodeError, InvalidInput, RecursionError) as error:
        raise InvalidInput(f"the annotation {MARK} is unreadable: {error}") from None


def _write_side(cpu: ByContainer, side: int) -> dict[str, str] | None:
    amounts = {name: each[side] for name, each in cpu.items()}
    return {name: quantity(each) for name, each in amounts.items() if each is not None} or None


def _read_sides(*sides: Mapping[str, str]) -> dict[str, Amounts]:
    return {
        name: Amounts(*(millis(side[name]) if name in side else None for side in sides))
        for each in sides
        for name in each
    }
