"""The label and the annotation on a boosted pod, in the form that upstream writes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

import msgspec

from oarlock.errors import InvalidInput
from oarlock.keys import Object
from oarlock.objects import annotations, labels
from oarlock.times import format_time, parse_time
from oarlock_cpu_boost.cpu import Amounts, ByContainer, millis, quantity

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

    @property
    def containers(self) -> int:
        """What the pod counts for in a boost's status."""
        return sum(cpu.request is not None for cpu in self.originals.values())

    def encode(self) -> str:
        originals = self.originals.items()
        requests = {name: quantity(c.request) for name, c in originals if c.request is not None}
        limits = {name: quantity(c.limit) for name, c in originals if c.limit is not None}
        annotation = _Annotation(
            state="Active" if self.active else "Reverted",
            timestamp=format_time(self.boosted_at, micro=True),
            requests=requests or None,
            limits=limits or None,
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
        requests = {name: millis(text) for name, text in (annotation.requests or {}).items()}
        limits = {name: millis(text) for name, text in (annotation.limits or {}).items()}
        return Marks(
            parse_time(annotation.timestamp),
            {name: Amounts(requests.get(name), limits.get(name)) for name in requests | limits},
            annotation.state != "Reverted",
            annotation.terminations or {},
        )
    except (msgspec.DecodeError, InvalidInput, RecursionError) as error:
        raise InvalidInput(f"the annotation {MARK} is unreadable: {error}") from None
