"""Knative's autoscaling annotations, as a replica count and an HPA."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from fractions import Fraction

from oarlock.errors import InvalidInput
from oarlock.keys import Object
from oarlock.quantities import format_quantity
from oarlock.times import format_duration, parse_duration
from oarlock_revision.model.errors import InvalidAnnotation, quoted
from oarlock_revision.model.names import AUTOSCALING
from oarlock_revision.model.options import INT32_MAX

KPA_CLASS = "kpa.autoscaling.knative.dev"
HPA_CLASS = "hpa.autoscaling.knative.dev"

_REQUEST_METRICS = ("concurrency", "rps")
_UNMEASURED = "nothing in the request path measures"
_DEFAULT_CPU_PERCENT = 80
_OLD_SPELLINGS = {
    "min-scale": "minScale",
    "max-scale": "maxScale",
    "initial-scale": "initialScale",
    "scale-down-delay": "scaleDownDelay",
}
_NUMBER = re.compile(r"([0-9]{1,20}\.?[0-9]{0,20}|\.[0-9]{1,20})([eE][+-]?[0-9]{1,2})?")


@dataclass(frozen=True)
class Scaling:
    floor: int
    """min-scale, but at least 1."""
    initial: int
    """The count at creation."""
    hpa: Object | None = None
    """The HPA's spec, less its target."""
    foreign: bool = False
    """An autoscaler that is not ours decides the count."""
    scaled_to_zero: bool = False
    """That autoscaler has scaled the Deployment to 0."""
    caveat: str = ""
    """Why it does not scale on the metric that was asked for."""

    @property
    def is_fixed(self) -> bool:
        """No autoscaler decides the count."""
        return not (self.hpa or self.foreign)

    def replicas(self, current: int, *, was_ready: bool) -> int:
        """The count for an active Revision whose Deployment has `current`, 0 if there is none."""
        if self.scaled_to_zero:
            return 0
        if self.is_fixed:
            return self.floor if was_ready else self.initial
        return current or self.initial

    def needed_pods(self, current: int, *, was_ready: bool) -> int:
        """The ready pods that make the Revision Ready."""
        if was_ready:
            return 1
        # An autoscaler may lower the count before the initial one is ever reached.
        return min(self.initial, self.replicas(current, was_ready=False))


def parse_scaling(annotations: Mapping[str, str], default_max_scale: int) -> Scaling:
    given = _Annotations(annotations)
    min_scale = given.count("min-scale", default=0)
    max_scale = given.count("max-scale", default=0)  # 0 means that there is no ceiling
    if 0 < max_scale < min_scale:
        raise given.invalid("max-scale", f"must be 0 or at least min-scale, {min_scale}")
    initial = given.count("initial-scale", default=1)
    if initial == 0:
        raise given.invalid("initial-scale", "must be at least 1: no request can start a pod")
    floor = max(1, min_scale)
    initial = min(max(floor, initial), max_scale or INT32_MAX)
    target = given.target()
    window = given.duration("window", least=timedelta(seconds=6))
    given.duration("scale-down-delay", least=timedelta())  # checked, and has no effect

    class_ = given.text("class") or KPA_CLASS
    if class_ not in (KPA_CLASS, HPA_CLASS):
        return Scaling(floor, initial, foreign=True)
    metric = given.text("metric") or ("cpu" if class_ == HPA_CLASS else "concurrency")
    if class_ == KPA_CLASS and metric not in _REQUEST_METRICS:
        raise given.invalid("metric", f"{quoted(metric)} needs {AUTOSCALING}class: {HPA_CLASS}")
    if class_ == KPA_CLASS and max_scale <= floor:
        if max_scale or not (target or given.text("metric")):
            return Scaling(floor, initial)
        instead = f"so the count of pods stays at {floor}; a max-scale would scale it on CPU"
        return Scaling(floor, initial, caveat=f"{_UNMEASURED} {metric}, {instead}")

    caveat = _caveat(metric, target)
    if caveat or target is None:
        metric, target = "cpu", Fraction(_DEFAULT_CPU_PERCENT)
    hpa: Object = {
        "minReplicas": floor,
        "maxReplicas": max_scale or max(default_max_scale, floor),
        "metrics": [_hpa_metric(metric, target)],
    }
    if window is not None:
        rules = {"stabilizationWindowSeconds": int(window.total_seconds())}
        hpa["behavior"] = {"scaleUp": rules, "scaleDown": rules}
    return Scaling(floor, initial, hpa, caveat=caveat)


def _caveat(metric: str, target: Fraction | None) -> str:
    instead = f"so it scales on CPU at {_DEFAULT_CPU_PERCENT}%"
    if metric in _REQUEST_METRICS:
        return f"{_UNMEASURED} {metric}, {instead}"
    if metric != "cpu" and target is None:
        return f"the metric {quoted(metric)} has no target, {instead}"
    return ""


def _hpa_metric(name: str, target: Fraction) -> Object:
    if name == "cpu":
        goal = {"type": "Utilization", "averageUtilization": math.ceil(target)}
    elif name == "memory":
        goal = {"type": "AverageValue", "averageValue": f"{math.ceil(target)}Mi"}
    else:
        goal = {"type": "AverageValue", "averageValue": format_quantity(target)}
        return {"type": "Pods", "pods": {"metric": {"name": name}, "target": goal}}
    return {"type": "Resource", "resource": {"name": name, "target": goal}}


class _Annotations:
    """Reads autoscaling annotations by their names without the prefix, in either spelling."""

    def __init__(self, annotations: Mapping[str, str]) -> None:
        self._annotations = annotations

    def text(self, name: str) -> str | None:
        value = self._annotations.get(self._full_name(name))
        return None if value is None else value.strip()

    def invalid(self, name: str, problem: str) -> InvalidAnnotation:
        return InvalidAnnotation(self._full_name(name), problem)

    def count(self, name: str, default: int) -> int:
        if (text := self.text(name)) is None:
            return default
        if not re.fullmatch(r"[0-9]{1,10}", text) or int(text) > INT32_MAX:
            raise self.invalid(name, f"{quoted(text)} is not a count of replicas")
        return int(text)

    def target(self) -> Fraction | None:
        if (text := self.text("target")) is None:
            return None
        if not _NUMBER.fullmatch(text) or not Fraction(1, 100) <= Fraction(text) <= INT32_MAX:
            raise self.invalid("target", f"{quoted(text)} is not a number from 0.01 to {INT32_MAX}")
        return Fraction(text)

    def duration(self, name: str, least: timedelta) -> timedelta | None:
        if (text := self.text(name)) is None:
            return None
        try:
            duration = parse_duration(text)
        except InvalidInput as error:
            raise self.invalid(name, str(error)) from None
        if duration.microseconds or not least <= duration <= timedelta(hours=1):
            raise self.invalid(name, f"must be whole seconds from {format_duration(least)} to 1h")
        return duration

    def _full_name(self, name: str) -> str:
        current, old = AUTOSCALING + name, AUTOSCALING + _OLD_SPELLINGS.get(name, name)
        return current if current in self._annotations else old
